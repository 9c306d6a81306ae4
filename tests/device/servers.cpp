#include "tests/device/servers.h"

#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "codegen/toolchain.h"
#include "codegen/tools.h"
#include "codegen/work_folder.h"
#include "device/links/linux.h"
#include "tests/device/fastrpc/messages.h"

namespace ingot::test {
namespace {

namespace fs = std::filesystem;

const WorkFolder& folder() {
  static const WorkFolder folder;
  return folder;
}

sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

bool is_listening(int port) {
  const Descriptor probe(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket");
  const sockaddr_in address = loopback(port);
  return ::connect(probe.number(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

class SshServer {
 public:
  SshServer() : port_(Listener().port) {
    const std::string key = folder() / "key";  // The host's and the user's.
    run_tool(find_program("ssh-keygen").value(), {"-q", "-t", "ed25519", "-N", "", "-f", key}, folder());
    replace_file(folder() / "known_hosts", fmt::format("board {}", read_whole_file(key + ".pub").text()));
    replace_file(folder() / "ssh_config",
                 fmt::format("IdentityFile {}\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n"
                             "HostKeyAlias board\nUserKnownHostsFile {}\nKexAlgorithms curve25519-sha256\n",
                             key, (folder() / "known_hosts").string()));
    replace_file(folder() / "sshd_config",
                 fmt::format("ListenAddress 127.0.0.1:{0}\nHostKey {1}\nAuthorizedKeysFile {1}.pub\nStrictModes no\n"
                             "AuthenticationMethods publickey\nPidFile none\nSetEnv HOME={2}\n",
                             port_, key, (folder() / "").string()));
    if (::geteuid() == 0) fs::create_directories("/run/sshd");  // Its service would have made this.
    process_.emplace(std::vector<std::string>{"/usr/sbin/sshd", "-D", "-e", "-f", folder() / "sshd_config"});
    for (std::byte unused{}; !is_listening(port_);) {
      process_->receive_some({&unused, 1}, Clock::now() + std::chrono::milliseconds(10));  // Throws if it has ended.
    }
    ::setenv("INGOT_SSH", fmt::format("ssh -F {}", (folder() / "ssh_config").string()).c_str(), 1);
  }

  int port() const { return port_; }

 private:
  int port_;
  std::optional<ProcessLink> process_;
};

}  // namespace

Listener::Listener() : socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket") {
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  ensure(::bind(socket.number(), generic, size) == 0 && ::listen(socket.number(), 1) == 0 &&
             ::getsockname(socket.number(), generic, &size) == 0,
         "a port on loopback is free");
  port = ntohs(address.sin_port);
}

fs::path board_folder() { return folder() / "the board's $HOME"; }

std::string ssh_device() {
  static const SshServer server;
  return fmt::format("ssh://127.0.0.1:{}{}", server.port(), board_folder().string());
}

void install_dsp_stand_in() {
  const fs::path program = folder() / "dsp";
  if (fs::exists(program)) return;
  const NativeBuild build{
      .source = std::string(read_whole_file(STAND_IN_SOURCES "/tests/device/fastrpc/dsp.cpp").text()),
      .compile_flags = {"-idirafter", STAND_IN_SOURCES},
      .link_flags = {"-static"}};
  replace_file(program, {compile_and_link(base_target(format::Machine::Hexagon), build).bytes});
  fs::permissions(program, fs::perms::owner_all);
  ::setenv(kDspProgramSetting, program.c_str(), 1);
  ::setenv("LD_LIBRARY_PATH", fs::path(STAND_IN_LIBRARY).parent_path().c_str(), 1);
  ensure(::dlopen(STAND_IN_LIBRARY, RTLD_NOW) != nullptr, "the stand-in for libcdsprpc.so loads");
}

std::string adb_device() {
  replace_file(folder() / "adb", R"([ "$1 $2 $3 $4 $5 $6 $#" = "-s phone shell -T -e none 7" ] && exec sh -c "$7")");
  ::setenv("INGOT_ADB", fmt::format("sh {}", (folder() / "adb").string()).c_str(), 1);
  return "adb://phone" + board_folder().string();
}

}  // namespace ingot::test
