// The CPU's end of FastRPC, for the host library and for the bridge that ssh and adb start on a board.
#pragma once

#include "ports/fastrpc/interface.h"

namespace ingot::fastrpc {

// The functions of libcdsprpc.so.
struct Library {
  int (*session_control)(uint32_t request, void* data, uint32_t bytes);
  int (*open)(const char* uri, uint64_t* handle);
  int (*invoke)(uint64_t handle, uint32_t signature, Argument* arguments);
  int (*close)(uint64_t handle);
  void* (*allocate)(int heap, uint32_t flags, int bytes);
  void (*free)(void* data);
  int (*descriptor_of)(void* data);
  int (*map)(int domain, int descriptor, void* data, int offset, size_t bytes, int flags);
  int (*unmap)(int domain, int descriptor, void* data, size_t bytes);

  // Zeroed pages that the DSP can find by their descriptor, or null.
  void* share(size_t bytes) const;
  void unshare(void* data, size_t bytes) const;
};

// One agent on the compute DSP. A function that returns false has left the reason in error().
class Client {
 public:
  // `folder` holds kSkeletonFile.
  bool open(const char* folder);
  // Also after a failure. If a task is running, this ends the DSP's process.
  void close();

  // Waits up to `wait_ms` for the agent to take or give something. `to` has room for a ReportPacket at least: the
  // crash of a task comes as one, and only the next call fails.
  bool exchange(const void* from, size_t from_bytes, void* to, size_t to_bytes, uint32_t wait_ms, Exchanged& moved);

  const Library& library() const { return library_; }
  const char* error() const { return error_; }

 private:
  bool load_library();
  bool add_to_search_path(const char* variable, const char* folder);
  bool check(int code, const char* action, const char* subject = "");
  bool fail(const char* first, const char* second = "");

  Library library_{};
  uint64_t handle_ = 0;
  bool is_open_ = false;
  volatile Trail* trail_ = nullptr;
  char error_[1024] = {};
};

}  // namespace ingot::fastrpc
