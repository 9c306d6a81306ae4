#include "cli/labels.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>

#include "codegen/files.h"
#include "graph/error.h"

namespace ingot::cli {
namespace {

constexpr size_t kMaxClassIndex = 1 << 20;
// ImageNet's classifiers have these classes, and many have a background class before them.
constexpr size_t kImageNetClassCount = 1000;

// A line ends with LF, CRLF or CR.
Labels split_lines(std::string_view text) {
  Labels lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    lines.emplace_back(line.substr(0, line.find_last_not_of(" \t\x1A") + 1));
    text.remove_prefix(line.size());
    if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

// Returns the lines by index, if every line is "INDEX LABEL" with a distinct index and one index is 0. Without a 0,
// the indices could count from 1.
std::optional<Labels> parse_indexed_lines(const Labels& lines) {
  std::map<size_t, std::string_view> labels;
  for (std::string_view line : lines) {
    line.remove_prefix(line.find_first_not_of(" \t"));
    size_t index = 0;
    const auto [end, error] = std::from_chars(line.data(), line.data() + line.size(), index);
    const bool has_separator = line.find_first_of(" \t:,;") == end - line.data();
    if (error != std::errc() || !has_separator || index > kMaxClassIndex || !labels.emplace(index, line).second) {
      return std::nullopt;
    }
  }
  if (!labels.contains(0)) return std::nullopt;
  Labels by_index(labels.rbegin()->first + 1);
  for (const auto& [index, label] : labels) by_index[index] = label;
  return by_index;
}

bool is_background(std::string_view label) {
  std::string letters;
  for (const unsigned char character : label) {
    if (std::isalpha(character)) letters += static_cast<char>(std::tolower(character));
  }
  return label == "???" || letters == "background" || letters == "dummy" || letters == "unlabeled";
}

// Returns `labels` with a background class removed or added, if that unambiguously gives `class_count` of them.
std::optional<Labels> apply_background_offset(Labels labels, size_t class_count) {
  const bool has_background = !labels.empty() && is_background(labels.front());
  if (has_background && labels.size() == class_count + 1) {
    labels.erase(labels.begin());
  } else if (!has_background && labels.size() == kImageNetClassCount && class_count == kImageNetClassCount + 1) {
    labels.insert(labels.begin(), "background");
  } else {
    return std::nullopt;
  }
  return labels;
}

}  // namespace

LabelFile::LabelFile(const std::string& path) {
  const Blob file = read_whole_file(path);
  std::string_view text = file.text();
  if (text.find('\0') != std::string::npos) fail("{} is not UTF-8 text; save it as UTF-8", path);
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const Labels lines = split_lines(text);
  if (lines.empty()) fail("{} has no labels", path);

  Labels non_blank_lines = lines;
  std::erase(non_blank_lines, "");
  // Leading numbers that do not match the class count are part of the labels, as in "0 degrees" and "90 degrees".
  if (std::optional<Labels> indexed = parse_indexed_lines(non_blank_lines))
    interpretations_.push_back(std::move(*indexed));
  interpretations_.push_back(lines);
  interpretations_.push_back(std::move(non_blank_lines));
}

std::optional<Labels> LabelFile::match_classes(size_t class_count, bool allows_background_offset) const {
  for (const Labels& labels : interpretations_) {
    if (labels.size() == class_count) return labels;
    if (!allows_background_offset) continue;
    if (std::optional<Labels> shifted = apply_background_offset(labels, class_count)) return shifted;
  }
  return std::nullopt;
}

}  // namespace ingot::cli
