// The second step of both suppression nodes. Its inputs are the first step's outputs: a list with
// room for every result, and the number of its rows that are filled.
#pragma once

#include "lower/operator.h"

namespace tilework::nms {

Inferred shape_of_filled_rows(const Arguments& in);
std::vector<Operand> filled_rows(const Arguments& in, const Shapes& shapes);

}  // namespace tilework::nms
