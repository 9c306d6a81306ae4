#include "tvm/host_code.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "device/pages.h"
#include "ports/tvm/calls.h"

namespace ingot::tvm {
namespace {

// A thread keeps its blocks between runs, so that kernels meet no page faults.
class Workspaces {
 public:
  void* take(size_t bytes, size_t alignment) {
    const auto fits = [&](const Block& block) {
      return !block.is_taken && block.bytes >= bytes && reinterpret_cast<uintptr_t>(block.data.get()) % alignment == 0;
    };
    auto found = std::ranges::find_if(blocks_, fits);
    if (found == blocks_.end()) {
      std::erase_if(blocks_, [](const Block& block) { return !block.is_taken; });
      const auto place = std::ranges::lower_bound(blocks_, bytes, {}, &Block::bytes);
      found = blocks_.insert(place, {allocate_pages(bytes, alignment), bytes});
    }
    found->is_taken = true;
    return found->data.get();
  }

  bool give_back(const void* data) {
    const auto found = std::ranges::find(blocks_, data, [](const Block& block) -> void* { return block.data.get(); });
    return found != blocks_.end() && std::exchange(found->is_taken, false);
  }

  // A kernel that fails returns none.
  void reclaim() {
    for (Block& block : blocks_) block.is_taken = false;
  }

 private:
  struct Block {
    std::shared_ptr<std::byte> data;
    size_t bytes;
    bool is_taken = false;
  };

  std::vector<Block> blocks_;  // The smallest first.
};

thread_local Workspaces workspaces;
thread_local RunState* run_of_thread;

struct HostPlan {
  LibraryPointer library;
  std::byte* image;
  std::vector<std::byte> bytes;

  const Plan& plan() const { return *reinterpret_cast<const Plan*>(bytes.data()); }
};

void enter(Frame* frame, uint32_t worker) {
  run_of_thread = reinterpret_cast<RunState*>(frame->arena);
  workspaces.reclaim();
  if (worker != 0) return help(frame, worker);
  const auto& host = *reinterpret_cast<const HostPlan*>(frame->weights);
  PlanRunner(frame, host.plan(), reinterpret_cast<uint8_t*>(host.image)).lead();
}

}  // namespace

RunState& current_run() { return *run_of_thread; }

// A CPU's caches stand in for VTCM.
void* take_workspace(bool /*in_vtcm*/, size_t bytes, size_t alignment) {
  try {
    return workspaces.take(bytes, alignment);
  } catch (const std::exception&) {
    return nullptr;
  }
}

bool return_workspace(void* data) { return workspaces.give_back(data); }

void* host_callback(std::string_view name) {
// NOLINTBEGIN(bugprone-macro-parentheses): `parameters` brings its own
#define INGOT_MATCH(result, callback, parameters, body) \
  if (name == #callback) return reinterpret_cast<void*>(+[] parameters -> result { body; });
  // NOLINTEND(bugprone-macro-parentheses)
  INGOT_TVM_CALLBACKS(INGOT_MATCH)
#undef INGOT_MATCH
  return nullptr;
}

HostImage::HostImage(const KernelLibrary& library) {
  const SharedObject& object = library.object();
  // Code from LLVM calls libm without saying so. A library that is missing shows as the imports that it would supply.
  std::vector<std::string> names = object.needed;
  names.insert(names.end(), {"libm.so.6", "libgcc_s.so.1"});
  for (const std::string& name : names) {
    if (void* handle = ::dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) needed_.emplace_back(handle, ::dlclose);
  }

  pages_ = allocate_pages(object.image_bytes, object.alignment);
  object.copy_segments(start());
  std::set<std::string> missing;
  for (const SharedObject::Relocation& relocation : object.relocations) {
    const void* const base = relocation.import.empty() ? start() : find_import(relocation.import);
    if (!base && !relocation.is_optional) missing.insert(relocation.import);
    const uintptr_t address = base ? reinterpret_cast<uintptr_t>(base) + relocation.offset : 0;
    std::memcpy(start() + relocation.place, &address, sizeof address);
  }
  library.refuse_imports(missing, "cpu");

  const uint64_t page_bytes = ::sysconf(_SC_PAGESIZE);
  for (const SharedObject::Segment& segment : object.segments) {
    if (!segment.is_code) continue;
    auto* const first = reinterpret_cast<char*>(start() + segment.address / page_bytes * page_bytes);
    auto* const end = reinterpret_cast<char*>(start() + segment.address + segment.bytes);
    __builtin___clear_cache(first, end);
    if (::mprotect(first, end - first, PROT_READ | PROT_EXEC) != 0) {
      fail("the system does not let this process run {}", library.name());
    }
  }
  call_all(object.initializers);
  finalizers_ = object.finalizers;
}

HostImage::~HostImage() { call_all(finalizers_); }

void* HostImage::find_import(const std::string& name) const {
  if (void* callback = host_callback(name)) return callback;
  for (const std::shared_ptr<void>& library : needed_) {
    if (void* found = ::dlsym(library.get(), name.c_str())) return found;
  }
  return nullptr;
}

void HostImage::call_all(const std::vector<uint64_t>& places) const {
  for (const uint64_t place : places) (*reinterpret_cast<void (**)()>(start() + place))();
}

HostCode host_code(const LibraryPointer& library, std::vector<std::byte> plan) {
  const auto host = std::make_shared<const HostPlan>(HostPlan{library, library->host_image().start(), std::move(plan)});
  return {{enter, reinterpret_cast<const uint8_t*>(host.get()), host->plan().calls, true},
          kPools + host->plan().tensors + 1,
          host};
}

}  // namespace ingot::tvm
