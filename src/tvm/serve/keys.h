// The secrets that admit a client.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ingot::tvm {

// 128 bits from the system, in hexadecimal.
std::string random_key();

// Makes the file if it is missing. Refuses one that is short, or that anyone but this user could read or change.
std::string key_in(const std::filesystem::path& file);

// Its time tells nothing of where they differ.
bool is_same_key(std::string_view given, std::string_view key);

}  // namespace ingot::tvm
