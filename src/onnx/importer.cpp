#include "onnx/importer.h"

#include <unordered_map>

#include "onnx/node.h"
#include "onnx/problems.h"
#include "onnx/structure.h"
#include "onnx/tensors.h"
#include "onnx/wire.h"

namespace tilework::onnx {
namespace {

constexpr int64_t kFirstIrVersion = 3, kNewestIrVersion = 14;  // the first is the first with opsets
// Before it, every initializer had to be listed as an input.
constexpr int64_t kFirstIrVersionWithDefaults = 4;

// What a name stands for.
struct Binding {
  Input value;           // none for an input of a function that its caller omits
  bool is_lost = false;  // it depends on something unsupported
};
constexpr Binding kLost{.is_lost = true};

// Thrown to a converter whose subgraph has a lost output. The cause is in the list already.
struct Lost : std::exception {};

// The model's graph, a subgraph, or one call of a function.
struct Scope {
  const Scope* outer = nullptr;  // whose names a subgraph sees
  std::optional<int64_t> opset;
  const Attributes* arguments = nullptr;  // of the function that it is in
  std::string prefix;                     // of its nodes' names
  bool only_checked = false;              // its owner is lost
  std::unordered_map<std::string_view, Binding> names;

  const Binding* find(std::string_view name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->names.find(name); found != scope->names.end())
        return &found->second;
    }
    return nullptr;
  }

  Scope nested(const std::string& owner) const {
    return {.outer = this,
            .opset = opset,
            .arguments = arguments,
            .prefix = owner + "/",
            .only_checked = only_checked};
  }
};

[[noreturn]] void refuse_version(std::string_view kind, int64_t version, int64_t first,
                                 int64_t last) {
  throw Error(
      Status::kBadParam,
      text("Tilework does not support ", kind, " ", version, "; expected ", first, " to ", last),
      Fault::kUnsupported);
}

int64_t opset_of(const Scope& scope) {
  require_valid(scope.opset.has_value(),
                "the model uses ONNX's operators, but imports no opset of them");
  if (*scope.opset < 1 || *scope.opset > kNewestOpset)
    refuse_version("opset", *scope.opset, 1, kNewestOpset);
  return *scope.opset;
}

Attributes attributes_of(const NodeProto& node, const Scope& scope) {
  Attributes attributes;
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      attributes[attribute.name] = &attribute;
    } else if (scope.arguments != nullptr && scope.arguments->contains(attribute.reference)) {
      attributes[attribute.name] = scope.arguments->at(attribute.reference);
    }
  }
  return attributes;
}

Description describe(const ModelProto& model) {
  return {.producer = std::string(model.producer),
          .graph_name = std::string(model.graph.name),
          .domain = std::string(model.domain),
          .text = std::string(model.description),
          .graph_text = std::string(model.graph.description),
          .version = model.version,
          .metadata = {model.metadata.begin(), model.metadata.end()}};
}

Declaration declaration_of(const ValueInfoProto& value) {
  require_valid(value.name.find('\0') == std::string_view::npos, "the name ", Named{value.name},
                " has a null character");
  return {value.shape,
          {value.axis_names.begin(), value.axis_names.end()},
          find_narrow_type(value.type) != nullptr ? value.type : 0};
}

// Settles which inputs are constants, and gives those of them that could have been fed.
std::vector<std::string> apply_defaults(ModelProto& model, const std::set<std::string_view>& fed) {
  GraphProto& graph = model.graph;
  const bool has_defaults = model.ir_version >= kFirstIrVersionWithDefaults;
  std::set<std::string_view> stored, unknown = fed;
  for (const TensorProto& tensor : graph.initializers) stored.insert(tensor.name);
  std::vector<std::string> defaulted;
  for (ValueInfoProto& input : graph.inputs) {
    if (!stored.contains(input.name)) continue;
    input.is_constant = !has_defaults || unknown.erase(input.name) == 0;
    if (input.is_constant && has_defaults) defaulted.emplace_back(input.name);
  }
  if (!unknown.empty())
    fail(Status::kBadParam, "the model has no input ", Named{*unknown.begin()}, " with a default");
  std::erase_if(graph.initializers,
                [&](const TensorProto& tensor) { return fed.contains(tensor.name); });
  return defaulted;
}

// NOLINTBEGIN(misc-no-recursion): check_size has bounded the depth
class Importer {
 public:
  Importer(const ModelProto& model, const Source& source, graph::Builder& builder)
      : model_(model), source_(source), graphs_(builder) {}

  Description import() && {
    const GraphProto& graph = model_.graph;
    Description description = describe(model_);
    Scope scope{.opset = model_.opset};
    for (const ValueInfoProto& input : graph.inputs) {
      if (input.is_constant || scope.names.contains(input.name)) continue;
      description.inputs.push_back(declaration_of(input));
      add_input(input, scope.names[input.name] = kLost);
    }
    const std::vector<Binding> results = add_graph(graph, scope);
    problems_.throw_if_any();
    description.operators = std::move(operators_);
    std::set<std::string_view> listed;
    for (size_t i = 0; i < results.size(); ++i) {
      description.listed_outputs.emplace_back(graph.outputs[i].name);
      if (!listed.insert(graph.outputs[i].name).second) continue;
      description.outputs.push_back(declaration_of(graph.outputs[i]));
      const Value result = results[i].value.value();
      description.outputs.back().narrow_type = result.narrow != nullptr ? result.narrow->number : 0;
      graphs_.innermost().add_output(graph.outputs[i].name, result.id);
    }
    return description;
  }

 private:
  class Within final : public Surroundings {
   public:
    Within(Importer& importer, const Scope& scope) : importer_(importer), scope_(scope) {}

    Value constant(const TensorProto& tensor) override { return importer_.constant(tensor); }

    Values inline_subgraph(const GraphProto& subgraph, const std::string& owner,
                           const Values& inputs) override {
      require_valid(subgraph.inputs.size() == inputs.size(), "node ", Named{owner},
                    ": a subgraph has ", subgraph.inputs.size(), " inputs; expected ",
                    inputs.size());
      inlined.insert(&subgraph);
      Scope inner = scope_.nested(owner);
      for (size_t i = 0; i < inputs.size(); ++i) inner.names[subgraph.inputs[i].name] = {inputs[i]};
      Values values;
      for (const Binding& result : importer_.add_graph(subgraph, inner)) {
        if (result.is_lost) throw Lost();
        require_valid(result.value.has_value(), "node ", Named{owner},
                      ": a subgraph gives an input that is omitted");
        values.push_back(*result.value);
      }
      return values;
    }

    std::set<const GraphProto*> inlined;

   private:
    Importer& importer_;
    const Scope& scope_;
  };

  // Each is read once, however often its function is called. A session unpacks a type of fewer than
  // 8 bits only if no product or lookup can take its bytes as they are.
  Value constant(const TensorProto& tensor) {
    const NarrowType* const narrow = tensor.values ? nullptr : find_narrow_type(tensor.type);
    if (!constants_.contains(&tensor))
      constants_[&tensor] = (narrow != nullptr ? read_narrow : read_tensor)(tensor, source_);
    graph::Builder& builder = graphs_.innermost();
    Value value = graphs_.wrap(builder.add_constant(constants_[&tensor]));
    value.narrow = narrow;
    if (narrow == nullptr || narrow->bits == 8) return value;
    const std::array<graph::Argument, 4> arguments{
        {{"x", std::vector{value.id}},
         {"shape", Attribute(tensor.dims)},
         {"bits", Attribute(narrow->bits)},
         {"signed", Attribute(narrow->holder() == DataType::kI8 ? 1 : 0)}}};
    value.id = builder.add_node(find_operator("UnpackBits"), "", arguments).outputs[0];
    return value;
  }

  void add_input(const ValueInfoProto& input, Binding& binding) {
    problems_.noting(text("input ", Named{input.name}), [&] {
      if (!input.kind)
        throw Unsupported("an input that is no tensor, nor a sequence or an optional of them");
      const NarrowType* const narrow =
          input.kind == graph::Kind::kTensor ? find_narrow_type(input.type) : nullptr;
      const DataType type = narrow != nullptr ? narrow->holder() : data_type_of(input.type);
      binding = {Value{graphs_.innermost().add_input(input.name, type, input.shape, *input.kind), 0,
                       narrow}};
    });
  }

  // Inputs that `scope` does not bind are lost. Gives the outputs.
  std::vector<Binding> add_graph(const GraphProto& graph, Scope& scope) {
    const std::vector<size_t> order =
        order_nodes(graph, [&](std::string_view name) { return scope.find(name) != nullptr; });
    for (const ValueInfoProto& input : graph.inputs) scope.names.emplace(input.name, kLost);
    for (const TensorProto& tensor : graph.initializers) {
      Binding& binding = scope.names[tensor.name] = kLost;
      problems_.noting(text("tensor ", Named{tensor.name}), [&] { binding = {constant(tensor)}; });
    }
    for (const size_t index : order) {
      const NodeProto& node = graph.nodes[index];
      std::vector<Binding> results =
          add_node(node, scope.prefix + name_of_node(graph, index), scope);
      results.resize(node.outputs.size(), kLost);
      for (size_t i = 0; i < results.size(); ++i) {
        if (!node.outputs[i].empty()) scope.names[node.outputs[i]] = results[i];
      }
    }
    std::vector<Binding> outputs;
    for (const ValueInfoProto& output : graph.outputs) {
      const Binding* binding = scope.find(output.name);
      require_valid(binding != nullptr, "nothing in the model makes the output ",
                    Named{output.name});
      outputs.push_back(*binding);
    }
    return outputs;
  }

  // Gives the outputs, or none if they are lost.
  std::vector<Binding> add_node(const NodeProto& proto, const std::string& name,
                                const Scope& scope) {
    const std::string place = text("node ", Named{name});
    std::vector<Binding> inputs, results;
    for (const std::string_view input : proto.inputs)
      inputs.push_back(input.empty() ? Binding() : *scope.find(input));
    Within within(*this, scope);
    const Converter* converter = find_converter(proto.domain, proto.op);
    if (converter != nullptr) {
      operators_.insert(converter->op);
      const int64_t opset = proto.domain.empty() ? opset_of(scope) : 1;
      Node node(*converter, proto, name, attributes_of(proto, scope), opset, graphs_, within);
      const std::vector<std::string> problems = node.check();
      for (const std::string& problem : problems) problems_.note(problem, place);
      if (problems.empty() && !scope.only_checked)
        problems_.noting(place, [&] { results = convert(node, inputs); });
    } else if (const FunctionProto* function = model_.function_of(proto)) {
      problems_.noting(place, [&] { results = call(*function, proto, name, inputs, scope); });
    } else {
      problems_.note(text("the operator ",
                          Named{text(proto.domain, proto.domain.empty() ? "" : ".", proto.op)}),
                     place);
    }
    for (const AttributeProto& attribute : proto.attributes) {
      for (const GraphProto& subgraph : attribute.graphs) {
        if (within.inlined.contains(&subgraph)) continue;
        Scope inner = scope.nested(name);
        inner.only_checked = true;
        add_graph(subgraph, inner);
      }
    }
    return results;
  }

  static std::vector<Binding> convert(Node& node, const std::vector<Binding>& bindings) {
    std::vector<Input> inputs;
    for (const Binding& binding : bindings) {
      if (binding.is_lost) return {};
      inputs.push_back(binding.value);
    }
    std::vector<Binding> results;
    try {
      for (const Value value : node.convert(std::move(inputs))) results.push_back({value});
    } catch (const Lost&) {
      return {};
    }
    return results;
  }

  std::vector<Binding> call(const FunctionProto& function, const NodeProto& node,
                            const std::string& name, std::vector<Binding> inputs,
                            const Scope& caller) {
    const GraphProto& body = function.body;
    require_valid(inputs.size() <= body.inputs.size() && node.outputs.size() <= body.outputs.size(),
                  "node ", Named{name}, " has ", inputs.size(), " inputs and ", node.outputs.size(),
                  " outputs; expected at most ", body.inputs.size(), " and ", body.outputs.size());
    Attributes arguments = attributes_of(node, caller);
    for (const AttributeProto& attribute : function.defaults)
      arguments.emplace(attribute.name, &attribute);
    for (const auto& [key, attribute] : arguments) {
      if (!attribute->graphs.empty()) throw Unsupported("a graph as the attribute of a function");
    }
    Scope scope{.opset = function.opset ? function.opset : caller.opset,
                .arguments = &arguments,
                .prefix = name + "/",
                .only_checked = caller.only_checked};
    inputs.resize(body.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) scope.names[body.inputs[i].name] = inputs[i];
    std::vector<Binding> results = add_graph(body, scope);
    for (size_t i = 0; i < node.outputs.size(); ++i)
      require_valid(results[i].value || results[i].is_lost || node.outputs[i].empty(), "node ",
                    Named{name}, " gives an input that is omitted");
    return results;
  }

  const ModelProto& model_;
  const Source& source_;
  Graphs graphs_;
  Problems problems_;
  std::set<std::string_view> operators_;
  std::unordered_map<const TensorProto*, graph::Value> constants_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

Description import_model(const Source& source, const std::set<std::string_view>& fed,
                         int64_t memory_limit, graph::Builder& builder) {
  try {
    ModelProto model = parse_model(source.bytes());
    if (model.ir_version < kFirstIrVersion || model.ir_version > kNewestIrVersion)
      refuse_version("IR version", model.ir_version, kFirstIrVersion, kNewestIrVersion);
    std::vector<std::string> defaulted = apply_defaults(model, fed);
    prune(model);
    check_size(model, memory_limit);
    Description description = Importer(model, source, builder).import();
    description.defaulted = std::move(defaulted);
    return description;
  } catch (const Malformed&) {
    fail(Status::kBadParam, source.subject(), " is truncated, or is not an ONNX model");
  }
}

}  // namespace tilework::onnx
