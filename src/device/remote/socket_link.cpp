#include "device/remote/socket_link.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

#include "graph/error.h"
#include "ports/linux/system.h"

namespace ingot {
namespace {

using namespace std::chrono_literals;

// Waking a sleeping processor can take longer than a small network runs, so a reply is polled for at first.
constexpr auto kEagerWait = 100us;

bool would_block() { return errno == EAGAIN || errno == EINTR; }

pid_t spawn(const std::vector<std::string>& command, const std::vector<const Descriptor*>& files) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  // Copies above all their destinations, so that putting one in place overwrites no other.
  std::vector<Descriptor> copies;
  copies.reserve(files.size());
  for (const Descriptor* file : files) {
    copies.emplace_back(::fcntl(file->number(), F_DUPFD_CLOEXEC, files.size()), "copy a descriptor");
  }
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int index = 0; index < copies.size(); ++index) {
    ::posix_spawn_file_actions_adddup2(&actions, copies[index].number(), index);
  }
  pid_t process = 0;
  const int error = ::posix_spawnp(&process, arguments[0], &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) throw MissingProgram(fmt::format("there is no program {}", command[0]));
  if (error != 0) fail("cannot start {}: {}", command[0], std::strerror(error));
  return process;
}

std::string last_words(const Descriptor& messages) {
  constexpr off_t kMost = 1000;
  std::string text(kMost, '\0');
  const off_t start = std::max<off_t>(::lseek(messages.number(), 0, SEEK_END) - kMost, 0);
  text.resize(std::max<ssize_t>(::pread(messages.number(), text.data(), text.size(), start), 0));
  text.erase(text.find_last_not_of("\r\n. ") + 1);
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
  return text;
}

}  // namespace

Descriptor memory_file(std::span<const std::byte> content) {
  Descriptor file(::memfd_create("ingot", MFD_CLOEXEC), "make a file in memory");
  if (os::write_fully(file.number(), content.data(), content.size()) != content.size()) fail("out of memory");
  return file;
}

std::pair<Descriptor, Descriptor> socket_pair() {
  int ends[2] = {-1, -1};
  ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
  return {Descriptor(ends[0], "make a socket"), Descriptor(ends[1], "make a socket")};
}

bool wait_for(const Descriptor& file, short events, Clock::time_point limit) {
  for (Clock::time_point now = Clock::now(); now < limit; now = Clock::now()) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(std::min<Clock::duration>(limit - now, 1h));
    pollfd request{file.number(), events, 0};
    if (::poll(&request, 1, static_cast<int>(left.count())) > 0) return true;
  }
  return false;
}

size_t SocketLink::send_some(std::span<const std::byte> from, Clock::time_point limit) {
  do {
    const ssize_t sent = ::send(socket_.number(), from.data(), from.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) return sent;
    if (!would_block()) throw Error(why_closed());
  } while (wait_for(socket_, POLLOUT, limit));
  return 0;
}

size_t SocketLink::receive_some(std::span<std::byte> to, Clock::time_point limit) {
  const Clock::time_point eager_until = Clock::now() + kEagerWait;
  for (;;) {
    const ssize_t got = ::recv(socket_.number(), to.data(), to.size(), MSG_DONTWAIT);
    if (got > 0) return got;
    if (got == 0 || !would_block()) throw Error(why_closed());
    if (Clock::now() < eager_until) {
      std::this_thread::yield();
    } else if (!wait_for(socket_, POLLIN, limit)) {
      return 0;
    }
  }
}

void SocketLink::cut() { ::shutdown(socket_.number(), SHUT_RDWR); }

ProcessLink::ProcessLink(const std::vector<std::string>& command, const std::vector<const Descriptor*>& files)
    : ProcessLink(socket_pair(), command, files) {}

ProcessLink::ProcessLink(std::pair<Descriptor, Descriptor> sockets, const std::vector<std::string>& command,
                         const std::vector<const Descriptor*>& files)
    : SocketLink(std::move(sockets.first)), program_(command.at(0)), messages_(memory_file()), owner_(::getpid()) {
  std::vector<const Descriptor*> all = {&sockets.second, &sockets.second, &messages_};
  all.insert(all.end(), files.begin(), files.end());
  process_ = spawn(command, all);
}

ProcessLink::~ProcessLink() {
  if (::getpid() == owner_) end_process();  // A forked child leaves its parent's agent alone.
}

void ProcessLink::end_process() {
  if (process_ == 0) return;
  cut();
  const Clock::time_point patience = Clock::now() + 200ms;
  while (::waitpid(process_, &status_, WNOHANG) == 0) {
    if (Clock::now() > patience) ::kill(process_, SIGKILL);
    std::this_thread::sleep_for(200us);
  }
  process_ = 0;
}

std::string ProcessLink::why_closed() {
  end_process();
  const std::string ending = WIFSIGNALED(status_) ? fmt::format("was ended by signal {}", WTERMSIG(status_))
                                                  : fmt::format("ended with status {}", WEXITSTATUS(status_));
  const std::string said = last_words(messages_);
  return fmt::format("{} {}{}{}", program_.starts_with("/proc/") ? "the agent" : program_, ending,
                     said.empty() ? "" : ": ", said);
}

}  // namespace ingot
