// The compile cache: files named by a hash of all that they were made from.
// It is INGOT_CACHE_DIR, or ingot/ in the user's cache folder, and holds at most INGOT_CACHE_MB (0 turns it off).
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/files.h"

namespace ingot {

// A 128-bit hash of a sequence of fields.
class Key {
 public:
  Key& add(std::span<const std::byte> bytes);
  Key& add(std::string_view text) { return add(std::as_bytes(std::span(text))); }
  Key& add(int64_t number) { return add(std::as_bytes(std::span(&number, 1))); }
  Key& add(const std::vector<std::string>& texts);
  std::string text() const;
  uint64_t high() const { return high_; }
  uint64_t low() const { return low_; }

 private:
  uint64_t high_ = 0;
  uint64_t low_ = 0;
};

// The entry for `key`, or else the result of `make`, which becomes the entry.
// A damaged entry is made again. A cache that cannot be written costs only time.
Blob cached(const Key& key, const std::function<Blob()>& make);

}  // namespace ingot
