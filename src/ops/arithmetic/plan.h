// Elementwise arithmetic as a step of a graph.
#pragma once

#include "ops/arithmetic/function.h"
#include "ops/operator.h"

namespace tilework::arithmetic {

// Emits y = function(inputs), which broadcast to y's shape.
void emit(Lowering& out, Function function, const Operand& y,
          std::initializer_list<const Operand*> inputs, Line line = {});

}  // namespace tilework::arithmetic
