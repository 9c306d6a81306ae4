// ssh and adb: one shell session puts the agent on the board, if it is not there, and then becomes it.
#include <sstream>

#include "codegen/cache.h"
#include "codegen/setting.h"
#include "device/links/linux.h"
#include "device/remote/socket_link.h"
#include "graph/error.h"

namespace ingot {
namespace {

// One line without quotes of its own, so that any login shell hands it to sh. All that varies comes on its input.
// `head` may read ahead, so the host sends nothing after the agent until it is told. The 32 files used last are kept.
constexpr std::string_view kScript =
    R"sh(sh -c 'set -e; umask 077; echo; echo "ingot: $(uname -m)$([ ! -e /system/bin/linker64 ] || echo /android)"; )sh"
    R"sh(read -r name size folder; )sh"
    R"sh(folder=${folder:-$HOME/.cache/ingot-agent}; mkdir -p "$folder"; cd "$folder"; part=agent-part$$; )sh"
    R"sh(if [ -x "$name" ]; then touch "$name"; else echo "ingot: send"; head -c "$size" > $part; )sh"
    R"sh([ $(wc -c < $part) -eq "$size" ]; chmod 700 $part; mv -f $part "$name"; fi; )sh"
    R"sh(ls -t | grep -E "^(agent-(part[0-9]+|[0-9a-f]{32})|[0-9a-f]{16,32}[.]ingot)\$" | tail -n +33 | xargs rm -f; )sh"
    R"sh(echo "ingot: ready"; exec "./$name" --keep')sh";

// The script's next word to us. Whatever else the login prints is passed over.
std::string next_word(Link& link, std::chrono::milliseconds timeout) {
  constexpr std::string_view kMark = "ingot: ";
  constexpr int kMaxChatter = 1 << 16;
  std::string line;
  for (int count = 0; count < kMaxChatter; ++count) {
    char letter = 0;
    receive_all(link, std::as_writable_bytes(std::span(&letter, 1)), timeout);
    if (letter != '\n') {
      line += letter;
    } else if (line.ends_with('\r') && line.starts_with(kMark)) {
      fail("its shell runs on a terminal, which would change the bytes that pass");
    } else if (line.starts_with(kMark)) {
      return line.substr(kMark.size());
    } else {
      line.clear();
    }
  }
  fail("its shell prints without end");
}

format::Machine machine_named(const std::string& name) {
  if (name == "x86_64") return format::Machine::X86_64;
  if (name == "aarch64") return format::Machine::AArch64;
  fail("its processor is \"{}\", and the agent runs on x86_64 and aarch64", name);
}

std::unique_ptr<Link> start_agent(std::vector<std::string> shell, std::string_view folder,
                                  std::chrono::milliseconds timeout, AgentBuilder build) {
  if (folder.find('\n') != std::string_view::npos) fail("a folder's name cannot hold a line break");
  shell.emplace_back(kScript);
  auto link = std::make_unique<ProcessLink>(shell);
  const std::string system = next_word(*link, timeout);
  const Blob agent = build({machine_named(system.substr(0, system.find('/'))), system.ends_with("/android")});
  const std::string order = fmt::format("agent-{} {} {}\n", Key().add(agent.bytes).text(), agent.bytes.size(), folder);
  send_all(*link, std::as_bytes(std::span(order)), timeout);
  if (next_word(*link, timeout) == "send") {
    send_all(*link, agent.bytes, timeout);
    next_word(*link, timeout);
  }
  return link;
}

// The words of an environment variable, or else the program's usual name.
std::vector<std::string> command_from(const char* variable, const char* program) {
  std::istringstream text{std::string(setting(variable))};
  std::vector<std::string> words;
  for (std::string word; text >> word;) words.push_back(word);
  if (words.empty()) words.emplace_back(program);
  return words;
}

}  // namespace

std::unique_ptr<Link> connect_ssh(std::string_view address, std::chrono::milliseconds timeout, AgentBuilder build) {
  const std::string_view login = address.substr(0, address.find('/'));
  const std::string_view host = login.substr(login.rfind('@') + 1);
  if (host.empty() || host.starts_with('-') || login.starts_with('-')) {
    fail("the form is ssh://[USER@]HOST[:PORT][/FOLDER]");
  }
  std::vector<std::string> shell = command_from("INGOT_SSH", "ssh");
  shell.insert(shell.end(), {"-T", "-e", "none", fmt::format("ssh://{}", login)});
  return start_agent(std::move(shell), address.substr(login.size()), timeout, build);
}

std::unique_ptr<Link> connect_adb(std::string_view address, std::chrono::milliseconds timeout, AgentBuilder build) {
  const std::string_view serial = address.substr(0, address.find('/'));
  const std::string_view folder = address.substr(serial.size());
  std::vector<std::string> shell = command_from("INGOT_ADB", "adb");
  if (!serial.empty()) shell.insert(shell.end(), {"-s", std::string(serial)});
  shell.insert(shell.end(), {"shell", "-T", "-e", "none"});
  return start_agent(std::move(shell), folder.empty() ? "/data/local/tmp/ingot" : folder, timeout, build);
}

}  // namespace ingot
