// The groups of operators. Each is a namespace, and defines operators() in its *_node.cpp.
#pragma once

#include "lower/operator.h"

#define TILEWORK_GROUPS(X)  \
  X(algebra)                \
  X(arrange)                \
  X(attention)              \
  X(batch_norm)             \
  X(blocks)                 \
  X(boxes)                  \
  X(cast)                   \
  X(clip)                   \
  X(columns)                \
  X(control)                \
  X(conv)                   \
  X(conv2d)                 \
  X(coordinates)            \
  X(cumulative)             \
  X(data_format_dim_map)    \
  X(einsum)                 \
  X(elementwise)            \
  X(fourier)                \
  X(experts)                \
  X(gather)                 \
  X(gqa)                    \
  X(indexing)               \
  X(linear_attention)       \
  X(matmul)                 \
  X(nms)                    \
  X(nms::ranked)            \
  X(nonzero)                \
  X(normalization)          \
  X(ones_like)              \
  X(order)                  \
  X(pool)                   \
  X(quantised::arithmetic)  \
  X(quantised::conversions) \
  X(quantised::layers)      \
  X(random)                 \
  X(recurrent)              \
  X(reduce)                 \
  X(resample)               \
  X(rope)                   \
  X(shape)                  \
  X(unique)                 \
  X(view)                   \
  X(where)

#define TILEWORK_DECLARE_GROUP(group)    \
  namespace tilework::group {            \
  std::span<const Operator> operators(); \
  }
TILEWORK_GROUPS(TILEWORK_DECLARE_GROUP)
#undef TILEWORK_DECLARE_GROUP
