// Recognises the text file that Git leaves in place of a large file whose content has not been downloaded.
#pragma once

#include <stddef.h>

namespace ingot {

// Follows the file's name.
constexpr char kGitLfsPointerMessage[] =
    "is a Git LFS pointer, not the file's content; run `git lfs pull` to download it";

// A pointer has fewer than 1,024 bytes, and starts with the key "version".
inline bool is_git_lfs_pointer(const void* content, size_t size) {
  constexpr char kPrefix[] = "version https://git-lfs.github.com/spec/";
  return size >= sizeof kPrefix && size < 1024 && __builtin_memcmp(content, kPrefix, sizeof kPrefix - 1) == 0;
}

}  // namespace ingot
