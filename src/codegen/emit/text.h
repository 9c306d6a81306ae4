// Pieces of generated C++.
#pragma once

#include <span>
#include <string>

#include "graph/error.h"
#include "graph/tensor.h"

namespace ingot {

std::string_view type_text(DType type);

// An element, exactly.
std::string element_text(const Tensor& tensor, int64_t index);

// A size as a template argument: kDynamic unless it is a constant.
std::string size_text(const Dim& size);

// The index along `axis` of the element whose row-major number is the variable `flat`.
std::string coordinate_text(const std::string& flat, std::span<const Dim> shape, size_t axis);

// Indented lines.
class Text {
 public:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_.append(2 * depth_, ' ').append(fmt::format(format, std::forward<Args>(args)...)).push_back('\n');
  }
  template <class... Args>
  void open(fmt::format_string<Args...> format, Args&&... args) {
    line("{} {{", fmt::format(format, std::forward<Args>(args)...));
    ++depth_;
  }
  void close(std::string_view tail = "") {
    --depth_;
    line("}}{}", tail);
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  size_t depth_ = 1;
};

}  // namespace ingot
