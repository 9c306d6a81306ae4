#include "tvm/graph_json.h"

#include <algorithm>
#include <numeric>

#include "graph/error.h"
#include "tvm/json.h"

namespace ingot::tvm {
namespace {

std::vector<GraphEntry> entries_of(const Json& attributes) {
  const auto column = [&](const char* name) { return attributes[name].item(1); };
  std::vector<GraphEntry> entries;
  for (const Json& shape : column("shape").items()) {
    const size_t index = entries.size();
    GraphEntry& entry =
        entries.emplace_back(GraphEntry{.dtype = column("dltype").item(index).dtype(),
                                        .sizes = shape.sizes(),
                                        .storage = column("storage_id").item(index).integer(0, INT32_MAX)});
    if (attributes.has("device_index")) entry.device_type = column("device_index").item(index).integer(0, INT32_MAX);
    if (!attributes.has("storage_scope")) continue;
    const Json scope = column("storage_scope").item(index);
    if (!scope.text().empty() && scope.text() != "global") scope.refuse("is not \"global\", the only scope of a graph");
  }
  return entries;
}

class GraphReader {
 public:
  explicit GraphReader(const Json& root) : graph_{entries_of(root["attrs"])} {
    const std::vector<Json> nodes = root["nodes"].items();
    const Json rows = root["node_row_ptr"];
    first_entries_.push_back(rows.item(0).integer(0, 0));
    for (const Json& node : nodes) add(node, rows.item(first_entries_.size()));
    for (const Json& node : root["arg_nodes"].items()) {
      graph_.inputs.push_back(first_entries_[node.integer(0, std::ssize(nodes) - 1)]);
    }
    std::vector<size_t> listed = graph_.inputs;
    std::ranges::sort(listed);
    if (listed != given_) root["arg_nodes"].refuse("must list each node whose op is \"null\" once, and no other");
    for (const Json& head : root["heads"].items()) graph_.outputs.push_back(entry_at(head));
  }

  KernelGraph take() { return std::move(graph_); }

 private:
  // Among the nodes read so far.
  size_t entry_at(const Json& reference) const {
    const int64_t node = reference.item(0).integer(0, std::ssize(first_entries_) - 2);
    return first_entries_[node] + reference.item(1).integer(0, first_entries_[node + 1] - first_entries_[node] - 1);
  }

  void add(const Json& node, const Json& row_end) {
    const int64_t first = first_entries_.back();
    GraphNode read{.name = node["name"].text()};
    read.outputs.resize(row_end.integer(first + 1, std::ssize(graph_.entries)) - first);
    std::iota(read.outputs.begin(), read.outputs.end(), first);
    for (const size_t entry : read.outputs) graph_.entries[entry].name = read.name;
    for (const Json& input : node["inputs"].items()) read.inputs.push_back(entry_at(input));
    first_entries_.push_back(first + std::ssize(read.outputs));

    if (node["op"].text() == "null") {
      given_.insert(given_.end(), read.outputs.begin(), read.outputs.end());
      return;
    }
    if (node["op"].text() != "tvm_op") node["op"].refuse("is neither \"null\" nor \"tvm_op\"");
    const Json attributes = node[node.has("attr") ? "attr" : "attrs"];
    read.function = attributes["func_name"].text();
    read.flattens = attributes["flatten_data"].text() != "0";
    graph_.nodes.push_back(std::move(read));
  }

  KernelGraph graph_;
  std::vector<int64_t> first_entries_;  // Of each node, and one past the last.
  std::vector<size_t> given_;           // Entries that no node computes.
};

}  // namespace

KernelGraph parse_graph(std::string_view json) {
  try {
    return GraphReader(Json::parse(json)).take();
  } catch (const Error& error) {
    fail("cannot read the graph: {}", error.what());
  }
}

}  // namespace ingot::tvm
