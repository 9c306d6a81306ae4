#include "tvm/serve/keys.h"

#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "device/links/tcp.h"
#include "ports/linux/system.h"

namespace ingot::tvm {
namespace {

constexpr size_t kShortestKey = 16;

// Linking it into place lets the first of two servers that start at once win, and never shows half a key.
void make_key_file(const std::filesystem::path& file) {
  create_directories(absolute(file).parent_path());
  std::string partial = file.string() + ".XXXXXX";
  const Descriptor made(::mkstemp(partial.data()), fmt::format("make {}", file.string()));
  const std::string text = random_key() + "\n";
  const bool is_there = os::write_fully(made.number(), text.data(), text.size()) == text.size() &&
                        (::link(partial.c_str(), file.c_str()) == 0 || errno == EEXIST);
  ::unlink(partial.c_str());
  if (!is_there) fail("cannot write {}", file.string());
}

}  // namespace

std::string random_key() {
  uint64_t words[2];
  if (::getentropy(words, sizeof words) != 0) fail_to("get random bytes");
  return fmt::format("{:016x}{:016x}", words[0], words[1]);
}

std::string key_in(const std::filesystem::path& file) {
  if (!exists(file)) make_key_file(file);
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0 || status.st_uid != ::geteuid() || (status.st_mode & 077) != 0) {
    fail("the key file {} must be yours, and closed to everyone else: chmod 600 it, or remove it", file.string());
  }
  std::string key = read_key(file);
  if (key.size() < kShortestKey) {
    fail("the key in {} has fewer than {} characters; remove the file to get a new one", file.string(), kShortestKey);
  }
  return key;
}

bool is_same_key(std::string_view given, std::string_view key) {
  if (given.size() != key.size()) return false;
  volatile int differences = 0;
  for (size_t index = 0; index < key.size(); ++index) differences = differences | (given[index] ^ key[index]);
  return differences == 0;
}

}  // namespace ingot::tvm
