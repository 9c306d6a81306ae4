// JSON documents whose faults are named by their place, such as `inputs[1].shape`.
#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "graph/dim.h"
#include "graph/dtype.h"

namespace ingot::tvm {

// Each accessor refuses a value of another type.
class Json {
 public:
  static constexpr int kMaxDepth = 32;

  static Json parse(std::string_view text);

  bool has(const char* key) const;
  Json operator[](const char* key) const;
  // Refuses any other key.
  void allow_keys(std::initializer_list<std::string_view> known) const;

  std::vector<Json> items() const;
  Json item(size_t index) const;
  std::string text() const;
  int64_t integer(int64_t least, int64_t most) const;
  Ints sizes() const;
  DType dtype() const;

  [[noreturn]] void refuse(std::string_view why) const;

 private:
  Json(std::shared_ptr<const nlohmann::json> value, std::string place)
      : value_(std::move(value)), place_(std::move(place)) {}
  void expect(bool holds, const char* what) const;

  std::shared_ptr<const nlohmann::json> value_;
  std::string place_;
};

// As a JSON string, quotes included.
std::string quoted(std::string_view text);

}  // namespace ingot::tvm
