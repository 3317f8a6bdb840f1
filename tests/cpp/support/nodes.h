// Graphs of one node, on the device that is being tested.
#pragma once

#include "graph/builder.h"
#include "support/array.h"

namespace tests {

using tilework::Attribute;
using tilework::graph::Argument;

using Inputs = std::vector<std::pair<std::string, Array>>;  // a variadic input's name recurs

std::vector<Array> outputs_of(std::string_view op, const Inputs& inputs,
                              std::vector<Argument> arguments = {}, const Inputs& constants = {});
std::vector<Values> run_node(std::string_view op, const Inputs& inputs,
                             const std::vector<Argument>& arguments = {});

Values tabulate(size_t count, const std::function<double(size_t)>& value_at);

}  // namespace tests
