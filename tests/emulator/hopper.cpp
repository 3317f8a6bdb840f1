// Hopper's barriers, TMA and wgmma. Copies spoil their destination at once and land only when all
// else waits; products read shared memory only when they are waited for.
#include <utility>

#include "cuda/hopper/instructions.cuh"
#include "threads.h"

namespace emulator {
namespace {

constexpr uint32_t kFirstAddress = 1024;  // the system has the bytes before it
constexpr int kRow = 128;

std::byte* at_address(uint32_t address, int bytes) {
  std::byte* const pointer = shared_memory() + address - kFirstAddress;
  demand_shared(pointer, bytes);
  return pointer;
}

std::byte* swizzled_chunk(uint32_t address) {
  return at_address((address ^ (address >> 3 & 0x70)) & ~15U, 16) + address % 16;
}

struct Barrier {
  uint8_t parity, arrivals;
  int16_t pending;
  int32_t bytes;

  static Barrier& at(uint32_t address) {
    return *reinterpret_cast<Barrier*>(at_address(address, sizeof(Barrier)));
  }

  void update(int arrived, int landed) {
    pending = static_cast<int16_t>(pending - arrived);
    bytes -= landed;
    demand(pending >= 0, "a barrier's phase has no more arrivals than it expects");
    if (pending == 0 && bytes == 0) *this = {static_cast<uint8_t>(parity ^ 1), arrivals, arrivals};
  }
};

// row(i) gives the coordinates of row i's first element.
template <class Row>
void copy_rows(uint32_t to, const CUtensorMap& map, uint32_t barrier, const Row& row) {
  demand(to % 1024 == 0, "a swizzled box starts its pattern");
  std::vector<std::pair<std::byte*, std::array<std::byte, 16>>> chunks;
  for (int i = 0; i < map.rows; ++i) {
    std::array<int64_t, 4> at = row(i);
    demand(at[0] % 8 == 0, "a box starts at a multiple of 16 bytes");
    for (int byte = 0; byte < kRow; byte += 16, at[0] += 8) {
      auto& [place, bytes] = chunks.emplace_back();
      place = swizzled_chunk(to + i * kRow + byte);
      std::memset(place, 0xff, 16);
      bool inside = true;
      int64_t offset = 0;
      for (size_t axis = 0; axis < 4; ++axis) {
        inside &= at[axis] >= 0 && at[axis] < map.sizes[axis];
        offset += at[axis] * map.strides[axis];
      }
      if (inside)
        std::memcpy(bytes.data(), map.data + offset,
                    2 * std::min<int64_t>(map.sizes[0] - at[0], 8));
    }
  }
  defer([chunks = std::move(chunks), done = &Barrier::at(barrier)] {
    for (const auto& [place, bytes] : chunks) std::memcpy(place, bytes.data(), 16);
    done->update(0, static_cast<int>(16 * chunks.size()));
  });
}

bool describe(CUtensorMap& map, cuuint32_t rank, void* data, const cuuint64_t* sizes,
              const cuuint64_t* strides) {
  map = {static_cast<std::byte*>(data), {1, 1, 1, 1}, {2}};
  bool valid = reinterpret_cast<uintptr_t>(data) % 16 == 0;
  for (size_t i = 0; i < rank; ++i) {
    map.sizes[i] = static_cast<int64_t>(sizes[i]);
    valid &= sizes[i] > 0 && sizes[i] <= uint64_t{1} << 32;
    if (i == 0) continue;
    map.strides[i] = static_cast<int64_t>(strides[i - 1]);
    valid &= strides[i - 1] % 16 == 0 && strides[i - 1] >> 40 == 0 &&
             map.strides[i] >= map.strides[i - 1] * map.sizes[i - 1];
  }
  return valid;
}

using Depth = std::array<float, 16>;

// The 32 bytes of depth of a row of the matrix that a descriptor names.
Depth read_row(uint32_t matrix, uint32_t row, Operands type, bool transposed) {
  static const auto kHalves = [] {
    std::vector<float> all(1 << 16);
    for (size_t bits = 0; bits < all.size(); ++bits) all[bits] = widen_f16(bits);
    return all;
  }();
  const uint32_t start = (matrix & 0x3fff) << 4, panel = matrix >> 16 << 4;
  std::array<uint16_t, 16> units{};
  const uint32_t run = transposed ? 1 : 8;
  for (uint32_t k = 0; k < 16; k += run) {
    const uint32_t offset =
        transposed ? row / 64 * panel + row % 64 * 2 + k * kRow : row * kRow + 2 * k;
    const auto* from = reinterpret_cast<const uint16_t*>(swizzled_chunk(start + offset));
    for (uint32_t i = 0; i < run; ++i) units[k + i] = from[i];
  }
  Depth values{};
  for (size_t k = 0; k < 16; ++k) {
    const uint32_t upper = uint32_t{units[k]} << 16;
    if (type == Operands::kF16) values[k] = kHalves[units[k]];
    if (type == Operands::kBf16) values[k] = std::bit_cast<float>(upper);
    if (type == Operands::kTf32 && k % 2 == 1)
      values[k] = std::bit_cast<float>(upper | (units[k & ~1] & 0xe000));
  }
  return values;
}

}  // namespace

uint32_t shared_address(const void* pointer) {
  return kFirstAddress + (static_cast<const std::byte*>(pointer) - shared_memory());
}

void init_barrier(uint32_t barrier, int arrivals) {
  Barrier::at(barrier) = {0, static_cast<uint8_t>(arrivals), static_cast<int16_t>(arrivals), 0};
}

void arrive_expecting(uint32_t barrier, int bytes) { Barrier::at(barrier).update(1, -bytes); }

void hold_for_copies(uint32_t barrier) {
  Barrier::at(barrier).update(-1, 0);
  defer([held = std::exchange(copies(), {}), done = &Barrier::at(barrier)]() mutable {
    held.finish_all();
    done->update(1, 0);
  });
}

void await_phase(uint32_t barrier, int parity) { wait_while(Barrier::at(barrier).parity, parity); }

void load_box(uint32_t to, const CUtensorMap& map, uint32_t barrier, int i, int j, int k) {
  copy_rows(to, map, barrier, [=](int row) { return std::array<int64_t, 4>{i, j, k + row, 0}; });
}

void load_pixels(uint32_t to, const CUtensorMap& map, uint32_t barrier, int channel, int column,
                 int row, int sample, uint16_t right, uint16_t down) {
  const auto is_past = [&](int coordinate, size_t axis) {
    return coordinate >= map.sizes[axis + 1] + map.upper[axis];
  };
  demand(column >= map.lower[0] && row >= map.lower[1] && !is_past(column, 0) && !is_past(row, 1) &&
             right < 256 && down < 256,
         "a run of pixels starts in the bounding box, with offsets of 8 bits");
  copy_rows(to, map, barrier, [&](int) {
    const std::array<int64_t, 4> at{channel, column + right, row + down, sample};
    column += map.steps[0];
    if (!is_past(column, 0)) return at;
    column = map.lower[0];
    row += map.steps[1];
    if (!is_past(row, 1)) return at;
    row = map.lower[1];
    ++sample;
    return at;
  });
}

void store_matrices(std::byte* row, const uint32_t* from, bool transposed) {
  demand_shared(row);
  const auto* lanes = exchange(std::array{from[0], from[1], from[2], from[3]});
  for (size_t i = 0; i < 8; ++i) {
    const size_t down = transposed ? i : lane() % 8, across = transposed ? lane() % 8 : i;
    reinterpret_cast<uint16_t*>(row)[i] =
        lanes[down * 4 + across / 2][lane() / 8] >> across % 2 * 16;
  }
}

void multiply_tiles(float* sums, int count, uint32_t a, uint32_t b, bool keeps, Operands type,
                    bool transposed) {
  products().add([=] {
    const uint32_t top = threadIdx.x % 128 / kLanes * 16 + lane() / 4;
    const std::array rows{read_row(a, top, type, false), read_row(a, top + 8, type, false)};
    for (int i = 0; i < count / 2; ++i) {
      const Depth column = read_row(b, i / 2 * 8 + lane() % 4 * 2 + i % 2, type, transposed);
      for (int half = 0; half < 2; ++half) {
        float& sum = sums[i / 2 * 4 + half * 2 + i % 2];
        std::array<double, 4> parts{keeps ? sum : 0};
        for (size_t k = 0; k < 16; ++k) parts[k % 4] += double{rows[half][k]} * column[k];
        sum = round_toward_zero(parts[0] + parts[1] + parts[2] + parts[3]);
      }
    }
  });
}

void commit_products() { products().close(); }

void await_products(int pending) {
  products().finish_all_but(pending);
  __syncwarp();
}

}  // namespace emulator

// NOLINTBEGIN(readability-named-parameter): the enumerations have one value each.
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType, cuuint32_t rank, void* data,
                                const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* /*steps*/,
                                CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill) {
  const bool valid = emulator::describe(*map, rank, data, sizes, strides) && rank == 3 &&
                     box[0] == 64 && box[1] == 1 && box[2] <= 256;
  map->rows = static_cast<int>(box[2]);
  return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap* map, CUtensorMapDataType, cuuint32_t rank, void* data,
                                 const cuuint64_t* sizes, const cuuint64_t* strides,
                                 const int* lower, const int* upper, cuuint32_t channels,
                                 cuuint32_t pixels, const cuuint32_t* steps, CUtensorMapInterleave,
                                 CUtensorMapSwizzle, CUtensorMapL2promotion,
                                 CUtensorMapFloatOOBfill) {
  bool valid = emulator::describe(*map, rank, data, sizes, strides) && rank == 4 &&
               channels == 64 && pixels <= 1024;
  map->rows = static_cast<int>(pixels);
  for (size_t i = 0; i < 2; ++i) {
    map->lower[i] = lower[i];
    map->upper[i] = upper[i];
    map->steps[i] = static_cast<int>(steps[i + 1]);
    valid &= std::min(lower[i], upper[i]) >= -128 && std::max(lower[i], upper[i]) < 128 &&
             steps[i + 1] <= 8 && map->sizes[i + 1] + upper[i] > lower[i];
  }
  return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
// NOLINTEND(readability-named-parameter)
