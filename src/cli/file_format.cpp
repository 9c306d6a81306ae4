#include "cli/file_format.h"

#include <algorithm>
#include <cctype>
#include <regex>

#include "graph/error.h"
#include "graph/npy.h"
#include "import/onnx/tensor_file.h"

namespace ingot::cli {
namespace {

using enum FileKind;

struct FormatRule {
  FileFormat format;
  std::string_view extensions;  // Each between spaces.
  const char* signature;        // A regular expression for the first bytes in hexadecimal; null if there is none.
};

// Signatures are as long as each format allows, so that raw elements rarely match one.
constexpr FormatRule kRules[] = {
    {{Npy, ".npy"}, " .npy ", nullptr},
    {{TensorProto, "TensorProto"}, " .pb ", nullptr},
    {{Zip, "ZIP"}, " .npz .zip ", "504b(0304|0506)"},
    {{Image, "PNG"}, " .png ", "89504e470d0a1a0a"},
    {{Image, "JPEG"}, " .jpg .jpeg ", "ffd8ff(e.|db|c[04]|fe)"},
    {{Image, "BMP"}, " .bmp ", "424d.{24}(0c|28|34|38|40|6c|7c)000000"},
    {{Audio, "WAV"}, " .wav ", "(52494646|52494658|52463634).{8}57415645|726966662e91cf11"},
    {{Audio, "AIFF"}, " .aif .aiff ", "464f524d.{8}414946(46|43)"},
    {{Audio, "AU"}, " .au ", "2e736e640000"},
    {{Audio, "CAF"}, " .caf ", "636166660001"},
    {{Audio, "NIST SPHERE"}, " .sph ", "4e4953545f3141"},
    {{Audio, "FLAC"}, " .flac ", "664c6143"},
    {{Audio, "Ogg"}, " .ogg .oga .opus ", "4f67675300"},
    {{Audio, "MP3"}, " .mp3 ", "4944330[234]00|ff(f[23ab]|e[23])[1-9a-e][0-9ab]"},
    {{Unsupported, "GIF"}, " .gif ", "474946383[79]61"},
    {{Unsupported, "WebP"}, " .webp ", "52494646.{8}57454250"},
    {{Unsupported, "AVI"}, " .avi ", "52494646.{8}41564920"},
    {{Unsupported, "TIFF"}, " .tif .tiff .dng ", "49492[ab]00|4d4d002[ab]"},
    {{Unsupported, "HEIC, AVIF or MP4"}, " .heic .heif .avif .mp4 .m4a .mov ", "0000.{4}66747970"},
    {{Unsupported, "Matroska or WebM"}, " .mkv .webm ", "1a45dfa3"},
    {{Unsupported, "JPEG 2000 or JPEG XL"}, " .jp2 .jxl ", "0000000c(6a502020|4a584c20)0d0a870a"},
    {{Unsupported, "OpenEXR"}, " .exr ", "762f3101"},
    {{Unsupported, "PNM"}, " .pnm .pbm .pgm .ppm .pam .pfm ", "50(3[1-7]|46|66)(0a|0d|20|09)+(3[0-9]|23|57)"},
    {{Unsupported, "DICOM"}, " .dcm ", ".{256}4449434d"},
    {{Unsupported, "PDF"}, " .pdf ", "255044462d"},
    {{Unsupported, "safetensors"}, " .safetensors ", ".{8}000000007b22"},
    {{Unsupported, "Python pickle or PyTorch"},
     " .pkl .pickle .pt .pth ",
     "800[45]95.{10}000000|800[23](63|5d71|7d71|2863|8a0a)"},
    {{Unsupported, "HDF5"}, " .h5 .hdf5 ", "894844460d0a1a0a"},
    {{Unsupported, "MATLAB"}, " .mat ", "4d41544c414220"},
    {{Unsupported, "Parquet"}, " .parquet ", "5041523115"},
    {{Unsupported, "gzip"}, " .gz .tgz ", "1f8b08[01]"},
    {{Unsupported, "bzip2"}, " .bz2 ", "425a683.314159265359"},
    {{Unsupported, "xz"}, " .xz ", "fd377a585a00"},
    {{Unsupported, "Zstandard"}, " .zst ", "28b52ffd"},
    {{Unsupported, "tar"}, " .tar ", ".{514}7573746172"},
    {{Unsupported, "UTF-16 text"}, "", "fffe([0-7].00){4}|feff(00[0-7].){4}"},
    {{Unsupported, "JSON"}, " .json ", nullptr},
    {{Unsupported, "CSV or text"}, " .csv .tsv .txt ", nullptr},
};

std::string get_lowercase_extension(const std::filesystem::path& path) {
  std::string extension = path.extension();
  for (char& character : extension) character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  return extension;
}

const FormatRule* find_rule_by_signature(std::string_view content) {
  constexpr size_t kMaxSignatureBytes = 264;
  std::string hexadecimal;
  for (const unsigned char byte : content.substr(0, kMaxSignatureBytes)) hexadecimal += fmt::format("{:02x}", byte);
  for (const FormatRule& rule : kRules) {
    if (!rule.signature) continue;
    if (std::regex_search(hexadecimal, std::regex(rule.signature), std::regex_constants::match_continuous))
      return &rule;
  }
  return nullptr;
}

// Text has no control characters, is mostly ASCII, and has a separator or is one number.
bool is_text(std::string_view content) {
  if (content.starts_with("\xEF\xBB\xBF")) content.remove_prefix(3);
  const auto is_control = [](unsigned char byte) {
    return std::iscntrl(byte) && byte != '\t' && byte != '\n' && byte != '\r';
  };
  const auto is_non_ascii = [](unsigned char byte) { return byte >= 0x80; };
  if (content.empty() || std::ranges::any_of(content, is_control)) return false;
  if (std::ranges::count_if(content, is_non_ascii) * 10 > content.size()) return false;
  return content.find_first_of(",; \t\n[{") != std::string_view::npos ||
         content.find_first_not_of("0123456789.+-e") == std::string_view::npos;
}

}  // namespace

FileFormat detect_file_format(const std::filesystem::path& path, const Blob& content) {
  constexpr FileFormat kRaw{Raw, "raw"};
  const std::string extension = get_lowercase_extension(path);
  if (is_npy(content.bytes)) return {Npy, ".npy"};
  if (extension == ".raw" || extension == ".bin") return kRaw;
  if (const FormatRule* rule = find_rule_by_signature(content.text())) return rule->format;
  for (const FormatRule& rule : kRules) {
    if (rule.extensions.find(" " + extension + " ") != std::string_view::npos) return rule.format;
  }
  if (is_tensor_proto(content.bytes)) return {TensorProto, "TensorProto"};
  return is_text(content.text()) ? FileFormat{Unsupported, "text, CSV or JSON"} : kRaw;
}

}  // namespace ingot::cli
