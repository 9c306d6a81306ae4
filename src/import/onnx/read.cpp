#include "import/onnx/read.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "graph/build.h"
#include "import/lower/movement.h"
#include "import/onnx/read_tensor.h"

namespace ingot::onnx {
namespace {

namespace proto = ::onnx;

std::string domain_of(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

std::string qualified(const std::string& domain, const std::string& name, const std::string& overload) {
  return (domain_of(domain).empty() ? name : domain + "." + name) + (overload.empty() ? "" : ":" + overload);
}

template <class Message>
Opsets opsets_of(const Message& message) {
  Opsets opsets;
  for (const auto& opset : message.opset_import()) opsets[domain_of(opset.domain())] = opset.version();
  return opsets;
}

ValueDef value_of(const proto::ValueInfoProto& info) {
  ValueDef value{.name = info.name()};
  // An optional tensor is taken to be present.
  const proto::TypeProto& type =
      info.type().has_optional_type() ? info.type().optional_type().elem_type() : info.type();
  if (!type.has_tensor_type()) {
    if (type.value_case() != proto::TypeProto::VALUE_NOT_SET) value.unsupported = "only dense tensors are supported";
    return value;
  }
  try {
    if (type.tensor_type().elem_type() != 0) value.dtype = dtype_numbered(type.tensor_type().elem_type());
  } catch (const Error& error) {
    value.unsupported = error.what();
  }
  if (!type.tensor_type().has_shape()) return value;
  value.sizes.emplace();
  for (const auto& dim : type.tensor_type().shape().dim()) {
    value.sizes->push_back(dim.has_dim_value() ? std::max<int64_t>(dim.dim_value(), -1) : -1);
    value.dim_names.push_back(dim.dim_param() == "?" ? "" : dim.dim_param());
  }
  return value;
}

// Takes the weights out of the messages that it reads.
class Reader {
 public:
  Reader(std::filesystem::path file, const ModelSource& source) : file_(std::move(file)), source_(source) {}

  ModelDef model(proto::ModelProto& message) {
    ModelDef model{.graph = graph(*message.mutable_graph()), .opsets = opsets_of(message)};
    // Before IR version 4, every initializer had to be listed as an input, and is a constant all the same.
    if (message.ir_version() < 4) model.graph.overridable_inputs.clear();
    for (proto::FunctionProto& next : *message.mutable_functions()) {
      model.functions[qualified(next.domain(), next.name(), next.overload())] = function(next);
    }
    model.external_files = external_files_;
    model.used_domains = used_domains_;
    return model;
  }

 private:
  LazyTensor tensor(proto::TensorProto& message) {
    std::optional<std::span<const std::byte>> content;
    if (const auto loaded = source_.external_data.find(get_external_location(message));
        loaded != source_.external_data.end()) {
      content = loaded->second;
    } else if (message.data_location() == proto::TensorProto::EXTERNAL) {
      const std::string file = external_file(message, file_).string();
      if (std::ranges::find(external_files_, file) == external_files_.end()) external_files_.push_back(file);
    }
    return [owner = std::make_shared<proto::TensorProto>(std::move(message)), file = file_, content] {
      return read_tensor(owner, file, content);
    };
  }

  LazyTensor sparse_tensor(proto::SparseTensorProto& message) {
    return [values = tensor(*message.mutable_values()), indices = tensor(*message.mutable_indices()),
            shape = to_shape(Ints(message.dims().begin(), message.dims().end()))] {
      const Value updates = constant(values());
      const Value places = constant(indices());
      const bool flat = places->rank() == 1;
      const Value zeros = full(updates->dtype, flat ? Shape{count_of(shape)} : shape, 0);
      const Value dense = lower::scatter_nd(zeros, flat ? unsqueeze(places, 1) : places, updates, Combine::Replace);
      return constant_of(reshape(dense, shape)).value();
    };
  }

  Attribute attribute(proto::AttributeProto& message) {
    if (!message.ref_attr_name().empty()) {
      referenced_attributes_.insert(message.ref_attr_name());
      return AttributeReference{message.ref_attr_name()};
    }
    switch (message.type()) {
      case proto::AttributeProto::INT:
        return message.i();
      case proto::AttributeProto::FLOAT:
        return double{message.f()};
      case proto::AttributeProto::STRING:
        return message.s();
      case proto::AttributeProto::INTS:
        return Ints(message.ints().begin(), message.ints().end());
      case proto::AttributeProto::FLOATS:
        return std::vector<double>(message.floats().begin(), message.floats().end());
      case proto::AttributeProto::STRINGS:
        return Names(message.strings().begin(), message.strings().end());
      case proto::AttributeProto::TENSOR:
        return tensor(*message.mutable_t());
      case proto::AttributeProto::SPARSE_TENSOR:
        return sparse_tensor(*message.mutable_sparse_tensor());
      case proto::AttributeProto::GRAPH:
        return std::make_shared<const GraphDef>(graph(*message.mutable_g()));
      default:
        return std::monostate();
    }
  }

  NodeDef node(proto::NodeProto& message) {
    NodeDef node{.name = message.name().empty() && message.output_size() > 0 ? message.output(0) : message.name(),
                 .domain = domain_of(message.domain()),
                 .op = qualified(message.domain(), message.op_type(), message.overload()),
                 .inputs = {message.input().begin(), message.input().end()},
                 .outputs = {message.output().begin(), message.output().end()}};
    used_domains_.insert(node.domain);
    for (proto::AttributeProto& next : *message.mutable_attribute()) {
      if (!node.attributes.emplace(next.name(), attribute(next)).second) {
        fail("node '{}' ({}): the attribute '{}' is given twice", node.name, node.op, next.name());
      }
    }
    return node;
  }

  GraphDef graph(proto::GraphProto& message) {
    GraphDef graph;
    for (proto::TensorProto& next : *message.mutable_initializer()) {
      LazyTensor& slot = graph.initializers[next.name()];
      slot = tensor(next);
    }
    for (proto::SparseTensorProto& next : *message.mutable_sparse_initializer()) {
      LazyTensor& slot = graph.initializers[next.values().name()];
      slot = sparse_tensor(next);
    }
    for (const proto::ValueInfoProto& next : message.input()) {
      (graph.initializers.contains(next.name()) ? graph.overridable_inputs : graph.inputs).push_back(value_of(next));
    }
    for (const proto::ValueInfoProto& next : message.output()) graph.outputs.push_back(value_of(next));
    for (proto::NodeProto& next : *message.mutable_node()) graph.nodes.push_back(node(next));
    put_in_order(graph);
    return graph;
  }

  FunctionDef function(proto::FunctionProto& message) {
    FunctionDef function{.opsets = opsets_of(message)};
    referenced_attributes_ = {message.attribute().begin(), message.attribute().end()};
    for (const std::string& name : message.input()) function.body.inputs.push_back({.name = name});
    for (const std::string& name : message.output()) function.body.outputs.push_back({.name = name});
    for (proto::NodeProto& next : *message.mutable_node()) function.body.nodes.push_back(node(next));
    for (proto::AttributeProto& next : *message.mutable_attribute_proto())
      function.defaults[next.name()] = attribute(next);
    function.attribute_names = referenced_attributes_;
    for (const auto& [name, value] : function.defaults) function.attribute_names.insert(name);
    put_in_order(function.body);
    return function;
  }

  std::filesystem::path file_;
  const ModelSource& source_;
  Names external_files_;
  std::set<std::string, std::less<>> used_domains_{""};
  std::set<std::string> referenced_attributes_;  // In the function that is being read.
};

}  // namespace

ModelDef read_model(const ModelSource& source) try {
  if (source.bytes.size() > std::numeric_limits<int>::max()) {
    fail("an ONNX file is limited to 2 GiB; save the model with external data");
  }
  // ONNX Runtime's own format is a FlatBuffer, whose file identifier follows the root offset.
  if (source.bytes.size() >= 8 && std::memcmp(&source.bytes[4], "ORTM", 4) == 0) {
    fail(
        "the file is in ONNX Runtime's .ort format, which is not supported; give the .onnx model that it was made "
        "from");
  }
  proto::ModelProto message;
  if (!message.ParseFromArray(source.bytes.data(), static_cast<int>(source.bytes.size())) || !message.has_graph()) {
    fail("not an ONNX or TFLite model, or one that is damaged or cut short");
  }
  if (message.opset_import().empty()) fail("the model names no operator set; it may be cut short");
  const std::filesystem::path name = std::filesystem::path(source.name).filename();
  return Reader(source.folder.empty() ? source.folder : source.folder / name, source).model(message);
} catch (const Error& error) {
  fail("{}: {}", source.name, error.what());
}

}  // namespace ingot::onnx
