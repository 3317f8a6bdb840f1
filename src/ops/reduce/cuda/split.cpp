#include "ops/reduce/cuda/split.h"

#include <bit>

namespace tilework::reduce {
namespace {

constexpr int kWarpBits = 5;

// The exponent of the next power of two.
int bits_for(int64_t count) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(count - 1)));
}

}  // namespace

Split::Split(const Problem& problem, int multiprocessors) {
  Loop kept = problem.kept, reduced = problem.reduced;
  const LoopAxis column = kept.take_innermost(), row = reduced.take_innermost();
  const auto distance = [](const LoopAxis& axis) {
    return axis.strides[kSrc] == 0 ? kSizeLimit + 1 : axis.strides[kSrc];
  };
  along_rows = distance(row) < distance(column);
  const int64_t pack = 16 / size_of(problem.dst.type);
  items = kept.elements() * ceil_div(column.size, along_rows ? 1 : pack);
  terms = reduced.elements() * ceil_div(row.size, along_rows ? pack : 1);

  // A short row gets just the threads that read it in one batch, so that few shuffles follow.
  const int useful_bits = std::min(bits_for(ceil_div(terms, kBatch)), kBlockBits);
  team_bits = along_rows ? std::min(useful_bits, kWarpBits) : 0;
  // Neighbours keep a cache line of each row to themselves, if there are that many.
  const int most_bits =
      along_rows ? useful_bits : std::min(useful_bits, kBlockBits - std::min(bits_for(items), 3));
  const int64_t wanted = int64_t{4096} * multiprocessors;  // threads, for two rounds
  while (team_bits < most_bits && items < wanted >> team_bits) ++team_bits;

  const int64_t round = int64_t{kBatch} << team_bits;
  chunks = std::clamp<int64_t>((wanted >> team_bits) / items, 1, ceil_div(terms, 4 * round));
  chunk_terms = round_up(ceil_div(terms, chunks), round);
  chunks = ceil_div(terms, chunk_terms);
  finish_bits = std::min(bits_for(ceil_div(chunks, kBatch)), kBlockBits);
}

}  // namespace tilework::reduce
