// Reduces over any axes in one pass, in a fixed order and without atomics. split.h has the scheme.
#pragma once

#include "cuda/launch.cuh"
#include "cuda/pack.cuh"
#include "cuda/walk.h"
#include "ops/reduce/cuda/split.h"

namespace tilework::reduce {

template <class Reducer>
struct Parameters {
  using Total = typename Reducer::Total;

  const std::byte* src;
  std::byte* dst;
  Total* partials;  // [item][result of its pack][chunk], or null if there is one chunk
  Reducer reducer;
  int team_bits, finish_bits;
  int results;  // of an item
  int64_t tasks, chunk_terms;
  cuda::Divisor<int64_t> chunks;
  cuda::Walk<2> kept;
  cuda::Walk<1> reduced;
};

template <class Total>
__device__ Total exchange(const Total& mine, int distance) {
  auto words = cuda::as<std::array<uint32_t, sizeof(Total) / 4>>(mine);
  TILEWORK_UNROLL_ALL
  for (uint32_t& word : words) word = __shfl_xor_sync(~0U, word, distance);
  return cuda::as<Total>(words);
}

// Combines over the threads whose numbers differ only in the bits from `low` up to `high`. The
// first of them gets the result. The whole block must call it.
template <class Reducer, class Total>
__device__ Total combine_team(Total total, int low, int high) {
  for (int distance = 1 << low; distance < (1 << high) && distance < cuda::kWarp; distance *= 2)
    total = Reducer::combine(total, exchange(total, distance));
  const int step = (1 << low) > cuda::kWarp ? 1 << low : cuda::kWarp;
  if (step >= (1 << high)) return total;
  auto* const totals = reinterpret_cast<Total*>(cuda::shared_memory());
  totals[threadIdx.x] = total;
  __syncthreads();
  if (threadIdx.x % (1 << high) < (1U << low)) {
    for (int other = step; other < (1 << high); other += step)
      total = Reducer::combine(total, totals[threadIdx.x + other]);
  }
  __syncthreads();
  return total;
}

// Pairwise, over value(First) to value(First + Count - 1).
template <class Reducer, int Count, int First = 0, class Value>
__device__ auto combine_all(const Value& value) {
  if constexpr (Count == 1) {
    return value(First);
  } else {
    return Reducer::combine(combine_all<Reducer, Count / 2, First>(value),
                            combine_all<Reducer, Count / 2, First + Count / 2>(value));
  }
}

// A block's task is one chunk of the terms of as many items as it has teams.
template <class Reducer, bool AlongRows>
__global__ void __launch_bounds__(kThreads)
    reduce_kernel(const __grid_constant__ Parameters<Reducer> p) {
  using T = typename Reducer::Element;
  using Total = typename Reducer::Total;
  constexpr int kCount = cuda::kPackCount<T>, kResults = AlongRows ? 1 : kCount;
  const int team = 1 << p.team_bits, teams = kThreads >> p.team_bits;
  const int low_bit = AlongRows ? 0 : kBlockBits - p.team_bits;
  const int thread = static_cast<int>(threadIdx.x), member = thread >> low_bit & (team - 1);
  const int64_t stride = AlongRows ? p.reduced.stride(kSrc) : p.kept.stride(kSrc);

  cuda::await_prior_kernels();
  for (int64_t task = blockIdx.x; task < p.tasks; task += gridDim.x) {
    const auto at = p.chunks.divide(task);
    const int64_t item =
        at.quotient * teams + (AlongRows ? thread >> p.team_bits : thread & (teams - 1));
    const bool live = item < p.kept.packs();
    const auto place = p.kept.locate(live ? item : 0);
    const int64_t begin = at.remainder * p.chunk_terms;
    const int64_t end = live ? std::min(begin + p.chunk_terms, p.reduced.packs()) : 0;

    Total totals[kResults];
    TILEWORK_UNROLL_ALL
    for (Total& total : totals) total = p.reducer.lift(p.reducer.neutral);
    for (int64_t term = begin + member; term < end; term += int64_t{kBatch} * team) {
      cuda::Pack<T> packs[kBatch];
      TILEWORK_UNROLL_ALL
      for (int i = 0; i < kBatch; ++i) {
        const int64_t next = term + int64_t{i} * team;
        const auto from = p.reduced.locate(next < end ? next : term);
        packs[i] =
            cuda::load_pack<T, kCount>(p.src + place.offsets[kSrc] + from.offsets[kSrc], stride,
                                       next >= end ? 0
                                       : AlongRows ? from.count
                                                   : place.count,
                                       p.reducer.neutral);
      }
      TILEWORK_UNROLL_ALL
      for (int result = 0; result < kResults; ++result) {
        const Total block = combine_all<Reducer, kBatch * kCount / kResults>(
            [&](int i) { return p.reducer.lift(packs[i % kBatch][result + i / kBatch]); });
        totals[result] = Reducer::combine(totals[result], block);
      }
    }

    TILEWORK_UNROLL_ALL
    for (Total& total : totals)
      total = combine_team<Reducer>(total, low_bit, low_bit + p.team_bits);
    if (!live || member != 0) continue;
    if (p.partials == nullptr) {
      cuda::store_pack(
          p.dst + place.offsets[kDst], p.kept.stride(kDst), place.count,
          cuda::Pack<T, kResults>::of([&](int i) { return p.reducer.finish(totals[i]); }));
      continue;
    }
    TILEWORK_UNROLL_ALL
    for (int i = 0; i < kResults; ++i)
      p.partials[(item * kResults + i) * p.chunks.value() + at.remainder] = totals[i];
  }
}

// A team for each result.
template <class Reducer>
__global__ void __launch_bounds__(kThreads)
    finish_kernel(const __grid_constant__ Parameters<Reducer> p) {
  const int team = 1 << p.finish_bits, member = static_cast<int>(threadIdx.x) & (team - 1);
  const int64_t result = (int64_t{blockIdx.x} * kThreads + threadIdx.x) >> p.finish_bits;
  const int64_t item = result / p.results, lane = result % p.results;
  const bool live = item < p.kept.packs();
  typename Reducer::Total total = p.reducer.lift(p.reducer.neutral);
  cuda::await_prior_kernels();
  for (int64_t chunk = member; live && chunk < p.chunks.value(); chunk += team)
    total = Reducer::combine(total, p.partials[result * p.chunks.value() + chunk]);
  total = combine_team<Reducer>(total, 0, p.finish_bits);
  if (!live || member != 0) return;
  const auto place = p.kept.locate(item);
  if (lane < place.count)
    cuda::store(p.dst + place.offsets[kDst] + lane * p.kept.stride(kDst), p.reducer.finish(total));
}

}  // namespace tilework::reduce
