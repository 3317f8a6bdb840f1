// The families of operators. Each defines operators() in its node.cpp, or in a file for each part.
#pragma once

#include "ops/operator.h"

#define TILEWORK_FAMILIES(X) \
  X(arrange)                 \
  X(attention)               \
  X(batch_norm)              \
  X(boxes)                   \
  X(cast)                    \
  X(clip)                    \
  X(conv)                    \
  X(conv2d)                  \
  X(coordinates)             \
  X(data_format_dim_map)     \
  X(einsum)                  \
  X(elementwise)             \
  X(gather)                  \
  X(indexing)                \
  X(matmul)                  \
  X(nms)                     \
  X(nms::ranked)             \
  X(nonzero)                 \
  X(normalization)           \
  X(ones_like)               \
  X(order)                   \
  X(pool)                    \
  X(quantised::arithmetic)   \
  X(quantised::conversions)  \
  X(quantised::layers)       \
  X(recurrent)               \
  X(reduce)                  \
  X(resample)                \
  X(scan)                    \
  X(shape)                   \
  X(view)                    \
  X(where)

#define TILEWORK_DECLARE_FAMILY(family)  \
  namespace tilework::family {           \
  std::span<const Operator> operators(); \
  }
TILEWORK_FAMILIES(TILEWORK_DECLARE_FAMILY)
#undef TILEWORK_DECLARE_FAMILY
