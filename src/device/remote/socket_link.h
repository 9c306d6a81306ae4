// Links over a stream socket: to a server, or to the standard streams of a child process.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "codegen/descriptor.h"
#include "device/remote/link.h"
#include "graph/error.h"

namespace ingot {

// A file that has no name and lives in memory.
Descriptor memory_file(std::span<const std::byte> content = {});

std::pair<Descriptor, Descriptor> socket_pair();

// False at `limit`. `events` are poll's.
bool wait_for(const Descriptor& file, short events, Clock::time_point limit);

class SocketLink : public Link {
 public:
  explicit SocketLink(Descriptor socket) : socket_(std::move(socket)) {}

  size_t send_some(std::span<const std::byte> from, Clock::time_point limit) override;
  size_t receive_some(std::span<std::byte> to, Clock::time_point limit) override;
  void cut() override;

 protected:
  virtual std::string why_closed() { return "the other end closed the connection"; }

 private:
  Descriptor socket_;
};

class MissingProgram : public Error {
 public:
  using Error::Error;
};

class ProcessLink : public SocketLink {
 public:
  // Finds command[0] on PATH, and runs it without a shell. It gets `files` as descriptors 3, 4 and so on.
  // What it writes to its standard error goes into the Error when the link closes.
  explicit ProcessLink(const std::vector<std::string>& command, const std::vector<const Descriptor*>& files = {});
  ~ProcessLink() override;

 private:
  ProcessLink(std::pair<Descriptor, Descriptor> sockets, const std::vector<std::string>& command,
              const std::vector<const Descriptor*>& files);
  std::string why_closed() override;
  void end_process();

  std::string program_;
  Descriptor messages_;
  pid_t owner_;
  pid_t process_ = 0;
  int status_ = 0;
};

}  // namespace ingot
