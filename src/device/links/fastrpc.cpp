#include <algorithm>
#include <atomic>
#include <mutex>

#include "codegen/cache.h"
#include "codegen/process_local.h"
#include "codegen/toolchain.h"
#include "codegen/work_folder.h"
#include "device/links/hexagon.h"
#include "graph/error.h"
#include "ports/fastrpc/client.h"

namespace ingot {
namespace {

Blob skeleton() {
  return compile_and_link(base_target(format::Machine::Hexagon),
                          {.source = "#include \"ports/qurt/skeleton.cpp\"\n",
                           .compile_flags = {"-ffunction-sections", "-fdata-sections"},
                           .link_flags = {"-shared", "-soname", fastrpc::kSkeletonFile, "--gc-sections", "--strip-all",
                                          "--hash-style=sysv", "-zmax-page-size=4096", "-znorelro", "--no-rosegment"}});
}

// FastRPC reads the skeleton from a file. One serves all of this process's sessions.
struct SkeletonDirectory {
  std::mutex mutex;  // Also serialises Client::open, which changes the environment.
  WorkFolder directory;
};

class FastRpcLink final : public Link {
 public:
  FastRpcLink() {
    static const ProcessLocal<SkeletonDirectory> shared;
    const std::scoped_lock lock(shared->mutex);
    const std::filesystem::path skeleton_path = shared->directory / fastrpc::kSkeletonFile;
    if (!exists(skeleton_path)) replace_file(skeleton_path, {skeleton().bytes});
    if (client_.open(skeleton_path.parent_path().c_str())) return;
    client_.close();
    fail("{}", client_.error());
  }
  ~FastRpcLink() override { cut(); }

  size_t send_some(std::span<const std::byte> from, Clock::time_point limit) override {
    size_t taken = 0;
    while (taken == 0 && Clock::now() < limit) taken = exchange(from);
    return taken;
  }

  size_t receive_some(std::span<std::byte> to, Clock::time_point limit) override {
    while (unread_.empty() && Clock::now() < limit) exchange({});
    const size_t part = std::min(to.size(), unread_.size());
    std::copy_n(unread_.begin(), part, to.begin());
    unread_.erase(unread_.begin(), unread_.begin() + static_cast<ptrdiff_t>(part));
    return part;
  }

  void cut() override {
    is_cut_ = true;
    const std::scoped_lock lock(mutex_);
    client_.close();
  }

  // The two sides map a block at unrelated pages, so one that needs more alignment stays on the DSP.
  std::optional<SharedBlock> share(size_t bytes, size_t alignment) override {
    constexpr size_t kPageBytes = 4096;
    if (is_cut_ || alignment > kPageBytes) return std::nullopt;
    const size_t size = std::max<size_t>(bytes, 1);
    const fastrpc::Library& library = client_.library();
    auto* data = static_cast<std::byte*>(library.share(size));
    if (!data) return std::nullopt;
    return SharedBlock{{data, [library, size](std::byte* block) { library.unshare(block, size); }},
                       static_cast<uint64_t>(library.descriptor_of(data))};
  }

 private:
  // One call carries a request there and, if it is quick, its reply back. Returns how much the agent took.
  size_t exchange(std::span<const std::byte> from) {
    constexpr uint32_t kWaitMs = 20;
    if (is_cut_) fail("the link to the DSP was cut");
    const std::scoped_lock lock(mutex_);
    fastrpc::Exchanged moved{};
    if (!client_.exchange(from.data(), from.size(), incoming_.data(), incoming_.size(), kWaitMs, moved)) {
      fail("{}", client_.error());
    }
    if (moved.taken > from.size() || moved.given > incoming_.size()) fail("the skeleton moved more than it was given");
    unread_.insert(unread_.end(), incoming_.begin(), incoming_.begin() + moved.given);
    return moved.taken;
  }

  std::mutex mutex_;
  std::atomic<bool> is_cut_ = false;
  fastrpc::Client client_;
  std::vector<std::byte> incoming_ = std::vector<std::byte>(16 << 10);
  std::vector<std::byte> unread_;
};

// Stands in at link time for a library of the board, which the bridge then names as needed.
std::string stub_library(const Target& target, const std::string& name, std::string_view functions,
                         const WorkFolder& folder) {
  const NativeBuild build{.source = fmt::format("#define STUB(name) extern \"C\" void name() {{}}\n{}\n", functions),
                          .compile_flags = {"-fvisibility=default"},
                          .link_flags = {"-shared", "-soname", name}};
  replace_file(folder / name, {compile_and_link(target, build).bytes});
  return folder / name;
}

std::string loader_of(const BoardSystem& system) {
  if (system.android) return "/system/bin/linker64";
  return system.machine == format::Machine::X86_64 ? "/lib64/ld-linux-x86-64.so.2" : "/lib/ld-linux-aarch64.so.1";
}

Blob build_bridge(const BoardSystem& system) {
  const Target target = base_target(system.machine);
  const Blob library = skeleton();
  std::string source = "constexpr char kSkeleton[] = \"";
  for (const std::byte byte : library.bytes) source += fmt::format("\\x{:x}", static_cast<int>(byte));
  const WorkFolder folder;
  return compile_and_link(
      target, {.source = source + "\";\n#include \"ports/fastrpc/bridge.cpp\"\n",
               .link_flags = {
                   "-pie", "--strip-all", "-znow", "-zmax-page-size=65536", "-dynamic-linker", loader_of(system),
                   stub_library(target, system.android ? "libc.so" : "libc.so.6", "STUB(getenv) STUB(setenv)", folder),
                   stub_library(target, system.android ? "libdl.so" : "libdl.so.2",
                                "STUB(dlopen) STUB(dlsym) STUB(dlerror)", folder)}});
}

}  // namespace

std::unique_ptr<Link> connect_fastrpc() { return std::make_unique<FastRpcLink>(); }

// The stubs' paths differ each time, which would hide the result in the cache.
Blob fastrpc_bridge(const BoardSystem& system) {
  const Key key = Key().add("bridge").add(toolchain_key(base_target(system.machine))).add(loader_of(system));
  return cached(key, [&] { return build_bridge(system); });
}

}  // namespace ingot
