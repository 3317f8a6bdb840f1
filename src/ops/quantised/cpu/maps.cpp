// The steps that are bound by memory.
#include "cpu/map.h"
#include "ops/quantised/cpu/quantised_kernels.h"

namespace tilework::quantised {
namespace {

// Of the tensor whose scale and zero point are the inputs from `first` on.
Encoding read_encoding(DataType type, std::string_view name, const Call& call, size_t first) {
  return {type, read_scale(name, call.inputs[first]), read_byte(type, call.inputs[first + 1])};
}

// A Map whose kernel has parameters that are inputs of the call. `run` hands them over.
template <class Run>
class RuntimeMap final : public Plan {
 public:
  RuntimeMap(std::string_view name, cpu::Map map, Run run)
      : name_(name), map_(std::move(map)), run_(run) {}

  void run(const Call& call) const override { run_(map_, call); }
  bool is_light() const override { return true; }
  std::string describe() const override { return text(name_, ", ", map_.describe()); }

 private:
  std::string_view name_;
  cpu::Map map_;
  Run run_;
};

template <class Run>
std::unique_ptr<Plan> plan_map(std::string_view name, cpu::Map map, Run run) {
  return std::make_unique<RuntimeMap<Run>>(name, std::move(map), run);
}

class IntegerAverage final : public Plan {
 public:
  IntegerAverage(const Average& problem, const cpu::Machine& machine)
      : p_(problem),
        isa_(machine.isa),
        lines_(problem.y.shape[0] * problem.y.shape[2]),
        threads_(problem.x.elements() > cpu::kItemBytes / 4 ? machine.threads : 1) {}

  void run(const Call& call) const override {
    const Encoding x = read_encoding(p_.x.type, "x_scale", call, 1),
                   y = read_encoding(p_.y.type, "y_scale", call, 3);
    cpu::parallel_for(threads_, lines_, [&](int64_t line, int /*thread*/) {
      for (int64_t column = 0; column < p_.y.shape[3]; ++column) {
        TILEWORK_FOR_ISA(isa_, average)(
            window_at(call, line / p_.y.shape[2], line % p_.y.shape[2], column), x, y);
      }
    });
  }

  std::string describe() const override {
    return text("int8 average, ", cpu::name_of(isa_), ", ", cpu::describe_split(lines_, threads_));
  }

 private:
  AverageWindow window_at(const Call& call, int64_t sample, int64_t row, int64_t column) const {
    const pool::Axis &down = p_.rows, &across = p_.columns;
    const conv2d::Strides x = conv2d::Strides::of(p_.x), y = conv2d::Strides::of(p_.y);
    const Range rows = down.taps_within(row, 0, down.input),
                columns = across.taps_within(column, 0, across.input);
    const int64_t counted = down.counted(row, rows, p_.counts_padding) *
                            across.counted(column, columns, p_.counts_padding);
    return {.x = static_cast<const std::byte*>(call.inputs[0]) +
                 x.offset(sample, 0, down.position(row, rows.begin),
                          across.position(column, columns.begin)),
            .rows = rows.size(),
            .columns = columns.size(),
            .row_step = down.dilation * x.row,
            .column_step = across.dilation * x.column,
            .channels = p_.x.shape[1],
            .divisor = static_cast<float>(std::max<int64_t>(counted, 1)),
            .y = static_cast<std::byte*>(call.outputs[0]) + y.offset(sample, 0, row, column)};
  }

  Average p_;
  cpu::Isa isa_;
  int64_t lines_;
  int threads_;
};

}  // namespace

std::unique_ptr<Plan> plan_on_cpu(const Conversion& problem, const cpu::Machine& machine) {
  const MapKernels& kernels = TILEWORK_FOR_ISA(machine.isa, kMapKernels);
  const bool quantises = problem.x.type == DataType::kF32;
  return plan_map(quantises ? "quantise" : "dequantise",
                  cpu::Map({&problem.y, &problem.x}, 1, machine),
                  [type = (quantises ? problem.y : problem.x).type,
                   kernel = quantises ? kernels.quantise : kernels.dequantise](const cpu::Map& map,
                                                                               const Call& call) {
                    const Encoding encoding = read_encoding(type, "scale", call, 1);
                    map.run({call.outputs[0], call.inputs[0]}, kernel, &encoding);
                  });
}

std::unique_ptr<Plan> plan_on_cpu(const Translation& problem, const cpu::Machine& machine) {
  return plan_map("int8 table", cpu::Map({&problem.y, &problem.x}, 1, machine),
                  [kernel = TILEWORK_FOR_ISA(machine.isa, kMapKernels).translate](
                      const cpu::Map& map, const Call& call) {
                    map.run({call.outputs[0], call.inputs[0]}, kernel, call.inputs[1]);
                  });
}

std::unique_ptr<Plan> plan_on_cpu(const Arithmetic& problem, const cpu::Machine& machine) {
  const MapKernels& kernels = TILEWORK_FOR_ISA(machine.isa, kMapKernels);
  return plan_map(
      "int8 elementwise", cpu::Map({&problem.y, &problem.a, &problem.b}, 1, machine),
      [types = std::array{problem.y.type, problem.a.type, problem.b.type}, bounds = problem.bounds,
       kernel = problem.multiplies ? kernels.multiply : kernels.add](const cpu::Map& map,
                                                                     const Call& call) {
        const Encoding y = read_encoding(types[0], "y_scale", call, 6);
        const ArithmeticParameters parameters{y, read_encoding(types[1], "a_scale", call, 1),
                                              read_encoding(types[2], "b_scale", call, 4),
                                              bounds_over(bounds, y.scale)};
        map.run({call.outputs[0], call.inputs[0], call.inputs[3]}, kernel, &parameters);
      });
}

std::unique_ptr<Plan> plan_on_cpu(const Average& problem, const cpu::Machine& machine) {
  return std::make_unique<IntegerAverage>(problem, machine);
}

}  // namespace tilework::quantised
