#pragma once

#include <filesystem>
#include <string_view>

namespace ingot {

// A new private folder, removed with this object. Under INGOT_KEEP=DIR it is made in DIR, and stays.
class WorkFolder {
 public:
  WorkFolder();
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  ~WorkFolder();

  static bool kept();
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace ingot
