#include "cpu/simd/float_formats.h"
#include "cpu/simd/sweep.h"
#include "ops/cast/cpu/kernels.h"

namespace tilework::cast::TILEWORK_ISA {
namespace {

using namespace tilework::TILEWORK_ISA;

template <class To, class From>
void convert(const cpu::Span& span, const void* /*parameters*/) {
  sweep<kLanes, 1, To::kBytes, From::kBytes>(
      span, [](const Step& step) { To::write(step.data[0], From::read(step.data[1])); });
}

}  // namespace

cpu::MapKernel kernel(DataType to, DataType from) {
  return with_format(to, [=]<class To>(To) {
    return with_format(from, []<class From>(From) -> cpu::MapKernel { return convert<To, From>; });
  });
}

}  // namespace tilework::cast::TILEWORK_ISA
