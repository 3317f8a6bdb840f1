// The operators' prototypes, through the C ABI.
#include "abi/arguments.h"
#include "tilework/operators.h"

using namespace tilework;
using abi::c_string, abi::item_at, abi::non_null;

namespace {

const Operator& named(const char* op) { return find_operator(abi::read_text(op, "op")); }

infiniopPortInfo_t info_of(const Port& port) {
  const auto flag = [](bool is_set, uint32_t bit) { return is_set ? bit : 0; };
  infiniopPortInfo_t info{.name = c_string(port.name),
                          .flags = flag(port.optional, INFINIOP_PORT_OPTIONAL) |
                                   flag(port.variadic, INFINIOP_PORT_VARIADIC) |
                                   flag(port.by_value, INFINIOP_PORT_BY_VALUE),
                          .same_type_as = port.same_type_as};
  for (int i = 0; i < kDataTypeCount; ++i) {
    const auto type = static_cast<DataType>(i);
    if (port.types.contains(type)) info.types[info.type_count++] = abi::layout_of(type);
  }
  return info;
}

}  // namespace

uint64_t infiniopGetOperatorCount() { return count_operators(); }

infiniopStatus_t infiniopGetOperator(uint64_t index, infiniopOperatorInfo_t* info) {
  return abi::guard("Operator", [&] {
    const Operator& op = *item_at(all_operators(), index);
    non_null(info, "info") = {.name = c_string(op.name()),
                              .input_count = op.prototype->inputs.size(),
                              .output_count = op.prototype->outputs.size(),
                              .attribute_count = op.attributes.size(),
                              .on_cuda = op.on_cuda ? 1 : 0};
  });
}

infiniopStatus_t infiniopGetOperatorInput(const char* op, uint64_t index,
                                          infiniopPortInfo_t* info) {
  return abi::guard("Operator", [&] {
    non_null(info, "info") = info_of(item_at(named(op).prototype->inputs, index));
  });
}

infiniopStatus_t infiniopGetOperatorOutput(const char* op, uint64_t index,
                                           infiniopPortInfo_t* info) {
  return abi::guard("Operator", [&] {
    non_null(info, "info") = info_of(item_at(named(op).prototype->outputs, index));
  });
}

infiniopStatus_t infiniopGetOperatorAttribute(const char* op, uint64_t index,
                                              infiniopAttributeInfo_t* info) {
  static_assert(INFINIOP_ARGUMENT_INTEGER + static_cast<int>(AttributeKind::kText) ==
                INFINIOP_ARGUMENT_STRING);
  return abi::guard("Operator", [&] {
    const AttributePort& port = item_at(named(op).attributes, index);
    non_null(info, "info") = {.name = c_string(port.name),
                              .kind = INFINIOP_ARGUMENT_INTEGER + static_cast<int>(port.kind),
                              .default_value = port.default_value};
  });
}
