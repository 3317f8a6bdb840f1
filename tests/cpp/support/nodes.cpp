#include "support/nodes.h"

#include <deque>

#include "abi/boundary.h"
#include "graph/session/session.h"
#include "support/fixtures.h"

namespace tests {

using namespace tilework::graph;

std::vector<Array> outputs_of(std::string_view op, const Inputs& inputs,
                              std::vector<Argument> arguments, const Inputs& constants) {
  Builder builder;
  std::vector<Feed> feeds;
  std::deque<std::string> names;
  std::map<std::string_view, std::vector<ValueId>> by_port;
  for (const auto& [port, array] : inputs) {
    const tilework::DataType type = tilework::abi::read_type(port, array.type());
    const std::string& name = names.emplace_back(std::to_string(names.size()));
    by_port[port].push_back(builder.add_input(name, type, array.shape()));
    feeds.push_back({name, type, array.shape(), array.strides(), array.data()});
  }
  for (const auto& [port, array] : constants) {
    const auto tensor = tilework::Tensor::make(port, tilework::abi::read_type(port, array.type()),
                                               array.shape(), array.strides());
    by_port[port].push_back(builder.add_constant(tensor, array.data()));
  }
  for (const auto& [port, ids] : by_port) arguments.push_back({port, ids});
  builder.add_only_node(tilework::find_operator(op), arguments);
  std::vector<Array> outputs;
  const auto allocate = [&](const std::string&, const tilework::Tensor& tensor) {
    return outputs.emplace_back(tilework::abi::layout_of(tensor.type), tensor.shape).data();
  };
  Session(builder.graph(), Handle().target(), 1 << 24).run(feeds, allocate, {});
  return outputs;
}

std::vector<Values> run_node(std::string_view op, const Inputs& inputs,
                             const std::vector<Argument>& arguments) {
  const std::vector<Array> outputs = outputs_of(op, inputs, arguments);
  std::vector<Values> values(outputs.size());
  std::ranges::transform(outputs, values.begin(), &Array::values);
  return values;
}

Values tabulate(size_t count, const std::function<double(size_t)>& value_at) {
  Values values(count);
  for (size_t i = 0; i < count; ++i) values[i] = value_at(i);
  return values;
}

}  // namespace tests
