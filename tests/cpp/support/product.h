// A product of small whole numbers, which every order of summation gets exactly.
#pragma once

#include "abi/boundary.h"
#include "core/matrix_product.h"
#include "support/array.h"

namespace tests {

struct ExactProduct {
  ExactProduct(Random& random, DT type, int64_t rows, int64_t columns, int64_t depth)
      : a(type, {rows, depth}),
        b(type, {depth, columns}, random.one_in(2) ? Shape() : Shape{1, depth}),
        y(type, {rows, columns}),
        expected(rows * columns) {
    const auto whole = [&] { return static_cast<double>(random.between(-3, 4)); };
    const Values left = a.fill(whole).values(), right = b.fill(whole).values();
    for (int64_t i = 0; i < rows * columns; ++i) {
      for (int64_t k = 0; k < depth; ++k)
        expected[i] += left[i / columns * depth + k] * right[k * columns + i % columns];
      expected[i] = round_to(type, expected[i]);
    }
    const auto strides_of = [&](const Array& array) {
      return tilework::MatrixStrides{array.strides()[0] * type.size,
                                     array.strides()[1] * type.size};
    };
    shape = {.type = tilework::abi::read_type("a", type),
             .rows = rows,
             .columns = columns,
             .depth = depth,
             .a = strides_of(a),
             .b = strides_of(b),
             .y = strides_of(y)};
  }

  Array a, b, y;
  Values expected;
  tilework::MatrixProduct shape{};
};

}  // namespace tests
