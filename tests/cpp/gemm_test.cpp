// The CPU's matrix product, without any operator around it.
#include "cpu/gemm/packed_matrix.h"
#include "cpu/gemm/product.h"
#include "support/fixtures.h"
#include "support/product.h"

namespace tests {
namespace {

using namespace tilework::cpu::gemm;
using tilework::piece;

TEST(Gemm, EveryRegisterTileOfEveryKernelIsExact) {
  TILEWORK_CPU_ONLY();
  Random random(1);
  const tilework::cpu::Isa isa = Handle().machine().isa;
  const Kernel& for_bf16 = kernel_for(isa, tilework::DataType::kBF16, 2);
  for (const Kernel* kernel : {&f32_kernel(isa), &for_bf16, for_bf16.without_underflow}) {
    if (kernel == nullptr) continue;
    const int64_t step = kernel->depth_step, words = 11;
    for (int64_t rows = 1; rows <= kTileRows; ++rows) {
      for (int64_t width = kernel->lanes; width <= kernel->panel_width(); width += kernel->lanes) {
        const ExactProduct p(random, BF16, rows, width, words * step);
        const tilework::MatrixProduct& m = p.shape;
        const Array left(F32, {rows, words}), right(F32, {words, width}), sums(F32, {rows, width});
        const auto words_of = [](const Array& array) {
          return reinterpret_cast<Word*>(array.data());
        };
        kernel->pack({p.a.data(), m.type, m.a.row, m.a.column * step, m.a.column}, rows, words,
                     {words_of(left), words});
        kernel->pack({p.b.data(), m.type, m.b.row * step, m.b.column, m.b.row}, words, width,
                     {words_of(right), width});
        multiply_rows(*kernel, words_of(left), words, rows, words, {words_of(right), width, {}},
                      {.data = words_of(sums), .pitch = width});
        kernel->store(
            words_of(sums), width, rows, width,
            {.y = p.y.data(), .row_stride = m.y.row, .column_stride = m.y.column, .type = m.type});
        EXPECT_EQ(p.y.values(), p.expected) << kernel->name << " " << rows << "x" << width;
      }
    }
  }
}

TEST(Gemm, ACallerMayTakeTheBlocksInAnySizeAndOrder) {
  TILEWORK_CPU_ONLY();
  Random random(2);
  for (int i = 0; i < 40; ++i) {
    const Handle handle;
    handle.resize(random.pick({8, 512}), 1);
    const auto size = [&] { return random.between(1, random.pick({5, 150})); };
    ExactProduct p(random, random.pick({F32, F16, BF16}), size(), size(), size());
    p.shape.packed_b = random.one_in(3);
    const PackedMatrix layout(p.shape, handle.machine());
    const Buffer packed(layout.bytes());
    for (int64_t part = layout.parts(); part-- > 0;)
      layout.pack_part(p.b.data(), part, packed.data());

    const auto product = plan_product(p.shape, handle.machine());
    const Blocking& blocking = product->blocking();
    const int64_t height = blocking.row_unit * random.between(1, blocking.work.most_row_units);
    const int64_t width = blocking.column_unit * random.between(1, blocking.work.most_column_units);
    const Buffer scratch(product->scratch_bytes());
    const tilework::MatrixOperands data{
        .a = p.a.data(), .b = p.shape.packed_b ? packed.data() : p.b.data(), .y = p.y.data()};
    const int64_t before = allocations();
    for (int64_t row = tilework::ceil_div(p.shape.rows, height); row-- > 0;) {
      for (int64_t column = tilework::ceil_div(p.shape.columns, width); column-- > 0;)
        product->compute(data, piece(p.shape.rows, height, row),
                         piece(p.shape.columns, width, column), scratch.data());
    }
    EXPECT_EQ(allocations(), before);
    EXPECT_EQ(p.y.values(), p.expected) << product->name();
  }
}

}  // namespace
}  // namespace tests
