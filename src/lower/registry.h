// The groups of operators. Each is a namespace, and defines operators() in its *_node.cpp.
#pragma once

#include <set>

#include "lower/operator.h"

// X(group, the groups that it is lowered to, besides those that every build has)
#define TILEWORK_GROUPS(X)                            \
  X(algebra, "")                                      \
  X(arrange, "")                                      \
  X(attention, "reduce normalization")                \
  X(batch_norm, "")                                   \
  X(blocks, "")                                       \
  X(boxes, "")                                        \
  X(cast, "")                                         \
  X(clip, "")                                         \
  X(columns, "algebra matmul")                        \
  X(control, "")                                      \
  X(conv, "conv2d")                                   \
  X(conv2d, "matmul")                                 \
  X(coordinates, "")                                  \
  X(cumulative, "")                                   \
  X(data_format_dim_map, "")                          \
  X(einsum, "matmul reduce")                          \
  X(elementwise, "")                                  \
  X(fourier, "")                                      \
  X(experts, "")                                      \
  X(gather, "")                                       \
  X(gqa, "")                                          \
  X(indexing, "")                                     \
  X(linear_attention, "")                             \
  X(matmul, "")                                       \
  X(nms, "")                                          \
  X(nms::ranked, "")                                  \
  X(nonzero, "")                                      \
  X(normalization, "reduce")                          \
  X(ones_like, "")                                    \
  X(order, "indexing")                                \
  X(pool, "reduce")                                   \
  X(quantised::arithmetic, "quantised::layers")       \
  X(quantised::conversions, "reduce")                 \
  X(quantised::layers, "conv quantised::conversions") \
  X(random, "")                                       \
  X(recurrent, "matmul")                              \
  X(reduce, "cumulative")                             \
  X(resample, "")                                     \
  X(rope, "")                                         \
  X(shape, "")                                        \
  X(unique, "")                                       \
  X(view, "")                                         \
  X(where, "")

#define TILEWORK_DECLARE_GROUP(group, needs) \
  namespace tilework::group {                \
  std::span<const Operator> operators();     \
  }
TILEWORK_GROUPS(TILEWORK_DECLARE_GROUP)
#undef TILEWORK_DECLARE_GROUP

namespace tilework {

// Empty for a dynamic operator, which is in none.
std::string_view group_of(const Operator& op);

// Adds the group and those that it needs, unless every build has them.
void add_group(std::set<std::string_view>& groups, std::string_view group);

}  // namespace tilework
