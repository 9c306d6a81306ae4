#include "ports/fastrpc/client.h"

#include "rpc/protocol.h"

#if __STDC_HOSTED__
#include <dlfcn.h>
#include <stdlib.h>
#else
extern "C" {
#pragma GCC visibility push(default)
void* dlopen(const char* name, int flags);
void* dlsym(void* library, const char* name);
char* dlerror();
char* getenv(const char* name);
int setenv(const char* name, const char* value, int replace);
#pragma GCC visibility pop
}
#endif

namespace ingot::fastrpc {
namespace {

// False if it had to be cut.
template <size_t Size>
bool append(char (&text)[Size], const char* more) {
  size_t at = 0;
  while (text[at] != '\0') ++at;
  while (*more != '\0' && at + 1 < Size) text[at++] = *more++;
  text[at] = '\0';
  return *more == '\0';
}

bool starts_with_folder(const char* path, const char* folder) {
  for (; *folder != '\0'; ++path, ++folder) {
    if (*path != *folder) return false;
  }
  return *path == ';' || *path == '\0';
}

Error error_of(uint32_t code) { return static_cast<Error>(code >= kDspErrors ? code - kDspErrors : code); }

const char* explain(Error error) {
  switch (error) {
    case kNoMemory:
      return "the DSP is out of memory";
    case kUnableToLoad:
    case kNoSuchFile:
      return "the DSP did not find the library on DSP_LIBRARY_PATH, or could not link it";
    case kUnsupported:
    case kUnsupportedCall:
      return "this DSP or its driver lacks that; Ingot needs v66 or later, HVX, and the unsigned domain";
    case kInvalidDomain:
      return "this chip has no compute DSP (the cdsp domain)";
    case kInvalidDevice:
    case kConnectionRefused:
      return "the cdsp domain cannot be reached; check this user's rights to /dev/fastrpc-cdsp or /dev/adsprpc-smd";
    case kUnsignedModule:
      return "the DSP refuses unsigned code";
    case kNoSuchProcess:
    case kConnectionReset:
      return "the DSP's process has crashed or was ended";
    default:
      return "the driver's log (logcat or the journal) has the cause";
  }
}

}  // namespace

void* Library::share(size_t bytes) const {
  constexpr int kSystemHeap = 25;
  constexpr uint32_t kCached = 1;
  void* const data = bytes <= INT32_MAX ? allocate(kSystemHeap, kCached, static_cast<int>(bytes)) : nullptr;
  if (!data) return nullptr;
  __builtin_memset(data, 0, bytes);
  if (map(kComputeDomain, descriptor_of(data), data, 0, bytes, kMapByDescriptor) == 0) return data;
  free(data);
  return nullptr;
}

void Library::unshare(void* data, size_t bytes) const {
  unmap(kComputeDomain, descriptor_of(data), data, bytes);  // Fails only if the mapping has gone with its process.
  free(data);
}

bool Client::fail(const char* first, const char* second) {
  append(error_, first);
  append(error_, second);
  return false;
}

bool Client::check(int code, const char* action, const char* subject) {
  if (code == 0) return true;
  char number[] = " (FastRPC error 0x00000000)";
  for (int digit = 0; digit < 8; ++digit) number[25 - digit] = "0123456789abcdef"[code >> 4 * digit & 15];
  fail(action, subject);
  fail(": ", explain(error_of(code)));
  return fail(number);
}

bool Client::load_library() {
  constexpr int kBindNow = 2;
  void* const file = dlopen("libcdsprpc.so", kBindNow);
  if (!file)
    return fail("cannot load libcdsprpc.so, a Qualcomm system's way to its DSP (see LD_LIBRARY_PATH): ", dlerror());
  const auto find = [&]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(file, name));
    return function || fail("libcdsprpc.so is too old: it lacks ", name);
  };
  return find(library_.session_control, "remote_session_control") && find(library_.open, "remote_handle64_open") &&
         find(library_.invoke, "remote_handle64_invoke") && find(library_.close, "remote_handle64_close") &&
         find(library_.allocate, "rpcmem_alloc") && find(library_.free, "rpcmem_free") &&
         find(library_.descriptor_of, "rpcmem_to_fd") && find(library_.map, "fastrpc_mmap") &&
         find(library_.unmap, "fastrpc_munmap");
}

bool Client::add_to_search_path(const char* variable, const char* folder) {
  const char* const old = getenv(variable);
  if (old && starts_with_folder(old, folder)) return true;
  char path[4096] = {};
  const bool fits = append(path, folder) && (!old || (append(path, ";") && append(path, old)));
  return (fits && setenv(variable, path, 1) == 0) || fail("cannot add the skeleton's folder to ", variable);
}

bool Client::open(const char* folder) {
  constexpr int kDefaultPriority = -1;
  constexpr int kStackBytes = 64 << 10;  // Networks run on threads of their own.
  int threads[] = {kComputeDomain, kDefaultPriority, kStackBytes};
  int unsigned_code[] = {kComputeDomain, 1};
  is_open_ =
      add_to_search_path("DSP_LIBRARY_PATH", folder) && add_to_search_path("ADSP_LIBRARY_PATH", folder) &&
      load_library() &&
      check(library_.session_control(kUnsignedModules, unsigned_code, sizeof unsigned_code),
            "cannot ask for the unsigned domain") &&
      check(library_.session_control(kThreadParameters, threads, sizeof threads), "cannot set the DSP's stack size") &&
      check(library_.open(kSkeletonUri, &handle_), "cannot open libingot_skel.so, which is in ", folder);
  if (!is_open_) return false;
  void* const session = library_.share(kSessionBytes);
  if (!session) return fail("cannot share memory with the DSP: rpcmem_alloc or fastrpc_mmap failed");
  trail_ = static_cast<Trail*>(session);
  int32_t descriptor = library_.descriptor_of(session);
  Argument argument{{&descriptor, sizeof descriptor}};
  return check(library_.invoke(handle_, kStart, &argument), "cannot start the agent");
}

// Nothing more can be done about a failure here.
void Client::close() {
  if (!is_open_) return;
  is_open_ = false;
  int domain = kComputeDomain;
  if (trail_ && trail_->running) library_.session_control(kKillProcess, &domain, sizeof domain);
  library_.close(handle_);
  if (trail_) library_.unshare(const_cast<Trail*>(trail_), kSessionBytes);
}

bool Client::exchange(const void* from, size_t from_bytes, void* to, size_t to_bytes, uint32_t wait_ms,
                      Exchanged& moved) {
  if (error_[0] != '\0') return false;
  if (!is_open_) return fail("the link to the DSP is closed");
  Argument arguments[] = {{{&wait_ms, sizeof wait_ms}},
                          {{const_cast<void*>(from), from_bytes < kMaxExchangeBytes ? from_bytes : kMaxExchangeBytes}},
                          {{&moved, sizeof moved}},
                          {{to, to_bytes}}};
  const int code = library_.invoke(handle_, kExchange, arguments);
  if (check(code, "a call to the DSP failed")) return true;
  if (!trail_->running || (error_of(code) != kConnectionReset && error_of(code) != kNoSuchProcess)) return false;
  const auto word_at = [&](uint32_t offset) {
    return reinterpret_cast<const volatile uint32_t*>(trail_)[offset % kSessionBytes / sizeof(uint32_t)];
  };
  const rpc::ReportPacket packet{
      .report = {word_at(trail_->call_offset), word_at(trail_->step_offset), rpc::Crash::Dsp}};
  __builtin_memcpy(to, &packet, sizeof packet);
  moved = {.taken = static_cast<uint32_t>(from_bytes), .given = sizeof packet};
  return true;
}

}  // namespace ingot::fastrpc
