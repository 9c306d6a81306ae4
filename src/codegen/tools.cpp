#include "codegen/tools.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <sstream>

#include "codegen/cache.h"
#include "codegen/setting.h"
#include "codegen/work_folder.h"
#include "graph/error.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr int kOldestVersion = 19;
constexpr int kNewestVersion = 40;  // Of the names tried; a plain name or a setting may be any newer.
constexpr size_t kMaxReportBytes = 4000;
constexpr std::string_view kLog = "log.txt";

bool is_program(const fs::path& path) {
  std::error_code error;
  return ::access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path, error);
}

// Starting clang only to ask takes longer than loading a cached network, so the answer is cached too.
int major_version(const fs::path& program) {
  const Blob banner = cached(Key().add("version").add(identity_of(program)), [&] {
    const WorkFolder folder;
    run_tool(program, {"--version"}, folder);
    return read_whole_file(folder / kLog);
  });
  std::istringstream words{std::string(banner.text())};
  for (std::string word; words >> word;) {
    char* end = nullptr;
    const auto major = static_cast<int>(std::strtol(word.c_str(), &end, 10));
    if (major > 0 && *end == '.') return major;
  }
  return 0;
}

fs::path find_tool(std::string_view name, const char* variable) {
  const std::string_view chosen = setting(variable);
  for (int version = kNewestVersion; chosen.empty() && version >= kOldestVersion; --version) {
    if (const auto program = find_program(fmt::format("{}-{}", name, version))) return *program;
  }
  const auto program = find_program(chosen.empty() ? name : chosen);
  const int version = program ? major_version(*program) : 0;
  if (program && version >= kOldestVersion) return *program;

  const std::string found = program          ? fmt::format("{} is version {}", program->string(), version)
                            : chosen.empty() ? "there is none on PATH"
                                             : fmt::format("{} names '{}', which is not a program", variable, chosen);
  fail(
      "compiling needs {0} {1} or newer, and {2}. Install clang and lld (Debian: apt install clang-{1} lld-{1}), "
      "or set {3} to its path",
      name, kOldestVersion, found, variable);
}

}  // namespace

std::optional<fs::path> find_program(std::string_view name) {
  if (name.find('/') != std::string_view::npos) return is_program(name) ? std::optional<fs::path>(name) : std::nullopt;
  std::istringstream folders{std::string(setting("PATH"))};
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (!folder.empty() && is_program(fs::path(folder) / name)) return fs::path(folder) / name;
  }
  return std::nullopt;
}

fs::path find_clang() { return find_tool("clang++", "INGOT_CLANG"); }
fs::path find_lld() { return find_tool("ld.lld", "INGOT_LLD"); }

std::string identity_of(const fs::path& program) {
  return fmt::format("{} {} {}", fs::canonical(program).string(), fs::file_size(program),
                     fs::last_write_time(program).time_since_epoch().count());
}

void run_tool(const fs::path& program, const std::vector<std::string>& arguments, const WorkFolder& folder) {
  std::vector<char*> words{const_cast<char*>(program.c_str())};
  for (const std::string& argument : arguments) words.push_back(const_cast<char*>(argument.c_str()));
  words.push_back(nullptr);

  const fs::path log = folder / kLog;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = ::posix_spawn(&child, program.c_str(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot start {}: {}", program.string(), std::strerror(error));

  int status = 0;
  while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (WIFEXITED(status) && WEXITSTATUS(status) == 0) return;
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  constexpr std::array kCrashSignals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
  if (signal != 0 && std::ranges::count(kCrashSignals, signal) == 0) {
    throw ToolchainError(fmt::format("{} was ended by a signal: {}", program.string(), ::strsignal(signal)), true);
  }
  throw ToolchainError(fmt::format("{} failed (INGOT_KEEP=DIR keeps its files):\n{}", program.string(),
                                   read_whole_file(log).text().substr(0, kMaxReportBytes)),
                       false);
}

}  // namespace ingot
