// tw.operators and tw.call.
#include "exchange.h"

namespace native {
namespace {

nb::list ports(const char* op, uint64_t count, decltype(infiniopGetOperatorInput)* get) {
  nb::list all;
  for (uint64_t i = 0; i < count; ++i) {
    infiniopPortInfo_t port;
    check(get(op, i, &port));
    nb::list types;
    for (const Type type : std::span(port.types, port.type_count))
      types.append(kTypes[index_of(type)].name);
    all.append(nb::make_tuple(port.name, types, (port.flags & INFINIOP_PORT_OPTIONAL) != 0,
                              (port.flags & INFINIOP_PORT_VARIADIC) != 0));
  }
  return all;
}

// Each is (name, inputs, outputs, attributes, on_cuda).
nb::list operators() {
  nb::list all;
  for (uint64_t index = 0; index < infiniopGetOperatorCount(); ++index) {
    infiniopOperatorInfo_t op;
    check(infiniopGetOperator(index, &op));
    nb::list attributes;
    for (uint64_t i = 0; i < op.attribute_count; ++i) {
      infiniopAttributeInfo_t attribute;
      check(infiniopGetOperatorAttribute(op.name, i, &attribute));
      attributes.append(nb::make_tuple(attribute.name, attribute.kind,
                                       attribute.default_value != nullptr
                                           ? nb::object(nb::str(attribute.default_value))
                                           : nb::none()));
    }
    all.append(nb::make_tuple(op.name, ports(op.name, op.input_count, infiniopGetOperatorInput),
                              ports(op.name, op.output_count, infiniopGetOperatorOutput),
                              attributes, op.on_cuda != 0));
  }
  return all;
}

// Each of `arrays` is (an input's name, the array). A list takes the type of the first, or f32.
nb::list call(nb::handle op, const nb::list& arrays, const nb::list& given, nb::handle checks,
              nb::handle out) {
  const char* const name = read_text(op, {"Call", "op"});
  const std::vector<infiniopArgument_t> arguments = read_arguments(given);
  Exchange exchange;
  std::optional<Type> first;
  for (const nb::handle each : arrays) {
    const Array array = read_array(each[1], {name, read_text(each[0], {"Call", "a keyword"})},
                                   first.value_or(INFINIOP_F32));
    first = first.value_or(array.type);
    exchange.add(array);
  }
  exchange.offer(out, name);
  exchange.move_to(exchange.like().device, name);
  infiniopHandle_t handle = handle_of(exchange.place().device);
  const auto run = [&] {
    return infiniopCallOperator(handle, name, exchange.feeds().data(), exchange.feeds().size(),
                                arguments.data(), arguments.size(), Exchange::allocate_output,
                                &exchange, exchange.place().stream);
  };
  return exchange.finish(unlocked(run), read_truth(checks));
}

}  // namespace

void bind_operators(nb::module_& module) {
  module.def("operators", operators);
  module.def("call", call, nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none());
}

}  // namespace native
