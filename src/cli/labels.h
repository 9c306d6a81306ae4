// Label files, and how their lines correspond to a classifier's scores.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ingot::cli {

using Labels = std::vector<std::string>;

class LabelFile {
 public:
  explicit LabelFile(const std::string& path);

  // Returns the number of labels, for messages.
  size_t get_label_count() const { return interpretations_.front().size(); }
  // Returns one label for each of `class_count` classes, or nullopt if the file does not describe that many.
  // With `allows_background_offset`, either the file or the model may have an extra background class at index 0.
  std::optional<Labels> match_classes(size_t class_count, bool allows_background_offset) const;

 private:
  std::vector<Labels> interpretations_;  // Labels by class index; the preferred interpretation comes first.
};

}  // namespace ingot::cli
