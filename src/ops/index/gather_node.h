// The Gather that a session puts in the place of one whose table is also a product's weight.
#pragma once

#include "lower/operator.h"

namespace tilework::gather {

// It has Gather's name, ports and meaning, and runs on the CPU only.
extern const Operator kFromPackedTable;

// Whether a Gather along that axis takes whole rows of a float matrix, as that operator can.
bool takes_rows(DataType type, const Shape& data, int64_t axis);

}  // namespace tilework::gather
