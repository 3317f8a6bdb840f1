#include "graph/graphviz.h"

#include "ops/activation.h"

namespace tilework::graph {
namespace {

// Within a label, a backslash starts a code and an ampersand an entity.
std::string escaped(std::string_view name) {
  std::string out;
  for (const char c : name) {
    if (c == '"' || c == '\\') out += '\\';
    if (c == '&') {
      out += "&amp;";
    } else if (const auto byte = static_cast<unsigned char>(c); byte < ' ' || byte == 127) {
      out += text("\\\\", byte / 64, byte / 8 % 8, byte % 8);
    } else {
      out += c;
    }
  }
  return out;
}

std::string fused_activation(const Node& node) {
  const Activation activation =
      node.op->has_attribute(kActivation.name) ? read_activation(node.attributes) : Activation{};
  if (activation.is_identity()) return "";
  return text(" + ", activation.is_clip() ? "Clip" : kActivationNames[activation.function]);
}

}  // namespace

std::string to_graphviz(const Graph& graph) {
  std::string out = "digraph {\n  node [shape=box];\n";
  std::vector<std::string> source(graph.values.size());
  const auto vertex = [&](const std::string& id, const std::string& label, bool terminal) {
    out += text("  ", id, " [label=\"", label, terminal ? "\", shape=ellipse];\n" : "\"];\n");
  };
  const auto edge = [&](ValueId value, const std::string& to, std::string_view port) {
    if (source[value].empty()) return;  // constants would only crowd the picture
    out += text("  ", source[value], " -> ", to, " [label=\"", port, port.empty() ? "" : ": ",
                graph.values[value], "\"];\n");
  };
  for (const Terminal& input : graph.inputs) {
    source[input.value] = text("input", input.value);
    vertex(source[input.value], escaped(input.name), true);
  }
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    const std::string id = text("node", i);
    vertex(id, text(node.op->name(), fused_activation(node), "\\n", escaped(node.name)), false);
    for (size_t port = 0; port < node.inputs.size(); ++port) {
      if (const auto& input = node.inputs[port]) edge(*input, id, node.port(port).name);
    }
    for (const ValueId output : node.outputs) source[output] = id;
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    vertex(text("output", i), escaped(graph.outputs[i].name), true);
    edge(graph.outputs[i].value, text("output", i), "");
  }
  return out + "}\n";
}

}  // namespace tilework::graph
