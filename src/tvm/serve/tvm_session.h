// The requests of one stock TVM client.
#pragma once

#include "tvm/serve/codec.h"
#include "tvm/serve/globals.h"

namespace ingot::tvm {

class TvmSession {
 public:
  explicit TvmSession(Workplace place) : place_(std::move(place)), codec_(handles_) {}

  // Both packets start with their code. A bad request gets an Exception; a Shutdown gets nothing.
  std::optional<std::vector<std::byte>> answer(Bytes request);
  std::vector<std::byte> refusal(std::string_view why);

 private:
  void answer(int32_t code, ByteReader& request, ByteWriter& reply);
  Value serve_device_call(int32_t code, const Arguments& arguments);
  Handle allocate(size_t bytes, std::string_view scope, size_t alignment);

  Workplace place_;
  Handles handles_;
  Codec codec_;
};

}  // namespace ingot::tvm
