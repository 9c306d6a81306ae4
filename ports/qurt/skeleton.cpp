// libingot_skel.so: the agent on a real DSP. It runs on a thread of its own, and FastRPC's calls feed and drain it.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "ports/common/builtins.cpp"
#include "ports/qurt/board.cpp"
#include "ports/qurt/port.cpp"
// NOLINTEND(bugprone-suspicious-include)
#include "ports/qurt/pipe.h"
#include "rpc/sources.h"

inline void* operator new(size_t /*bytes*/, void* place) noexcept { return place; }

namespace ingot::qurt {
namespace {

using fastrpc::Argument;

template <class Word>
Word get(const Word& word) {
  return __atomic_load_n(&word, __ATOMIC_SEQ_CST);
}
template <class Word>
void set(Word& word, Word value) {
  __atomic_store_n(&word, value, __ATOMIC_SEQ_CST);
}

class Session final : public QurtBoard {
 public:
  explicit Session(fastrpc::Trail& trail) : trail_(trail) {
    const auto offset_of = [&](const volatile uint32_t* word) {
      return reinterpret_cast<uintptr_t>(word) - reinterpret_cast<uintptr_t>(&trail);
    };
    trail = {0, offset_of(agent_.call_word()), offset_of(team_.step_word())};
  }

  bool start() {
    if (!power_up()) return false;
    if (qurt::start_thread(server_.thread)) return true;
    power_down();
    return false;
  }

  void stop() {
    set(stopping_, true);
    wake_agent();
    qurt::join_thread(server_.thread);
    power_down();
  }

  fastrpc::Exchanged exchange(uint32_t wait_ms, const Argument& from, const Argument& to) {
    constexpr uint64_t kPollMicroseconds = 50;  // QuRT's futex has no time limit.
    const uint64_t limit = port::nanoseconds() + uint64_t{wait_ms} * 1'000'000;
    for (fastrpc::Exchanged moved{};; qurt_sleep(kPollMicroseconds)) {
      moved.taken +=
          requests_.write(static_cast<uint8_t*>(from.buffer.data) + moved.taken, from.buffer.bytes - moved.taken);
      // In this order: a reply is whole before the agent waits again, and no report may follow any of it.
      const bool starves = requests_.size() == 0 && get(starving_);
      const bool running = get(trail_.running) != 0;
      moved.given = replies_.read(static_cast<uint8_t*>(to.buffer.data), to.buffer.bytes);
      if (!starves || moved.given != 0) wake_agent();
      moved.idle = starves && replies_.size() == 0;
      if (moved.given != 0 || moved.idle) return moved;
      if (port::nanoseconds() < limit) continue;
      if (const rpc::ReportPacket packet = agent_.report();
          running && wait_ms != 0 && to.buffer.bytes >= sizeof packet) {
        __builtin_memcpy(to.buffer.data, &packet, sizeof packet);
        moved.given = sizeof packet;
      }
      return moved;
    }
  }

  bool receive(void* to, size_t bytes) override {
    for (auto* next = static_cast<uint8_t*>(to); bytes != 0;) {
      const uint32_t seen = get(exchanges_);
      const size_t got = requests_.read(next, bytes);
      next += got;
      bytes -= got;
      if (got != 0) continue;
      if (get(stopping_)) return false;
      set(starving_, true);
      port::sleep_while(&exchanges_, seen);
      set(starving_, false);
    }
    return true;
  }

  void send(const void* from, size_t bytes) override {
    for (const auto* next = static_cast<const uint8_t*>(from); bytes != 0 && !get(stopping_);) {
      const uint32_t seen = get(exchanges_);
      const size_t put = replies_.write(next, bytes);
      next += put;
      bytes -= put;
      if (put == 0) port::sleep_while(&exchanges_, seen);
    }
  }

  void flush() override {}

  void set_running(bool running) override { set<uint32_t>(trail_.running, running); }

  // The DSP sees what the CPU has cached, but must drop and write back its own copies of shared memory.
  void synchronize_caches() override { qurt_mem_cache_clean(0, 0, kFlushAndInvalidateAll, kDataCache); }

 private:
  static constexpr uint32_t kEntries = 4096;

  static void serve(port::Thread* thread) {
    Session& session = *reinterpret_cast<Server*>(thread)->session;
    while (session.agent_.serve_one()) {
    }
    session.team_.stop();
    session.agent_.release_all();
  }

  void wake_agent() {
    __atomic_add_fetch(&exchanges_, 1, __ATOMIC_SEQ_CST);
    port::wake_all(&exchanges_);
  }

  struct Server {
    port::Thread thread;
    Session* session;
  } server_{{serve, {}}, this};
  fastrpc::Trail& trail_;
  Team team_{};
  rpc::BufferEntry entries_[kEntries] = {};
  rpc::Agent agent_{*this, team_, {entries_, kEntries}};
  Pipe requests_;
  Pipe replies_;
  uint32_t exchanges_ = 0;
  bool starving_ = false;
  bool stopping_ = false;
};

struct SessionBlock {
  fastrpc::Trail trail;
  Session session{trail};
};
static_assert(sizeof(SessionBlock) <= fastrpc::kSessionBytes);

// What a FastRPC handle stands for.
struct Handle {
  Session* session;
  int descriptor;
};

uint32_t open(Argument& result) {
  if (!QurtBoard::is_supported()) return fastrpc::kUnsupported;
  void* const memory = memalign(alignof(Handle), sizeof(Handle));
  if (!memory) return fastrpc::kNoMemory;
  result.handle = reinterpret_cast<uintptr_t>(new (memory) Handle{});
  return 0;
}

uint32_t close(Handle* handle) {
  if (handle->session) {
    handle->session->stop();
    HAP_mmap_put(handle->descriptor);
  }
  free(handle);
  return 0;
}

uint32_t start(Handle& handle, const Argument& descriptor) {
  void* block = nullptr;
  uint64_t physical = 0;
  if (handle.session || descriptor.buffer.bytes != sizeof handle.descriptor) return fastrpc::kBadParameter;
  __builtin_memcpy(&handle.descriptor, descriptor.buffer.data, sizeof handle.descriptor);
  if (HAP_mmap_get(handle.descriptor, &block, &physical) != 0) return fastrpc::kBadParameter;
  Session& session = (new (block) SessionBlock)->session;
  if (!session.start()) {
    HAP_mmap_put(handle.descriptor);
    return fastrpc::kBadState;
  }
  handle.session = &session;
  return 0;
}

uint32_t exchange(const Handle& handle, const Argument* arguments) {
  uint32_t wait_ms = 0;
  if (!handle.session) return fastrpc::kBadState;
  if (arguments[0].buffer.bytes != sizeof wait_ms || arguments[2].buffer.bytes != sizeof(fastrpc::Exchanged)) {
    return fastrpc::kBadParameter;
  }
  __builtin_memcpy(&wait_ms, arguments[0].buffer.data, sizeof wait_ms);
  const fastrpc::Exchanged moved = handle.session->exchange(wait_ms, arguments[1], arguments[3]);
  __builtin_memcpy(arguments[2].buffer.data, &moved, sizeof moved);
  return 0;
}

Handle* handle_at(uint64_t word) {
  return reinterpret_cast<Handle*>(static_cast<uintptr_t>(word));  // NOLINT(performance-no-int-to-ptr)
}

uint32_t dispatch(uint64_t handle, uint32_t signature, Argument* arguments) {
  constexpr uint32_t kAttributes = 7U << 29;
  switch (signature & ~kAttributes) {
    case fastrpc::kOpen:
      return open(arguments[2]);
    case fastrpc::kClose:
      return close(handle_at(arguments[0].handle));
    case fastrpc::kStart:
      return start(*handle_at(handle), arguments[0]);
    case fastrpc::kExchange:
      return exchange(*handle_at(handle), arguments);
    default:
      return fastrpc::kUnsupported;
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int ingot_skel_handle_invoke(uint64_t handle, uint32_t signature,
                                                                       Argument* arguments) {
  const uint32_t error = dispatch(handle, signature, arguments);
  return error == 0 ? 0 : static_cast<int>(fastrpc::kDspErrors + error);
}

}  // namespace ingot::qurt
