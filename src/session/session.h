// A model or a network binary on a device, which runs whatever inputs the model allows.
#pragma once

#include <list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/compile.h"
#include "device/executable.h"
#include "session/shapes.h"
#include "session/shared_pages.h"
#include "session/state.h"

namespace ingot {

// An input or output, as far as it is known before any input is seen.
struct Signature {
  std::string name;
  DType dtype;
  std::optional<Ranges> shape;         // Absent if even the rank is free.
  std::vector<std::string> dim_names;  // One for each axis, empty where it has none.
  std::string alias;                   // See DeclaredTensor.
  bool is_resizable = false;

  bool has_free_axes() const;
};

// The place of `name` among the tensors, whose `role` is "input" or "output". The Error for none lists all names.
size_t index_named(const std::vector<Signature>& tensors, std::string_view name, std::string_view role);

// A network binary, or a library that TVM compiled, which always has memory of its own.
Executable load_compiled(const Model& file, const Device& device, const Regions& regions = {});

struct SessionOptions {
  std::string target;  // Empty for the device's best.
  CompileOptions compile;
  bool tunes = false;  // See compile_tuned.
};

Target target_for(const SessionOptions& options, const Device& device);
Blob compile_for(const Model& model, const SessionOptions& options, const Device& device);

// Compiles a model when it first meets inputs that no network so far can take. Safe to use from several threads.
// It holds a snapshot of the model and its external data, and the recurrent and random state of all its networks.
class Session {
 public:
  // Networks kept loaded; the least recently used one goes.
  static constexpr size_t kMaxNetworks = 16;
  // Shapes that get a network each. After that, an axis that has varied is compiled for a range of sizes.
  static constexpr size_t kExactShapes = 3;
  // An axis that grows one by one, as a decoder's cache does, gets a range at once, with this many times its room.
  static constexpr int64_t kGrowthRoom = 8;
  // How far the session raises its own bound on computed sizes.
  static constexpr int64_t kLastMaxSize = int64_t{1} << 22;

  Session(Model file, Device device, SessionOptions options = {});

  const Model& file() const { return file_; }
  const Device& device() const { return device_; }
  const SessionOptions& options() const { return options_; }
  Target target() const;
  bool is_compiled() const { return compiled_; }
  const std::vector<Signature>& inputs() const { return inputs_; }
  const std::vector<Signature>& outputs() const { return outputs_; }

  // ONNX inputs with a default value, which is a constant of this session's networks. Not among `inputs`.
  const std::vector<Signature>& overridable_inputs() const { return overridable_inputs_; }
  // Returns a session whose inputs are this one's, then those of `overridable_inputs` that `sizes` names, in their
  // order. It lives as long as this one and shares its state. `sizes` is used only where the model declares no rank.
  Session& get_overriding_session(const std::map<std::string, Ints>& sizes);

  // Compiles the model if the shapes of its inputs are fixed. Call it before any other use, or not at all.
  void prepare();

  // The network for the options alone. It is an Error if they leave a shape free; it may be NeedsValues.
  Executable network();
  Executable network_for(std::span<const Tensor> inputs);
  // Where the run shows that the session guessed a range or a bound wrongly, it compiles and runs again.
  std::vector<Tensor> run(std::span<const Tensor> inputs, const RunOptions& options = {});
  // What a network made for exactly these inputs is imported with, as far as is known so far.
  ImportOptions import_options_for(std::span<const Tensor> inputs) const;

  void reset_state() { state_->reset(); }
  // How many networks have been loaded so far.
  size_t loads() const;

 private:
  using SeenSizes = std::map<std::string, Ranges>;

  struct NetworkHandle {
    Executable executable;
    std::shared_ptr<StatefulNetwork> stateful;  // Null if the network has no state.
  };

  struct Network : NetworkHandle {
    std::vector<std::pair<size_t, Tensor>> values;  // The inputs that it takes as constants.
    bool widened;                                   // It was compiled for ranges of sizes.
    PageRuns own_weights;                           // What it does not share with earlier networks.
    bool takes(std::span<const Tensor> inputs) const;
  };

  enum class RangedLoad : uint8_t {
    Loaded,
    Unsupported,  // The model needs constant sizes.
    Failed,       // For a reason that may not recur, such as a full disk or too little memory on the device.
  };

  void check(std::span<const Tensor> inputs) const;
  ImportOptions exact_options(std::span<const Tensor> inputs) const;
  bool note_sizes(std::span<const Tensor> inputs, SeenSizes& seen_sizes) const;
  std::optional<ImportOptions> widened(ImportOptions exact, const SeenSizes& seen_sizes) const;
  void load(ImportOptions import);
  bool is_rejected(ImportOptions import) const;
  RangedLoad load_ranged(const ImportOptions& import, std::span<const Tensor> inputs);
  void load_exact(std::span<const Tensor> inputs, bool keeps_ranges);
  bool has_exact_alternative(const Executable& failed, std::span<const Tensor> inputs);
  void load_for(std::span<const Tensor> inputs, bool may_widen);
  NetworkHandle find_or_load(std::span<const Tensor> inputs, bool may_widen);
  bool guesses_max_size() const;
  bool raise_max_size(const Executable& too_small, std::span<const Tensor> inputs);

  Model file_;
  Device device_;
  SessionOptions options_;
  bool compiled_;  // The one network is all that there will be.
  std::vector<Signature> inputs_;
  std::vector<Signature> outputs_;
  std::vector<Signature> overridable_inputs_;

  std::shared_ptr<SessionState> state_ = std::make_shared<SessionState>();

  ProcessLocalMutex mutex_;      // Guards what follows.
  std::list<Network> networks_;  // The most recently used first.
  std::vector<size_t> deciding_inputs_;
  SeenSizes seen_;                   // The least and greatest sizes to expect, by input.
  std::optional<int64_t> max_size_;  // The session's own guess, where the model needs one and the options give none.
  bool takes_ranges_ = true;
  size_t loads_ = 0;
  std::map<std::string, std::unique_ptr<Session>> overriding_sessions_;  // By the overridden names and their shapes.
};

}  // namespace ingot
