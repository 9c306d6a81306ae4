#include "import/tflite/entry_point.h"

#include <fmt/ranges.h>

#include <set>

namespace ingot::tfl {
namespace {

using TensorAliases = flatbuffers::Vector<flatbuffers::Offset<TensorAlias>>;

// An unnamed tensor becomes "<role><index>". A repeated name gets the suffix "_<index>".
std::vector<NamedTensor> make_names_unique(std::vector<NamedTensor> tensors, std::string_view role) {
  std::set<std::string> reserved_names;
  for (const NamedTensor& tensor : tensors) reserved_names.insert(tensor.name);
  std::set<std::string> used_names{""};
  for (size_t index = 0; index < tensors.size(); ++index) {
    std::string& name = tensors[index].name;
    if (used_names.insert(name).second) continue;
    name = name.empty() ? fmt::format("{}{}", role, index) : fmt::format("{}_{}", name, index);
    while (!reserved_names.insert(name).second) name += '_';
  }
  return tensors;
}

std::vector<NamedTensor> name_by_signature(const TensorAliases* aliases, std::string_view role) {
  std::vector<NamedTensor> tensors;
  for (const TensorAlias* alias : list_of<const TensorAlias*>(aliases)) {
    tensors.push_back({static_cast<int>(alias->tensor_index()), flatbuffers::GetString(alias->name())});
  }
  return make_names_unique(std::move(tensors), role);
}

std::vector<NamedTensor> name_by_tensor(const Subgraph& subgraph, const flatbuffers::Vector<int32_t>* tensor_indices,
                                        const TensorAliases* aliases, std::string_view role) {
  std::vector<NamedTensor> tensors;
  for (const int tensor_index : list_of<int>(tensor_indices)) {
    tensors.push_back({tensor_index, tensor_name(entry_of(subgraph.tensors(), tensor_index, "tensor"))});
  }
  tensors = make_names_unique(std::move(tensors), role);
  for (const NamedTensor& aliased : name_by_signature(aliases, role)) {
    const auto tensor = std::ranges::find_if(tensors, [&](const NamedTensor& candidate) {
      return candidate.tensor_index == aliased.tensor_index && candidate.alias.empty();
    });
    const bool is_taken = std::ranges::count(tensors, aliased.name, &NamedTensor::name) > 0;
    if (tensor != tensors.end() && !is_taken) tensor->alias = aliased.name;
  }
  return tensors;
}

}  // namespace

std::vector<std::string> list_signature_names(const ModelFile& file) {
  std::vector<std::string> names;
  for (const SignatureInfo* signature : file.get_signatures())
    names.push_back(flatbuffers::GetString(signature->name()));
  return names;
}

EntryPoint select_entry_point(const ModelFile& file, const std::string& signature_name) {
  const std::vector<const SignatureInfo*> signatures = file.get_signatures();
  if (signature_name.empty()) {
    const Subgraph& subgraph = file.subgraph(0);
    const auto match = std::ranges::find(signatures, 0U, &SignatureInfo::subgraph);
    const SignatureInfo* signature = match == signatures.end() ? nullptr : *match;
    return {subgraph, name_by_tensor(subgraph, subgraph.inputs(), signature ? signature->inputs() : nullptr, "input"),
            name_by_tensor(subgraph, subgraph.outputs(), signature ? signature->outputs() : nullptr, "output")};
  }
  const std::vector<std::string> names = list_signature_names(file);
  if (names.empty()) fail("there is no signature named '{}'; the model has no signatures", signature_name);
  const auto match = std::ranges::find(names, signature_name);
  if (match == names.end()) {
    fail("there is no signature named '{}'; the signatures are '{}'", signature_name, fmt::join(names, "', '"));
  }
  const SignatureInfo& signature = *signatures[match - names.begin()];
  return {file.subgraph(signature.subgraph()), name_by_signature(signature.inputs(), "input"),
          name_by_signature(signature.outputs(), "output")};
}

}  // namespace ingot::tfl
