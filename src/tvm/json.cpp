#include "tvm/json.h"

#include <nlohmann/json.hpp>

#include <fmt/ranges.h>
#include "tvm/params.h"

namespace ingot::tvm {

using nlohmann::json;

Json Json::parse(std::string_view text) {
  const auto limit_depth = [](int depth, json::parse_event_t, json&) {
    if (depth > kMaxDepth) fail("it nests more than {} deep", kMaxDepth);
    return true;
  };
  try {
    return {std::make_shared<const json>(json::parse(text, limit_depth)), ""};
  } catch (const json::exception& error) {
    const std::string_view message = error.what();
    fail("it is not JSON in UTF-8: {}", message.substr(message.find("] ") + 2));
  }
}

void Json::refuse(std::string_view why) const { fail("{} {}", place_.empty() ? "it" : place_, why); }

void Json::expect(bool holds, const char* what) const {
  if (!holds) refuse(fmt::format("must be {}, but is of type {}", what, value_->type_name()));
}

bool Json::has(const char* key) const {
  expect(value_->is_object(), "an object");
  return value_->contains(key);
}

Json Json::operator[](const char* key) const {
  if (!has(key)) refuse(fmt::format("lacks the key \"{}\"", key));
  return {{value_, &value_->at(key)}, place_.empty() ? key : place_ + "." + key};
}

void Json::allow_keys(std::initializer_list<std::string_view> known) const {
  expect(value_->is_object(), "an object");
  for (const auto& entry : value_->items()) {
    if (std::ranges::count(known, entry.key()) != 0) continue;
    refuse(fmt::format(R"(has the unknown key {}; the keys are "{}")", tvm::quoted(entry.key()),
                       fmt::join(known, R"(", ")")));
  }
}

Json Json::item(size_t index) const {
  expect(value_->is_array(), "a list");
  if (index >= value_->size()) refuse(fmt::format("has {} items, but needs at least {}", value_->size(), index + 1));
  return {{value_, &value_->at(index)}, fmt::format("{}[{}]", place_, index)};
}

std::vector<Json> Json::items() const {
  expect(value_->is_array(), "a list");
  std::vector<Json> all;
  all.reserve(value_->size());
  while (all.size() < value_->size()) all.push_back(item(all.size()));
  return all;
}

std::string Json::text() const {
  expect(value_->is_string(), "a string");
  return value_->get<std::string>();
}

int64_t Json::integer(int64_t least, int64_t most) const {
  expect(value_->is_number(), "an integer");
  const bool fits = value_->is_number_integer() && (!value_->is_number_unsigned() || value_->get<int64_t>() >= 0);
  const int64_t number = fits ? value_->get<int64_t>() : 0;
  if (!fits || number < least || number > most) {
    refuse(fmt::format("must be an integer from {} to {}, not {}", least, most, value_->dump()));
  }
  return number;
}

Ints Json::sizes() const {
  Ints sizes;
  for (const Json& size : items()) sizes.push_back(size.integer(0, INT32_MAX));
  if (sizes.size() > kMaxRank) refuse(fmt::format("has more than {} axes", kMaxRank));
  return sizes;
}

DType Json::dtype() const {
  const std::string name = text();
  const std::optional<DType> type = dtype_named(name == "uint1" ? "bool" : name);
  if (!type) refuse(fmt::format("is {}, which is not a type such as \"float32\" or \"uint8\"", tvm::quoted(name)));
  return *type;
}

std::string quoted(std::string_view text) { return json(text).dump(-1, ' ', false, json::error_handler_t::replace); }

}  // namespace ingot::tvm
