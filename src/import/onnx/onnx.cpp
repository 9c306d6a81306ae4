#include "import/onnx/onnx.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "import/onnx/inputs.h"
#include "import/onnx/operators.h"
#include "import/onnx/read.h"
#include "import/onnx/signatures.h"

namespace ingot {
namespace onnx {
namespace {

constexpr int kMaxNesting = 64;
constexpr int64_t kMaxNodes = 1'000'000;
constexpr std::string_view kNchwcDomain = "com.microsoft.nchwc";
constexpr std::string_view kPortableModelAdvice =
    "ONNX Runtime specialised this model for one machine; use the original model, or save it with "
    "graph_optimization_level ORT_ENABLE_EXTENDED";

// What all scopes of one import share.
struct Session {
  const ModelDef& model;
  const ImportOptions& options;
  Graph graph;
  lower::RunTimeSizes sizes{graph, options.max_size};
  int64_t nodes_lowered = 0;
  std::unordered_map<const GraphDef*, int64_t> expansions;

  // The nodes of a body with its functions and subgraphs written out, counted up to just over the limit.
  int64_t expansion_of(const GraphDef& body, int depth) {
    if (depth > kMaxNesting) return 0;
    if (const auto [known, is_new] = expansions.emplace(&body, 0); !is_new) return known->second;
    int64_t count = std::ssize(body.nodes);
    for (const NodeDef& node : body.nodes) {
      const auto function = model.functions.find(node.op);
      if (function != model.functions.end()) count += expansion_of(function->second.body, depth + 1);
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* inner = std::get_if<Subgraph>(&attribute)) count += expansion_of(**inner, depth + 1);
      }
    }
    return expansions[&body] = std::min(count, kMaxNodes + 1);
  }
};

void check_node_count(int64_t count) {
  if (count > kMaxNodes) fail("the model expands to over {} nodes, which is the limit", kMaxNodes);
}

std::string label(const NodeDef& node) { return fmt::format("node '{}' ({})", node.name, node.op); }

std::string describe_unsupported_operator(const NodeDef& node) {
  if (node.domain == "com.ms.internal.nhwc")
    return fmt::format("the operator is not supported: {}", kPortableModelAdvice);
  return "the operator is not supported";
}

// The graph's inputs, then the overridable initializers that `options` gives a shape or a value.
std::vector<ValueDef> select_inputs(const GraphDef& graph, const ImportOptions& options) {
  std::vector<ValueDef> inputs = graph.inputs;
  std::ranges::copy_if(graph.overridable_inputs, std::back_inserter(inputs), [&](const ValueDef& input) {
    return options.shapes.contains(input.name) || options.values.contains(input.name);
  });
  return inputs;
}

// The names of one graph or function body.
class Scope final : public Context {
 public:
  Scope(Session& session, const GraphDef& body) : session_(session), body_(body), opsets_(session.model.opsets) {}

  void define(const std::string& name, Item item) { items_[name] = std::move(item); }

  const Item& find(const std::string& name) {
    if (const auto found = items_.find(name); found != items_.end()) return found->second;
    if (const auto stored = body_.initializers.find(name); stored != body_.initializers.end()) {
      return items_[name] = Item::of(constant(stored->second()));
    }
    if (outer_ == nullptr) fail("nothing produces the tensor '{}'", name);
    return outer_->find(name);
  }

  void lower(const NodeDef& node) try {
    check_node_count(++session_.nodes_lowered);
    const OriginScope origin(prefix_ + node.name);
    Items inputs;
    for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? Item() : find(name));
    Items results = reconciled_results(node, std::move(inputs));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      if (i >= results.size()) fail("output {} is not supported", i);
      define(node.outputs[i], std::move(results[i]));
    }
  } catch (const NeedsValues& need) {
    throw NeedsValues(fmt::format("{}: {}", label(node), need.what()), need.inputs);
  } catch (const SizeMismatch& mismatch) {
    throw SizeMismatch(fmt::format("{}: {}", label(node), mismatch.what()));
  } catch (const Error& error) {
    fail("{}: {}", label(node), error.what());
  } catch (const std::out_of_range&) {
    fail("{}: an input has too few axes or elements, or an attribute too few values", label(node));
  }

  Items run(const GraphDef& body, const Items& arguments) override {
    if (arguments.size() != body.inputs.size()) {
      fail("its body takes {} inputs, but is given {}", body.inputs.size(), arguments.size());
    }
    Scope inner = nested(body);
    inner.outer_ = this;
    return inner.lower_body(arguments);
  }

  lower::RunTimeSizes& sizes() override { return session_.sizes; }

 private:
  Scope nested(const GraphDef& body) const {
    if (depth_ >= kMaxNesting) fail("subgraphs and functions nest over {} deep, which is the limit", kMaxNesting);
    check_node_count(session_.nodes_lowered + session_.expansion_of(body, depth_));
    Scope inner(session_, body);
    inner.opsets_ = opsets_;
    inner.caller_attributes_ = caller_attributes_;
    inner.prefix_ = prefix_;
    inner.depth_ = depth_ + 1;
    return inner;
  }

  Items lower_body(const Items& arguments) {
    for (size_t i = 0; i < body_.inputs.size(); ++i) {
      define(body_.inputs[i].name, i < arguments.size() ? arguments[i] : Item());
    }
    for (const NodeDef& node : body_.nodes) lower(node);
    Items results;
    for (const ValueDef& output : body_.outputs) results.push_back(find(output.name));
    return results;
  }

  Attributes attributes_of(const NodeDef& node) const {
    Attributes attributes;
    for (const auto& [name, attribute] : node.attributes) {
      const auto* reference = std::get_if<AttributeReference>(&attribute);
      if (reference == nullptr) {
        attributes[name] = attribute;
      } else if (const auto given = caller_attributes_.find(reference->name); given != caller_attributes_.end()) {
        attributes[name] = given->second;
      }
    }
    return attributes;
  }

  Items reconciled_results(const NodeDef& node, Items inputs) {
    Values operands(inputs.size());
    std::ranges::transform(inputs, operands.begin(), &Item::value);
    Items results;
    session_.sizes.reconcile(operands, [&] {
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (operands[i] != inputs[i].value) inputs[i] = {operands[i], inputs[i].type};
      }
      results = results_of(node, inputs);
    });
    return results;
  }

  Items results_of(const NodeDef& node, Items inputs) {
    if (const auto found = session_.model.functions.find(node.op); found != session_.model.functions.end()) {
      const FunctionDef& function = found->second;
      check_function_signature(node, function);
      Scope inner = nested(function.body);
      for (const auto& [domain, version] : function.opsets) inner.opsets_[domain] = version;
      inner.caller_attributes_ = attributes_of(node);
      inner.caller_attributes_.insert(function.defaults.begin(), function.defaults.end());
      inner.prefix_ += node.name + "/";
      return inner.lower_body(inputs);
    }
    const auto row = operator_table().find(node.op);
    if (row == operator_table().end()) fail("{}", describe_unsupported_operator(node));
    const int64_t opset = get_opset(node.domain);
    check_operator_signature(node, opset);
    Attributes attributes = attributes_of(node);
    if (node.domain == kNchwcDomain) attributes["block_size"] = session_.model.nchwc_block_size;
    return row->second(Call(*this, opset, std::move(inputs), std::move(attributes), node.outputs));
  }

  int64_t get_opset(const std::string& domain) const {
    const auto found = opsets_.find(domain);
    if (found != opsets_.end()) return found->second;
    if (domain.empty()) fail("the model names no version of the default operator set");
    // ONNX Runtime's tools may omit the import of their own domain.
    const auto* newest = std::ranges::find(kNewestOpsets, domain, [](const auto& entry) { return entry.first; });
    return newest == std::end(kNewestOpsets) ? 1 : newest->second;
  }

  Session& session_;
  const GraphDef& body_;
  Scope* outer_ = nullptr;
  Opsets opsets_;
  Attributes caller_attributes_;
  std::string prefix_;
  int depth_ = 0;
  std::unordered_map<std::string, Item> items_;
};

// Lowers all that it can, to list every blocker.
class Importer {
 public:
  Importer(const ModelDef& model, std::string name, const ImportOptions& options)
      : name_(std::move(name)), session_{model, options} {}

  // After `run`: the extents of inputs that it had to assume equal, by their slots.
  std::vector<std::pair<int, int>> equal_input_slots() const {
    auto pairs = session_.sizes.equal_slots();
    std::erase_if(pairs, [&](const auto& slots) { return std::max(slots.first, slots.second) >= input_slots_; });
    return pairs;
  }

  ImportedModel run(const Sharing& sharing) {
    const ImportOptions& options = session_.options;
    const GraphDef& main = session_.model.graph;
    for (const auto& [domain, newest] : kNewestOpsets) {
      const auto opset = session_.model.opsets.find(std::string(domain));
      if (opset == session_.model.opsets.end() || opset->second <= newest ||
          !session_.model.used_domains.contains(domain))
        continue;
      blockers_.push_back(fmt::format("{}{}opset {} is newer than {}; export for an older one", domain,
                                      domain.empty() ? "" : " ", opset->second, newest));
    }
    const std::vector<ValueDef> inputs = select_inputs(main, options);
    attempt([&] { add_inputs(session_.graph, inputs, options, sharing); });
    input_slots_ = session_.graph.extent_count;
    for (const ValueDef& input : inputs) blocked_.insert(input.name);
    for (const Port& port : session_.graph.inputs) {
      if (!port.value) continue;
      const auto known = options.values.find(port.name);
      scope_.define(port.name, Item::of(known == options.values.end() ? port.value : constant(known->second)));
      blocked_.erase(port.name);
    }
    for (const NodeDef& node : main.nodes) add_node(node);
    for (const ValueDef& output : main.outputs) {
      if (!blocked_.contains(output.name)) attempt([&] { add_output(output); });
    }
    if (main.outputs.empty()) blockers_.emplace_back("the model has no outputs");
    if (!blockers_.empty()) throw Error(report(blockers_));
    if (!needs_.empty()) throw NeedsValues(report(needs_), {needed_.begin(), needed_.end()});
    session_.sizes.require_bounds();
    return {std::move(session_.graph), std::move(tensors_)};
  }

 private:
  bool attempt(const std::function<void()>& step) {
    try {
      step();
      return true;
    } catch (const NeedsValues& need) {
      needs_.emplace_back(need.what());
      needed_.insert(need.inputs.begin(), need.inputs.end());
    } catch (const Error& error) {
      blockers_.emplace_back(error.what());
    }
    return false;
  }

  void add_node(const NodeDef& node) {
    const bool ready =
        std::ranges::none_of(names_read_by(node), [&](const std::string& name) { return blocked_.contains(name); });
    if (!ready || !attempt([&] { scope_.lower(node); })) {
      blocked_.insert(node.outputs.begin(), node.outputs.end());
      // A branch that is not taken blocks nothing, so this waits while values may still decide that.
      if (!blockers_.empty()) list_unsupported(node, "", 0);
      return;
    }
    for (const std::string& name : node.outputs) {
      const Value value = name.empty() ? nullptr : scope_.find(name).value;
      if (value && !is_constant(value)) tensors_.push_back({name, value});
    }
  }

  void list_unsupported(const NodeDef& node, const std::string& around, int depth) {
    const std::string path = around + label(node) + ": ";
    const auto list_body = [&](const GraphDef& body) {
      if (depth >= kMaxNesting || !listed_bodies_.insert(&body).second) return;
      for (const NodeDef& inner : body.nodes) list_unsupported(inner, path, depth + 1);
    };
    if (const auto function = session_.model.functions.find(node.op); function != session_.model.functions.end()) {
      list_body(function->second.body);
    } else if (!operator_table().contains(node.op)) {
      const std::string blocker = path + describe_unsupported_operator(node);
      if (std::ranges::find(blockers_, blocker) == blockers_.end()) blockers_.push_back(blocker);
    }
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* body = std::get_if<Subgraph>(&attribute)) list_body(**body);
    }
  }

  void add_output(const ValueDef& output) {
    Item item = scope_.find(output.name);
    if (!item.value) fail("output '{}': only dense tensors are supported", output.name);
    if (output.dtype && lower::carrier_of(*output.dtype) == item.value->dtype) item.type = output.dtype;
    const OriginScope origin(output.name);
    session_.graph.outputs.push_back({output.name, item.as_stored()});
  }

  std::string report(const Names& lines) const {
    if (lines.size() == 1 && lines[0].find('\n') == std::string::npos) return name_ + ": " + lines[0];
    std::string text = name_ + " cannot be compiled:";
    for (const std::string& line : lines) text += "\n  " + line;
    return text;
  }

  std::string name_;
  Session session_;
  Scope scope_{session_, session_.model.graph};
  int input_slots_ = 0;
  std::vector<Port> tensors_;
  std::set<std::string> blocked_;
  std::set<const GraphDef*> listed_bodies_;
  Names blockers_;
  Names needs_;
  std::set<std::string> needed_;
};

std::vector<DeclaredTensor> declared(const std::vector<ValueDef>& values) {
  std::vector<DeclaredTensor> tensors;
  for (const ValueDef& value : values) {
    tensors.push_back({value.name, value.dtype.value_or(DType::F32), value.sizes, value.dim_names});
  }
  return tensors;
}

bool has_ranges(const ImportOptions& options) {
  return std::ranges::any_of(options.shapes, [](const auto& shape) {
    return std::ranges::any_of(shape.second, [](const SizeRange& size) { return size.low != size.high; });
  });
}

// Exporters often give different names, or none, to dimensions that the model needs to be equal.
ImportedModel import_with_shared_extents(const ModelDef& model, const std::string& name, const ImportOptions& options) {
  Sharing sharing;
  try {
    Importer importer(model, name, options);
    ImportedModel imported = importer.run(sharing);
    sharing.equal_slots = importer.equal_input_slots();
    if (sharing.equal_slots.empty()) return imported;
  } catch (const NeedsValues&) {
    throw;
  } catch (const NeedsMaxSize&) {
    throw;
  } catch (const Error&) {
    if (!has_ranges(options)) throw;
    sharing.by_range = true;
  }
  return Importer(model, name, options).run(sharing);
}

// The block size is 8 or 16, by the CPU that saved the model. The wrong one would permute the weights, so the model is
// accepted only if its channel counts rule one of them out.
ImportedModel import_nchwc_model(ModelDef& model, const std::string& name, const ImportOptions& options) {
  std::vector<ImportedModel> candidates;
  std::string errors;
  for (const int64_t block_size : {8, 16}) {
    model.nchwc_block_size = block_size;
    try {
      candidates.push_back(import_with_shared_extents(model, name, options));
    } catch (const NeedsValues&) {
      throw;
    } catch (const NeedsMaxSize&) {
      throw;
    } catch (const Error& error) {
      errors += fmt::format("{}with NCHWc blocks of {}, {}", errors.empty() ? "" : "\n", block_size, error.what());
    }
  }
  if (candidates.empty()) throw Error(errors);
  if (candidates.size() > 1) {
    fail("{}: its {} nodes fit blocks of both 8 and 16 channels, and the file does not record which. {}", name,
         kNchwcDomain, kPortableModelAdvice);
  }
  return std::move(candidates.front());
}

ImportedModel import_model_def(ModelDef& model, const std::string& name, const ImportOptions& options) {
  return model.used_domains.contains(kNchwcDomain) ? import_nchwc_model(model, name, options)
                                                   : import_with_shared_extents(model, name, options);
}

}  // namespace
}  // namespace onnx

ModelSummary summarize_onnx(const ModelSource& source) {
  onnx::ModelDef model = onnx::read_model(source);
  const auto is_unsupported = [](const onnx::ValueDef& value) { return !value.unsupported.empty(); };
  if (std::ranges::any_of(model.graph.inputs, is_unsupported)) {
    // Such an input cannot be described, and importing refuses it along with every other blocker.
    onnx::import_model_def(model, source.name, {});
  }
  std::vector<onnx::ValueDef> overridable_inputs = model.graph.overridable_inputs;
  std::erase_if(overridable_inputs, is_unsupported);
  return {onnx::declared(model.graph.inputs),
          onnx::declared(model.graph.outputs),
          {model.external_files.begin(), model.external_files.end()},
          onnx::declared(overridable_inputs)};
}

ImportedModel import_onnx(const ModelSource& source, const ImportOptions& options) {
  onnx::ModelDef model = onnx::read_model(source);
  return onnx::import_model_def(model, source.name, options);
}

}  // namespace ingot
