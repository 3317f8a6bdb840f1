#include "abi/arguments.h"

namespace tilework::abi {
namespace {

graph::Argument read_argument(const infiniopArgument_t& argument) {
  const std::string_view name = read_text(argument.name, "an argument's name");
  const std::string data = text("the data of ", quoted(name));
  const auto list = [&]<class List>(const List&) {
    const auto items = read_list<typename List::value_type>(argument.data, argument.count, data);
    return List(items.begin(), items.end());
  };
  switch (argument.kind) {
    case INFINIOP_ARGUMENT_VALUES:
      return {name, list(std::vector<graph::ValueId>())};
    case INFINIOP_ARGUMENT_INTEGER:
      return {name, Attribute(read_list<int64_t>(argument.data, 1, data)[0])};
    case INFINIOP_ARGUMENT_INTEGERS:
      return {name, Attribute(list(Shape()))};
    case INFINIOP_ARGUMENT_NUMBER:
      return {name, Attribute(read_list<double>(argument.data, 1, data)[0])};
    case INFINIOP_ARGUMENT_NUMBERS:
      return {name, Attribute(list(std::vector<double>()))};
    case INFINIOP_ARGUMENT_STRING:
      return {name,
              Attribute(std::string(read_text(static_cast<const char*>(argument.data), data)))};
    default:
      fail(Status::kBadParam, quoted(name), " has kind ", argument.kind,
           "; expected one of the INFINIOP_ARGUMENT constants");
  }
}

}  // namespace

std::vector<graph::Argument> read_arguments(const infiniopArgument_t* arguments, uint64_t count) {
  std::vector<graph::Argument> all;
  for (const auto& argument : read_list<infiniopArgument_t>(arguments, count, "arguments"))
    all.push_back(read_argument(argument));
  return all;
}

graph::Allocator read_allocator(infiniopAllocateOutput_t allocate, void* context) {
  non_null(allocate, "allocate");
  return [=](const std::string& name, const Tensor& tensor) {
    OwnedDescriptor descriptor(layout_of(tensor.type), tensor.shape, nullptr);
    return allocate(context, name.c_str(), &descriptor);
  };
}

}  // namespace tilework::abi
