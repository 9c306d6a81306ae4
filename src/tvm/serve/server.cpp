// The listening process. It reads nothing but greetings, waits for no single peer, and forks a worker for each client
// that has the key.
#include "tvm/serve/server.h"

#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstring>
#include <list>

#include "codegen/files.h"
#include "codegen/work_folder.h"
#include "device/device.h"
#include "tvm/bytes.h"
#include "tvm/serve/keys.h"
#include "tvm/serve/tracker.h"
#include "tvm/serve/worker.h"

namespace ingot::tvm {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxCallers = 256;
constexpr auto kGreetingLimit = 10s;
constexpr auto kLeavingLimit = 1s;  // For a worker whose client has gone, to close its device.
constexpr size_t kHeadBytes = 2 * sizeof(int32_t);

template <class... Parts>
void log(fmt::format_string<Parts...> format, Parts&&... parts) {
  // Unlike fmt::print, this does not throw when nobody reads.
  std::fputs((fmt::format(format, std::forward<Parts>(parts)...) + "\n").c_str(), stderr);
}

struct Listener {
  Descriptor socket;
  std::string host;  // In numbers.
  int port;

  bool takes_any_address() const { return host == "0.0.0.0" || host == "::"; }
};

Listener listen_on(const std::string& address) {
  try {
    const std::shared_ptr<const addrinfo> found = Endpoint(address).resolve();
    Descriptor socket(::socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "make a socket");
    const int on = 1;
    ::setsockopt(socket.number(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    sockaddr_storage storage{};
    auto* const bound = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    if (::bind(socket.number(), found->ai_addr, found->ai_addrlen) != 0 || ::listen(socket.number(), SOMAXCONN) != 0 ||
        ::getsockname(socket.number(), bound, &size) != 0) {
      throw Error(std::strerror(errno));
    }
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
    ::getnameinfo(bound, size, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    return {std::move(socket), host, std::stoi(port)};
  } catch (const Error& error) {
    fail("cannot listen on {}: {}", address, error.what());
  }
}

sigset_t handled_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP}) ::sigaddset(&signals, signal);
  return signals;
}

Descriptor catch_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  const sigset_t signals = handled_signals();
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  return {::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC), "watch for signals"};
}

// "client:KEY", then options that each start with a space.
struct Greeting {
  std::string key;
  bool is_ingot = false;
  int timeout_seconds = 0;

  explicit Greeting(std::string_view text) {
    constexpr std::string_view kClient = "client:";
    constexpr std::string_view kTimeout = " -timeout=";
    if (text.starts_with(kClient)) key = text.substr(0, text.find(' ')).substr(kClient.size());
    is_ingot = text.ends_with(fmt::format(" {}", kIngotClientOption));
    if (const size_t at = text.find(kTimeout); at != std::string_view::npos) {
      std::from_chars(text.data() + at + kTimeout.size(), text.data() + text.size(), timeout_seconds);
    }
  }
};

// A connection that has not shown a key yet.
struct Caller {
  Descriptor socket;
  Clock::time_point limit = Clock::now() + kGreetingLimit;
  std::string received;

  // Takes what has arrived, and nothing past the greeting. Refuses what is none.
  std::optional<Greeting> read_greeting() {
    while (true) {
      size_t wanted = kHeadBytes;
      if (received.size() >= kHeadBytes) {
        const auto [magic, length] = ByteReader(bytes_of(received)).read<std::array<int32_t, 2>>();
        if (magic != kHandshakeMagic || length < 0 || length > kMaxGreetingBytes) fail("it is no client");
        wanted += length;
      }
      if (received.size() == wanted) return Greeting(std::string_view(received).substr(kHeadBytes));
      char piece[kMaxGreetingBytes];
      const ssize_t got = ::recv(socket.number(), piece, wanted - received.size(), MSG_DONTWAIT);
      if (got < 0 && errno == EAGAIN && Clock::now() < limit) return std::nullopt;
      if (got <= 0) fail("it left or stalled");
      received.append(piece, got);
    }
  }

  // So little always fits a new socket's buffer.
  void send(Bytes bytes) const { ::send(socket.number(), bytes.data(), bytes.size(), MSG_DONTWAIT); }
};

struct Client {
  Client(Descriptor connection, bool from_tracker) : socket(std::move(connection)), is_from_tracker(from_tracker) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // The group includes whatever the worker started, such as an emulator.
  ~Client() {
    if (worker <= 0) return;
    ::kill(-worker, SIGKILL);
    ::waitpid(worker, nullptr, 0);
  }

  // Leaves the worker to be reaped, so that its number stays ours until its group has been ended.
  bool has_ended() const {
    siginfo_t ending{};
    ::waitid(P_PID, worker, &ending, WEXITED | WNOHANG | WNOWAIT);
    if (ending.si_pid != 0 && ending.si_code != CLD_EXITED) log("worker {}: {}", worker, ::strsignal(ending.si_status));
    return ending.si_pid != 0 || Clock::now() >= limit;
  }

  Descriptor socket;
  bool is_from_tracker;
  WorkFolder folder;
  pid_t worker = 0;
  bool has_left = false;
  Clock::time_point limit = Clock::time_point::max();
};

class Server {
 public:
  explicit Server(const ServerOptions& options)
      : options_(options),
        key_file_(options.key_file.empty() ? key_file() : std::filesystem::path(options.key_file)),
        key_(key_in(key_file_)),
        signals_(catch_signals()),
        listener_(listen_on(options.address)) {
    if (options.tracker.empty()) return;
    tracker_.emplace(options.tracker, options.tracker_key, listener_.takes_any_address() ? "" : listener_.host,
                     listener_.port);
  }

  void run() {
    const bool is_v6 = listener_.host.find(':') != std::string::npos;
    fmt::print("serving {} on {}:{} with the key in {}\n", options_.device,
               is_v6 ? "[" + listener_.host + "]" : listener_.host, listener_.port, key_file_.string());
    std::fflush(stdout);
    while (await_events()) {
      drop_ended_clients();
      accept_caller();
      std::erase_if(callers_, [this](Caller& caller) { return is_dealt_with(caller); });
    }
  }

 private:
  // False when it is time to stop.
  bool await_events() {
    std::vector<pollfd> watched;
    for (const Client& client : clients_)
      watched.push_back({client.has_left ? -1 : client.socket.number(), POLLRDHUP, 0});
    for (const Caller& caller : callers_) watched.push_back({caller.socket.number(), POLLIN, 0});
    for (const Descriptor* file : {&signals_, &listener_.socket}) watched.push_back({file->number(), POLLIN, 0});
    constexpr int kTickMs = 250;  // How closely limits of time are kept.
    ::poll(watched.data(), watched.size(), clients_.empty() && callers_.empty() ? -1 : kTickMs);

    auto event = watched.begin();
    for (Client& client : clients_) {
      if (event++->revents == 0) continue;
      client.has_left = true;
      client.limit = std::min(client.limit, Clock::now() + kLeavingLimit);
    }
    for (signalfd_siginfo signal; ::read(signals_.number(), &signal, sizeof signal) > 0;) {
      if (signal.ssi_signo != SIGCHLD) return false;
    }
    return true;
  }

  void drop_ended_clients() {
    const auto is_from_tracker = [](const Client& client) { return client.is_from_tracker; };
    clients_.remove_if([](const Client& client) { return client.has_ended(); });
    if (tracker_ && std::ranges::none_of(clients_, is_from_tracker)) tracker_->release();
  }

  // A crowd that shows no key pushes out its own oldest member, and takes no client's place.
  void accept_caller() {
    const int socket = ::accept4(listener_.socket.number(), nullptr, nullptr, SOCK_CLOEXEC);
    if (socket < 0) return;
    if (callers_.size() == kMaxCallers) callers_.pop_front();
    callers_.push_back({Descriptor(socket, "accept a client")});
  }

  bool is_dealt_with(Caller& caller) {
    try {
      const std::optional<Greeting> greeting = caller.read_greeting();
      if (greeting) answer(caller, *greeting);
      return greeting.has_value();
    } catch (const std::exception& error) {
      log("dropped a connection: {}", error.what());
      return true;
    }
  }

  void answer(Caller& caller, const Greeting& greeting) {
    const bool has_own_key = is_same_key(greeting.key, key_);
    if (!has_own_key && !(tracker_ && tracker_->claim(greeting.key))) {
      caller.send(std::as_bytes(std::span(&kWrongKey, 1)));
      fail("it has the wrong key");
    }
    if (std::ranges::count(clients_, false, &Client::has_left) >= options_.max_clients) {
      caller.send(std::as_bytes(std::span(&kServerBusy, 1)));
      fail("there are already {} clients, as many as --max-clients allows", options_.max_clients);
    }
    constexpr std::string_view kName = "server:ingot";
    ByteWriter welcome;
    welcome.write(std::array<int32_t, 2>{kHandshakeMagic, kName.size()});
    welcome.append(bytes_of(kName));
    send_without_delay(caller.socket);
    caller.send(welcome.bytes);
    start_worker(clients_.emplace_back(std::move(caller.socket), !has_own_key), greeting);
  }

  void start_worker(Client& client, const Greeting& greeting) {
    if (greeting.timeout_seconds > 0) client.limit = Clock::now() + std::chrono::seconds(greeting.timeout_seconds);
    client.worker = ::fork();
    if (client.worker == 0) work_for(client, greeting);
    if (client.worker > 0) {
      ::setpgid(client.worker, client.worker);
      return;
    }
    const int cause = errno;
    clients_.pop_back();
    fail("cannot start a worker: {}", std::strerror(cause));
  }

  [[noreturn]] void work_for(const Client& client, const Greeting& greeting) {
    constexpr int kSocket = STDERR_FILENO + 1;
    ::setpgid(0, 0);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    const sigset_t signals = handled_signals();
    ::sigprocmask(SIG_UNBLOCK, &signals, nullptr);
    ::dup2(client.socket.number(), kSocket);
    ::closefrom(kSocket + 1);
    ::fcntl(kSocket, F_SETFD, FD_CLOEXEC);
    try {
      Descriptor socket(kSocket, "take over a client");
      greeting.is_ingot ? serve_ingot_client(std::move(socket), options_)
                        : serve_tvm_client(std::move(socket), options_, client.folder / "");
    } catch (const std::exception& error) {
      log("worker {}: {}", ::getpid(), error.what());
    }
    ::_exit(0);
  }

  const ServerOptions& options_;
  const std::filesystem::path key_file_;
  const std::string key_;
  const Descriptor signals_;  // Before the tracker's thread starts, which inherits the mask.
  const Listener listener_;
  std::optional<TrackerOffer> tracker_;
  std::list<Caller> callers_;  // The oldest first.
  std::list<Client> clients_;
};

}  // namespace

void serve(const ServerOptions& options) {
  {
    // Only to refuse early, and to have its agent built. Each worker opens the device for itself.
    const Device trial(options.device, {.threads = options.threads});
  }
  Server(options).run();
}

}  // namespace ingot::tvm
