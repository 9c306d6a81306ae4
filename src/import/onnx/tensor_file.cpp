#include "import/onnx/tensor_file.h"

#include <limits>

#include "graph/error.h"
#include "graph/validate.h"
#include "import/onnx/read_tensor.h"

namespace ingot {
namespace {

using ::onnx::TensorProto;

// Returns null if `file` is not a TensorProto. A SequenceProto parses as one that has a segment.
std::shared_ptr<TensorProto> parse_message(std::span<const std::byte> file) {
  auto message = std::make_shared<TensorProto>();
  const bool is_valid = file.size() <= std::numeric_limits<int>::max() &&
                        message->ParseFromArray(file.data(), static_cast<int>(file.size())) &&
                        message->unknown_fields().empty() && !message->has_segment() &&
                        message->data_type() != TensorProto::UNDEFINED &&
                        TensorProto::DataType_IsValid(message->data_type());
  return is_valid ? message : nullptr;
}

}  // namespace

bool is_tensor_proto(std::span<const std::byte> file) { return parse_message(file) != nullptr; }

NamedTensor parse_tensor_proto(std::span<const std::byte> file) {
  const std::shared_ptr<TensorProto> message = parse_message(file);
  if (!message) fail("it is not an ONNX TensorProto of at most 2 GiB, or it is truncated");
  if (message->data_location() == TensorProto::EXTERNAL) fail("a TensorProto with external data is not supported");
  if (message->dims_size() > kMaxRank) fail("it has {} axes, and the limit is {}", message->dims_size(), kMaxRank);
  return {message->name(), onnx::read_tensor(message, {})};
}

}  // namespace ingot
