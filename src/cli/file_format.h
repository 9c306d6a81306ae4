// Recognises the format of an input file, so that a container's header is never read as tensor elements.
#pragma once

#include <filesystem>
#include <string_view>

#include "codegen/files.h"

namespace ingot::cli {

enum class FileKind : uint8_t { Raw, Npy, Zip, TensorProto, Image, Audio, Unsupported };

struct FileFormat {
  FileKind kind;
  std::string_view name;  // For messages.
};

// The content decides before the extension of `path` does, except that .raw and .bin mark raw elements.
FileFormat detect_file_format(const std::filesystem::path& path, const Blob& content);

}  // namespace ingot::cli
