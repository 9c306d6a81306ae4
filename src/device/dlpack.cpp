#include "device/dlpack.h"

#include <algorithm>

#include "graph/error.h"

namespace ingot {
namespace {

struct TypeCode {
  DType dtype;
  uint8_t code;
};

// Codes from 6 on are DLPack 1.1's, whatever the version of its header here.
constexpr TypeCode kTypeCodes[] = {
    {DType::I8, kDLInt},     {DType::I16, kDLInt},   {DType::I32, kDLInt},    {DType::I64, kDLInt},
    {DType::U8, kDLUInt},    {DType::U16, kDLUInt},  {DType::U32, kDLUInt},   {DType::U64, kDLUInt},
    {DType::F16, kDLFloat},  {DType::F32, kDLFloat}, {DType::F64, kDLFloat},  {DType::BF16, kDLBfloat},
    {DType::Bool, 6},        {DType::F8E4M3FN, 10},  {DType::F8E4M3FNUZ, 11}, {DType::F8E5M2, 12},
    {DType::F8E5M2FNUZ, 13}, {DType::F8E8M0, 14},
};

}  // namespace

DType dtype_of(DLDataType type) {
  for (const auto& [dtype, code] : kTypeCodes) {
    if (type.code == code && type.bits == size_of(dtype) * 8 && type.lanes == 1) return dtype;
  }
  fail("the DLPack type of code {}, {} bits and {} lanes is not supported", type.code, type.bits, type.lanes);
}

DLDataType dlpack_type_of(DType type) {
  const TypeCode* found = std::ranges::find(kTypeCodes, type, &TypeCode::dtype);
  if (found == std::end(kTypeCodes)) fail("{} cannot pass through DLPack; use a buffer", name_of(type));
  return {found->code, static_cast<uint8_t>(size_of(type) * 8), 1};
}

Tensor from_dlpack(const DLTensor& tensor, const std::shared_ptr<const void>& owner) {
  if (tensor.device.device_type != kDLCPU) fail("a DLPack tensor must lie on the CPU");
  if (tensor.ndim < 0 || (tensor.ndim > 0 && !tensor.shape)) fail("a DLPack tensor has no shape");
  Ints sizes(tensor.shape, tensor.shape + tensor.ndim);
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; })) fail("a DLPack tensor has a negative size");
  if (count_of(sizes) != 0) {
    if (!tensor.data) fail("a DLPack tensor has no data");
    const Ints dense = tensor.strides ? row_major_strides(sizes) : Ints{};
    for (size_t axis = 0; axis < dense.size(); ++axis) {
      if (sizes[axis] != 1 && tensor.strides[axis] != dense[axis]) fail("a DLPack tensor must be dense and row-major");
    }
  }
  return {dtype_of(tensor.dtype), std::move(sizes), {owner, static_cast<std::byte*>(tensor.data) + tensor.byte_offset}};
}

ManagedTensor to_dlpack(Tensor tensor) {
  struct Holder {
    Tensor tensor;
    DLManagedTensor managed;
  };
  const DLDataType type = dlpack_type_of(tensor.dtype());
  auto* holder = new Holder{std::move(tensor), {}};
  holder->managed = {.dl_tensor = {.data = holder->tensor.bytes().data(),
                                   .device = {kDLCPU, 0},
                                   .ndim = holder->tensor.rank(),
                                   .dtype = type,
                                   .shape = const_cast<int64_t*>(holder->tensor.sizes().data())},
                     .manager_ctx = holder,
                     .deleter = [](DLManagedTensor* self) { delete static_cast<Holder*>(self->manager_ctx); }};
  return ManagedTensor(&holder->managed);
}

}  // namespace ingot
