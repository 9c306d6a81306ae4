#include "cli/exif.h"

#include <libexif/exif-data.h>

#include <memory>
#include <new>
#include <string>

namespace ingot::cli {
namespace {

constexpr std::string_view kExifHeader("Exif\0\0", 6);

size_t read_big_endian(std::string_view bytes) {
  size_t value = 0;
  for (const unsigned char byte : bytes) value = value << 8 | byte;
  return value;
}

// Returns the payload of the APP1 segment that holds EXIF data. Another APP1 segment, with XMP, may precede it.
std::string_view find_jpeg_exif(std::string_view file) {
  constexpr char kStartOfScan = '\xDA';
  for (size_t offset = 2; offset + 4 <= file.size() && file[offset] == '\xFF' && file[offset + 1] != kStartOfScan;) {
    if (file[offset + 1] == '\xFF') {  // A fill byte.
      ++offset;
      continue;
    }
    const size_t length = read_big_endian(file.substr(offset + 2, 2));
    const std::string_view payload = file.substr(offset + 4, length - 2);
    if (file[offset + 1] == '\xE1' && payload.starts_with(kExifHeader)) return payload;
    offset += 2 + length;
  }
  return {};
}

// Returns the data of the eXIf chunk. A chunk is a length, a type, the data and a CRC.
std::string_view find_png_exif(std::string_view file) {
  for (size_t offset = 8; offset + 12 <= file.size();) {
    const size_t length = read_big_endian(file.substr(offset, 4));
    if (file.substr(offset + 4, 4) == "eXIf") return file.substr(offset + 8, length);
    offset += 12 + length;
  }
  return {};
}

// Returns 0 if `block` has no orientation tag.
int parse_orientation_tag(std::string_view block) {
  const std::string prefixed = std::string(block.starts_with(kExifHeader) ? "" : kExifHeader).append(block);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(exif_data_new(), exif_data_unref);
  if (!data) throw std::bad_alloc();
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(prefixed.data()), prefixed.size());
  const ExifEntry* const entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (!entry) return 0;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  if (entry->format == EXIF_FORMAT_SHORT && entry->size >= 2) return exif_get_short(entry->data, order);
  if (entry->format == EXIF_FORMAT_LONG && entry->size >= 4) return exif_get_slong(entry->data, order);
  return 0;
}

}  // namespace

Orientation read_orientation(std::string_view file) {
  // By the tag's value, from 1 to 8.
  constexpr Orientation kOrientations[] = {{false, false, false}, {false, true, false}, {true, true, false},
                                           {true, false, false},  {false, false, true}, {true, false, true},
                                           {true, true, true},    {false, true, true}};
  const std::string_view block = file.starts_with("\xFF\xD8")  ? find_jpeg_exif(file)
                                 : file.starts_with("\x89PNG") ? find_png_exif(file)
                                                               : "";
  const int tag = block.empty() ? 0 : parse_orientation_tag(block);
  return tag >= 1 && tag <= 8 ? kOrientations[tag - 1] : Orientation{};
}

}  // namespace ingot::cli
