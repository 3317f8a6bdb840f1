// The families of operators. Each defines operators() in its node.cpp.
#pragma once

#include "ops/operator.h"

#define TILEWORK_FAMILIES(X) \
  X(batch_norm)              \
  X(bounding_box_encode)     \
  X(cast)                    \
  X(clip)                    \
  X(conv2d)                  \
  X(coordinates)             \
  X(data_format_dim_map)     \
  X(elementwise)             \
  X(gather)                  \
  X(matmul)                  \
  X(nonzero)                 \
  X(ones_like)               \
  X(pool)                    \
  X(reduce)                  \
  X(resize)                  \
  X(shape)                   \
  X(softmax)                 \
  X(view)                    \
  X(where)

#define TILEWORK_DECLARE_FAMILY(family)  \
  namespace tilework::family {           \
  std::span<const Operator> operators(); \
  }
TILEWORK_FAMILIES(TILEWORK_DECLARE_FAMILY)
#undef TILEWORK_DECLARE_FAMILY
