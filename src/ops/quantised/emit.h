// Lowers a quantised layer to its Terms and its product. `in` is checked, and has the ports of
// Scaling::Input. Without x's scale, the result is the bare sums.
#pragma once

#include "ops/quantised/quantised_plan.h"

namespace tilework::quantised {

void emit_conv(const Arguments& in, Lowering& out);
void emit_matmul(const Arguments& in, Lowering& out);

}  // namespace tilework::quantised
