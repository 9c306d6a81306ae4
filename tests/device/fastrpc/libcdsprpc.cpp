// A stand-in for Qualcomm's libcdsprpc.so. Its DSP is dsp.cpp under QEMU: one process for all handles, which ends with
// the last of them. Like the real one, it loads unsigned code only if asked before, and searches DSP_LIBRARY_PATH.
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>

#include "ports/fastrpc/interface.h"
#include "tests/device/fastrpc/messages.h"

namespace ingot::test {
namespace {

using namespace fastrpc;

struct Block {
  int page;
  size_t bytes;
};

struct State {
  std::mutex mutex;
  int memory = ::memfd_create("rpcmem", MFD_CLOEXEC);
  int next_page = 1;
  std::map<void*, Block> blocks;
  bool allows_unsigned = false;
  int socket = -1;
  pid_t dsp = 0;
  int handles = 0;
};

State& state = *new State;  // Static devices close after this library's destructors have run.

bool is_faulty(std::string_view function) {
  const char* fault = std::getenv(kFaultSetting);
  return fault && function == fault;
}

bool put(const void* from, size_t bytes) {
  return bytes == 0 || ::send(state.socket, from, bytes, MSG_NOSIGNAL) == bytes;
}
bool get(void* to, size_t bytes) { return bytes == 0 || ::recv(state.socket, to, bytes, MSG_WAITALL) == bytes; }

Answer ask(Command command, const Argument* arguments = nullptr) {
  const uint32_t inputs = inputs_of(command.signature);
  const uint32_t buffers = buffers_of(command.signature);
  for (uint32_t i = 0; i < buffers; ++i) command.sizes[i] = arguments[i].buffer.bytes;
  Answer answer{};
  bool alive = put(&command, sizeof command);
  for (uint32_t i = 0; i < inputs; ++i) alive = alive && put(arguments[i].buffer.data, command.sizes[i]);
  alive = alive && get(&answer, sizeof answer);
  for (uint32_t i = inputs; i < buffers; ++i) alive = alive && get(arguments[i].buffer.data, command.sizes[i]);
  return alive ? answer : Answer{0, kConnectionReset};
}

void start_dsp() {
  int ends[2] = {};
  ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], 0);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], 1);
  ::posix_spawn_file_actions_adddup2(&actions, state.memory, 3);
  const char* command[] = {"qemu-hexagon", std::getenv(kDspProgramSetting), nullptr};
  if (::posix_spawnp(&state.dsp, command[0], &actions, nullptr, const_cast<char**>(command), environ) != 0)
    std::abort();
  ::posix_spawn_file_actions_destroy(&actions);
  ::close(ends[1]);
  state.socket = ends[0];
}

void release_handle() {
  if (--state.handles > 0) return;
  ::kill(state.dsp, SIGKILL);
  ::waitpid(state.dsp, nullptr, 0);
  ::close(state.socket);
  state.socket = -1;
  state.dsp = 0;
  state.allows_unsigned = false;
}

std::string find_library(const std::string& name) {
  std::istringstream folders(std::getenv("DSP_LIBRARY_PATH") && !is_faulty("search") ? std::getenv("DSP_LIBRARY_PATH")
                                                                                     : "");
  for (std::string folder; std::getline(folders, folder, ';');) {
    if (std::ifstream file(folder.append("/").append(name)); file) return {std::istreambuf_iterator<char>(file), {}};
  }
  return {};
}

}  // namespace

extern "C" {

int remote_session_control(uint32_t request, void* data, uint32_t bytes) {
  const std::scoped_lock lock(state.mutex);
  const int* words = static_cast<int*>(data);
  if (words[0] != kComputeDomain || is_faulty("domain")) return kInvalidDomain;
  if (request == kUnsignedModules && bytes == 8) {
    state.allows_unsigned = words[1] == 1 && !is_faulty("unsigned");
    return 0;
  }
  if (request == kThreadParameters && bytes == 12 && words[2] >= 16 << 10 && words[2] <= 8 << 20) return 0;
  return request == kKillProcess && bytes == 4 && state.dsp != 0 ? ::kill(state.dsp, SIGKILL) : kBadParameter;
}

int remote_handle64_open(const char* uri, uint64_t* handle) {
  const std::scoped_lock lock(state.mutex);
  char name[64] = {};
  char symbol[64] = {};
  if (std::sscanf(uri, "file:///%63[^?]?%63[^&]", name, symbol) != 2 || !std::strstr(uri, "&_dom=cdsp"))
    return kBadParameter;
  if (!state.allows_unsigned) return static_cast<int>(kDspErrors + kUnsignedModule);
  std::string library = find_library(name);
  if (library.empty()) return static_cast<int>(kDspErrors + kUnableToLoad);

  Answer answer{};
  if (state.handles++ == 0) {
    start_dsp();
    const Argument load[] = {{{library.data(), library.size()}}, {{symbol, sizeof symbol}}};
    answer = ask({Command::Load, signature(0, 2, 0)}, load);
  }
  auto length = static_cast<int32_t>(std::strlen(uri) + 1);
  const Argument open[] = {{{&length, sizeof length}}, {{const_cast<char*>(uri), static_cast<size_t>(length)}}};
  if (answer.code == 0) answer = ask({Command::Invoke, kOpen}, open);
  if (answer.code != 0) release_handle();
  *handle = answer.handle;
  return static_cast<int>(answer.code);
}

int remote_handle64_invoke(uint64_t handle, uint32_t signature, Argument* arguments) {
  const std::scoped_lock lock(state.mutex);
  return static_cast<int>(ask({Command::Invoke, signature, handle}, arguments).code);
}

int remote_handle64_close(uint64_t handle) {
  const std::scoped_lock lock(state.mutex);
  const Answer answer = ask({Command::Invoke, kClose, handle});
  release_handle();
  return static_cast<int>(answer.code);
}

void* rpcmem_alloc(int heap, uint32_t /*flags*/, int bytes) {
  const std::scoped_lock lock(state.mutex);
  if (heap != 25 || bytes <= 0 || is_faulty("rpcmem")) return nullptr;
  const Block block{state.next_page, static_cast<size_t>(bytes)};
  state.next_page += static_cast<int>(block.bytes / kRpcmemPageBytes) + 1;
  if (::ftruncate(state.memory, off_t{state.next_page} * kRpcmemPageBytes) != 0) return nullptr;
  void* data =
      ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, state.memory, off_t{block.page} * kRpcmemPageBytes);
  if (data == MAP_FAILED) return nullptr;
  state.blocks[data] = block;
  return data;
}

void rpcmem_free(void* data) {
  const std::scoped_lock lock(state.mutex);
  ::munmap(data, state.blocks.at(data).bytes);
  state.blocks.erase(data);
}

int rpcmem_to_fd(void* data) {
  const std::scoped_lock lock(state.mutex);
  return state.blocks.at(data).page;
}

int fastrpc_mmap(int domain, int descriptor, void* /*data*/, int offset, size_t bytes, int flags) {
  const std::scoped_lock lock(state.mutex);
  if (domain != kComputeDomain || offset != 0 || flags != kMapByDescriptor) return kBadParameter;
  return static_cast<int>(
      ask({Command::Map, 0, static_cast<uint64_t>(descriptor), {static_cast<uint32_t>(bytes)}}).code);
}

int fastrpc_munmap(int /*domain*/, int descriptor, void* /*data*/, size_t /*bytes*/) {
  const std::scoped_lock lock(state.mutex);
  return static_cast<int>(ask({Command::Unmap, 0, static_cast<uint64_t>(descriptor)}).code);
}
}

}  // namespace ingot::test
