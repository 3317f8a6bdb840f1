// The case labels are the field numbers of onnx.proto. Other fields are skipped.
#include "onnx/proto.h"

#include <cstring>

#include "core/shapes.h"
#include "onnx/errors.h"
#include "onnx/wire.h"

namespace tilework::onnx {
namespace {

std::string_view domain_of(std::string_view name) { return name == "ai.onnx" ? "" : name; }

// The last occurrence of a field that holds a string or a message.
std::optional<std::string_view> find_field(std::string_view message, uint64_t number) {
  std::optional<std::string_view> found;
  for (Fields field(message); field.next();) {
    if (field.number() == number) found = field.bytes();
  }
  return found;
}

Entries::value_type parse_entry(std::string_view message) {
  return {find_field(message, 1).value_or(""), find_field(message, 2).value_or("")};
}

void parse_opset(std::string_view message, std::optional<int64_t>& opset) {
  if (!domain_of(find_field(message, 1).value_or("")).empty()) return;
  int64_t version = 0;
  for (Fields field(message); field.next();) {
    if (field.number() == 2) version = field.integer();
  }
  opset = std::max(opset.value_or(version), version);
}

// NOLINTBEGIN(misc-no-recursion): to kDeepestNesting
class Parser {
 public:
  ModelProto model(std::string_view message) {
    ModelProto model;
    bool has_graph = false, has_opsets = false;
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1:
          model.ir_version = field.integer();
          break;
        case 2:
          model.producer = field.bytes();
          break;
        case 4:
          model.domain = field.bytes();
          break;
        case 5:
          model.version = field.integer();
          break;
        case 6:
          model.description = field.bytes();
          break;
        case 7:
          has_graph = true;
          parse(field.bytes(), model.graph);
          break;
        case 8:
          has_opsets = true;
          parse_opset(field.bytes(), model.opset);
          break;
        case 14:
          add(model.metadata) = parse_entry(field.bytes());
          break;
        case 25:
          add_function(field.bytes(), model);
          break;
        default:
          break;
      }
    }
    // A file that ends between two fields still parses, but the opsets follow the graph.
    if (!has_graph || !has_opsets) throw Malformed();
    return model;
  }

 private:
  void count_item() {
    require_valid(++items_ <= kMostItems, "the model has more than ", kMostItems,
                  " names, attributes and tensors, which is the limit");
  }

  // Everything that is kept is counted, since two bytes of the file can ask for a struct.
  template <class List>
  typename List::value_type& add(List& list) {
    count_item();
    return list.emplace_back();
  }

  void parse(std::string_view message, TensorProto& tensor) {
    tensor.message = message;
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1:
          field.each_integer([&](int64_t size) { add(tensor.dims) = size; });
          break;
        case 2:
          tensor.type = field.integer();
          break;
        case 8:
          tensor.name = field.bytes();
          break;
        case 9:
          tensor.raw_data = field.bytes();
          break;
        case 13:
          add(tensor.external_data) = parse_entry(field.bytes());
          break;
        case 14:
          tensor.is_external = field.integer() == 1;
          break;
        default:
          break;
      }
    }
  }

  void parse_sparse(std::string_view message, TensorProto& tensor) {
    tensor.values = std::make_unique<TensorProto>();
    tensor.indices = std::make_unique<TensorProto>();
    for (Fields field(message); field.next();) {
      if (field.number() == 1) parse(field.bytes(), *tensor.values);
      if (field.number() == 2) parse(field.bytes(), *tensor.indices);
      if (field.number() == 3) field.each_integer([&](int64_t size) { add(tensor.dims) = size; });
    }
    tensor.name = tensor.indices->name = tensor.values->name;
    tensor.type = tensor.values->type;
  }

  void parse(std::string_view message, AttributeProto& attribute) {
    using enum AttributeProto::Type;
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1:
          attribute.name = field.bytes();
          break;
        case 2:
        case 7:
          for (std::string_view rest = field.floats(4); !rest.empty(); rest.remove_prefix(4)) {
            float number = 0;
            std::memcpy(&number, rest.data(), 4);
            add(attribute.floats) = number;
          }
          break;
        case 3:
        case 8:
          field.each_integer([&](int64_t value) { add(attribute.ints) = value; });
          break;
        case 4:
        case 9:
          add(attribute.strings) = field.bytes();
          break;
        case 5:
          attribute.tensor = std::make_unique<TensorProto>();
          parse(field.bytes(), *attribute.tensor);
          break;
        case 6:
        case 11:
          parse(field.bytes(), add(attribute.graphs));
          break;
        case 14:
          attribute.value_type = std::make_unique<TypeProto>();
          parse(field.bytes(), *attribute.value_type);
          break;
        case 20:
          attribute.type =
              static_cast<AttributeProto::Type>(std::clamp<int64_t>(field.integer(), 0, kOther));
          break;
        case 21:
          attribute.reference = field.bytes();
          break;
        case 22:
          attribute.tensor = std::make_unique<TensorProto>();
          parse_sparse(field.bytes(), *attribute.tensor);
          break;
        default:
          break;
      }
    }
    if (attribute.tensor && attribute.tensor->values) attribute.type = kTensor;
    // Some writers leave out a value that is zero or empty.
    if (attribute.type == kFloat) attribute.floats.resize(1);
    if (attribute.type == kInt) attribute.ints.resize(1);
    if (attribute.type == kString) attribute.strings.resize(1);
  }

  void add_node(std::string_view message, GraphProto& graph) {
    require_valid(++nodes_ <= kMostNodes, "the model has more than ", kMostNodes,
                  " nodes, which is the limit");
    NodeProto& node = graph.nodes.emplace_back();
    node.position = graph.nodes.size() - 1;
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1:
          add(node.inputs) = field.bytes();
          break;
        case 2:
          add(node.outputs) = field.bytes();
          break;
        case 3:
          node.name = field.bytes();
          break;
        case 4:
          node.op = field.bytes();
          break;
        case 5:
          parse(field.bytes(), add(node.attributes));
          break;
        case 7:
          node.domain = domain_of(field.bytes());
          break;
        case 8:
          node.overload = field.bytes();
          break;
        default:
          break;
      }
    }
    node.listed_outputs = node.outputs.size();
    for (Names* names : {&node.inputs, &node.outputs}) {
      while (!names->empty() && names->back().empty()) names->pop_back();
    }
  }

  void add_axis(std::string_view dimension, Shape& shape, Names& axis_names) {
    int64_t& size = add(shape) = kUnknown;
    std::string_view& name = axis_names.emplace_back();
    for (Fields field(dimension); field.next();) {
      if (field.number() == 1) size = std::max(field.integer(), kUnknown);
      if (field.number() == 2) name = field.bytes();
    }
  }

  void parse(std::string_view message, ValueInfoProto& value) {
    value.name = find_field(message, 1).value_or("");
    parse(find_field(message, 2).value_or(""), static_cast<TypeProto&>(value));
  }

  void parse(std::string_view message, TypeProto& value) {
    const auto unwrap = [&](uint64_t number) {
      const std::optional<std::string_view> wrapper = find_field(message, number);
      if (wrapper) message = find_field(*wrapper, 1).value_or("");
      return wrapper.has_value();
    };
    const bool is_optional = unwrap(9), is_sequence = unwrap(4);
    const auto tensor_type = find_field(message, 1);
    if (tensor_type)
      value.kind = static_cast<graph::Kind>((is_optional ? 2 : 0) + (is_sequence ? 1 : 0));
    for (Fields field(tensor_type.value_or("")); field.next();) {
      if (field.number() == 1) value.type = field.integer();
      if (field.number() != 2) continue;
      Shape& shape = value.shape.emplace();
      value.axis_names.clear();
      for (Fields axis(field.bytes()); axis.next();) {
        if (axis.number() == 1) add_axis(axis.bytes(), shape, value.axis_names);
      }
    }
  }

  void parse(std::string_view message, GraphProto& graph) {
    require_valid(depth_++ <= kDeepestNesting, "subgraphs are nested more than ", kDeepestNesting,
                  " deep, which is the limit");
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1:
          add_node(field.bytes(), graph);
          break;
        case 2:
          graph.name = field.bytes();
          break;
        case 5:
          parse(field.bytes(), add(graph.initializers));
          break;
        case 10:
          graph.description = field.bytes();
          break;
        case 11:
          parse(field.bytes(), add(graph.inputs));
          break;
        case 12:
          parse(field.bytes(), add(graph.outputs));
          break;
        case 15:
          parse_sparse(field.bytes(), add(graph.initializers));
          break;
        default:
          break;
      }
    }
    --depth_;
  }

  void add_function(std::string_view message, ModelProto& model) {
    count_item();
    FunctionProto function;
    std::string_view domain, overload;
    for (Fields field(message); field.next();) {
      switch (field.number()) {
        case 1:
          function.body.name = field.bytes();
          break;
        case 4:
          add(function.body.inputs).name = field.bytes();
          break;
        case 5:
          add(function.body.outputs).name = field.bytes();
          break;
        case 7:
          add_node(field.bytes(), function.body);
          break;
        case 9:
          parse_opset(field.bytes(), function.opset);
          break;
        case 10:
          domain = domain_of(field.bytes());
          break;
        case 11:
          parse(field.bytes(), add(function.defaults));
          break;
        case 13:
          overload = field.bytes();
          break;
        default:
          break;
      }
    }
    const std::string_view name = function.body.name;
    const bool is_new =
        model.functions.emplace(std::tuple(domain, name, overload), std::move(function)).second;
    require_valid(is_new, "the function ", Named{name}, " is defined twice");
  }

  int64_t items_ = 0, nodes_ = 0;
  int depth_ = 0;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

ModelProto parse_model(std::string_view bytes) { return Parser().model(bytes); }

}  // namespace tilework::onnx
