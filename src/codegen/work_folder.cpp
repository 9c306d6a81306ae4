#include "codegen/work_folder.h"

#include <cstdlib>

#include "codegen/descriptor.h"
#include "codegen/setting.h"

namespace ingot {

namespace fs = std::filesystem;

WorkFolder::WorkFolder() {
  const fs::path parent = kept() ? fs::path(setting("INGOT_KEEP")) : fs::temp_directory_path();
  fs::create_directories(parent);
  std::string pattern = fs::absolute(parent / "ingot-XXXXXX");
  if (!::mkdtemp(pattern.data())) fail_to("make a folder in " + parent.string());
  path_ = pattern;
}

WorkFolder::~WorkFolder() {
  std::error_code ignored;
  if (!kept()) fs::remove_all(path_, ignored);
}

bool WorkFolder::kept() { return !setting("INGOT_KEEP").empty(); }

}  // namespace ingot
