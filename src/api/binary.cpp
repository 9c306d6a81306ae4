#include "api/handles.h"
#include "codegen/compile.h"
#include "session/shapes.h"

using namespace ingot;
using namespace ingot::c_api;

ingot_binary* ingot_compile(const char* model_path, const char* target, const ingot_input_shape* shapes,
                            int shape_count) {
  return ingot_compile_signature(model_path, nullptr, target, shapes, shape_count);
}

ingot_binary* ingot_compile_signature(const char* model_path, const char* signature, const char* target,
                                      const ingot_input_shape* shapes, int shape_count) {
  return guarded([&] {
    CompileOptions options;
    if (signature) options.import.signature = signature;
    for (const ingot_input_shape& input : span_of(shapes, shape_count, "shapes")) {
      options.import.shapes[required(input.name, "name")] = parse_shape(required(input.shape, "shape"));
    }
    const Model model = Model::read(required(model_path, "model_path"));
    const std::string note = format_signature_note(model.source(), options.import.signature);
    if (!note.empty()) fmt::print(stderr, "ingot: note: {}\n", note);
    return new ingot_binary{Binary::open(compile(model, find_target(target ? target : "native"), options), model.name)};
  });
}

ingot_binary* ingot_binary_open(const char* path) {
  return guarded([&] { return new ingot_binary{Binary::open(required(path, "path"))}; });
}

ingot_binary* ingot_binary_from_bytes(const void* data, size_t bytes) {
  return guarded([&] {
    return new ingot_binary{Binary::from_bytes({static_cast<const std::byte*>(required(data, "data")), bytes})};
  });
}

int ingot_binary_save(const ingot_binary* binary, const char* path) {
  return guarded([&] { replace_file(required(path, "path"), {value_of(binary)->bytes()}); });
}

void ingot_binary_release(ingot_binary* binary) { delete binary; }
