// Transforms up to 8 signals side by side, as [part][point][signal]. A length with no prime factor
// above 5 takes Stockham's passes. Any other is Bluestein's: a convolution with a chirp, by two
// such transforms of at least twice the length. An inverse swaps the two parts, before and after.
//
// It computes in f64 and rounds once, so that a faint frequency is not lost in a loud one's errors.
#include "ops/signal/fourier_plan.h"

#include <numbers>

#include "core/fold.h"
#include "cpu/range_plan.h"
#include "ops/signal/cpu/fourier_kernels.h"

namespace tilework::fourier {
namespace {

constexpr int64_t kMostPointsSideBySide = 1 << 16;

// The least number from `least` on that has no prime factor above 5.
int64_t smooth_length(int64_t least) {
  int64_t best = INT64_MAX;
  for (int64_t fives = 1; fives < 5 * least; fives *= 5) {
    for (int64_t odd = fives; odd < 5 * least; odd *= 3) {
      const auto twos = std::bit_ceil(static_cast<uint64_t>(ceil_div(least, odd)));
      best = std::min(best, odd * static_cast<int64_t>(twos));
    }
  }
  return best;
}

int64_t padded_length(int64_t length) {
  return smooth_length(length) == length ? length : smooth_length(2 * length - 1);
}

// Appends the two parts of exp(-2 pi i numerator / denominator).
void add_root(std::vector<double>& table, int64_t numerator, int64_t denominator) {
  const double angle =
      -2 * std::numbers::pi * static_cast<double>(numerator) / static_cast<double>(denominator);
  table.push_back(std::cos(angle));
  table.push_back(std::sin(angle));
}

class Stockham {
 public:
  Stockham(int64_t length, cpu::Isa isa) : length_(length), isa_(isa) {
    for (const int radix : {4, 2, 3, 5}) {
      for (; length % radix == 0; length /= radix) {
        radices_.push_back(radix);
        for (int64_t group = 0; group < length / radix; ++group) {
          for (int j = 1; j < radix; ++j) add_root(twiddles_, group * j, length);
        }
      }
    }
  }

  // The result is in `data`, which may have been exchanged for `spare`.
  void transform(double*& data, double*& spare, int64_t signals) const {
    Pass pass{.groups = length_,
              .run = signals,
              .twiddles = twiddles_.data(),
              .imaginary = length_ * signals};
    for (const int radix : radices_) {
      pass.radix = radix;
      pass.groups /= radix;
      pass.x = data;
      pass.y = spare;
      TILEWORK_FOR_ISA(isa_, run_pass)(pass);
      std::swap(data, spare);
      pass.twiddles += pass.groups * 2 * (radix - 1);
      pass.run *= radix;
    }
  }

 private:
  int64_t length_;
  cpu::Isa isa_;
  std::vector<int> radices_;
  std::vector<double> twiddles_;
};

class Transformer {
 public:
  Transformer(const Problem& problem, cpu::Isa isa)
      : p_(problem), padded_(padded_length(problem.length)), stockham_(padded_, isa) {
    const int rank = p_.x.rank();
    for (int axis = 0; axis < rank - 2; ++axis)
      signals_.axes.push_back({p_.x.shape[axis], {p_.x.strides[axis], p_.y.strides[axis]}});
    width_ = std::clamp<int64_t>(kMostPointsSideBySide / padded_, 1, 8);
    width_ = std::min(static_cast<int64_t>(std::bit_floor<uint64_t>(width_)), signals_.elements());
    if (padded_ != p_.length) make_chirp();
  }

  cpu::Units units() const {
    const auto points = static_cast<double>(padded_ * width_);
    return {chirp_.empty() ? "Stockham" : "Bluestein", ceil_div(signals_.elements(), width_),
            points * (6 + std::log2(padded_)), 4 * padded_ * width_ * int64_t{sizeof(double)}};
  }

  void operator()(const Call& call, Range blocks, std::byte* scratch) const {
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      const Range signals = piece(signals_.elements(), width_, block);
      double *data = reinterpret_cast<double*>(scratch), *spare = data + 2 * padded_ * width_;
      const bool is_f32 = p_.x.type == DataType::kF32;
      is_f32 ? read(cpu::input_of<float>(call, 0), signals, data)
             : read(cpu::input_of<double>(call, 0), signals, data);
      if (!chirp_.empty()) {
        multiply(data, chirp_, /*conjugates=*/false);
        stockham_.transform(data, spare, width_);
        multiply(data, response_, /*conjugates=*/true);
        stockham_.transform(data, spare, width_);
        conjugate(data);
        multiply(data, chirp_, /*conjugates=*/false);
      } else {
        stockham_.transform(data, spare, width_);
      }
      if (p_.x.shape.back() == 1) make_ends_real(data);
      is_f32 ? write(data, signals, cpu::output_of<float>(call))
             : write(data, signals, cpu::output_of<double>(call));
    }
  }

 private:
  // The response is the transform of the conjugate chirp, wrapped round, over its length.
  void make_chirp() {
    std::vector<double> memory(4 * padded_);
    double *data = memory.data(), *spare = data + 2 * padded_;
    for (int64_t k = 0, square = 0; k < p_.length;
         square = (square + 2 * k++ + 1) % (2 * p_.length)) {
      add_root(chirp_, square, 2 * p_.length);
      for (const int64_t at : {k, (padded_ - k) % padded_}) {
        data[at] = chirp_[2 * k];
        data[padded_ + at] = -chirp_[2 * k + 1];
      }
    }
    stockham_.transform(data, spare, 1);
    for (int64_t i = 0; i < 2 * padded_; ++i)
      response_.push_back(data[i % 2 * padded_ + i / 2] / static_cast<double>(padded_));
  }

  void multiply(double* data, const std::vector<double>& factors, bool conjugates) const {
    double* const imaginary = data + padded_ * width_;
    const double sign = conjugates ? -1 : 1;
    for (int64_t k = 0; k < std::ssize(factors) / 2; ++k) {
      const double a = factors[2 * k], b = factors[2 * k + 1];
      for (int64_t i = k * width_; i < (k + 1) * width_; ++i) {
        const double re = data[i], im = imaginary[i];
        data[i] = re * a - im * b;
        imaginary[i] = sign * (re * b + im * a);
      }
    }
  }

  void conjugate(double* data) const {
    for (double& part : std::span(data + padded_ * width_, p_.length * width_)) part = -part;
  }

  // A real signal's first and middle frequencies are real, but rounding would give them a phase.
  void make_ends_real(double* data) const {
    for (const int64_t k : {int64_t{0}, p_.length % 2 == 0 ? p_.length / 2 : 0}) {
      for (double& part : std::span(data + offset_of(1) + k * width_, width_))
        part = std::isfinite(part) ? 0 : part;
    }
  }

  int64_t offset_of(int64_t part) const {
    return (p_.inverse ? 1 - part : part) * padded_ * width_;
  }

  template <class T>
  void read(const T* x, Range signals, double* data) const {
    std::fill_n(data, 2 * padded_ * width_, 0);
    const int64_t points =
        std::min(p_.x.shape.rbegin()[1], p_.mirrors ? p_.length / 2 + 1 : p_.length);
    const int64_t step = p_.x.strides.rbegin()[1];
    Odometer signal(signals_, signals.begin);
    for (int64_t lane = 0; lane < signals.size(); ++lane, signal.advance()) {
      for (int64_t part = 0; part < p_.x.shape.back(); ++part) {
        const T* const from = x + signal.offsets()[0] + part * p_.x.strides.back();
        double* const to = data + offset_of(part) + lane;
        for (int64_t k = 0; k < points; ++k) to[k * width_] = from[k * step];
        for (int64_t k = 1; p_.mirrors && k < points && 2 * k < p_.length; ++k)
          to[(p_.length - k) * width_] = part == 0 ? from[k * step] : -from[k * step];
      }
    }
  }

  template <class T>
  void write(const double* data, Range signals, T* y) const {
    const int64_t points = p_.y.shape.rbegin()[1], step = p_.y.strides.rbegin()[1];
    const double scale = p_.inverse ? 1 / static_cast<double>(p_.length) : 1;
    Odometer signal(signals_, signals.begin);
    for (int64_t lane = 0; lane < signals.size(); ++lane, signal.advance()) {
      for (int64_t part = 0; part < p_.y.shape.back(); ++part) {
        const double* const from = data + offset_of(part) + lane;
        T* const to = y + signal.offsets()[1] + part * p_.y.strides.back();
        for (int64_t k = 0; k < points; ++k)
          to[k * step] = static_cast<T>(from[k * width_] * scale);
      }
    }
  }

  Problem p_;
  int64_t padded_, width_;
  Stockham stockham_;
  Loop signals_;  // in elements of x and of y
  std::vector<double> chirp_, response_;
};

}  // namespace

int64_t bytes_needed(const Problem& problem) {
  return saturating_product({padded_length(problem.length), 16, sizeof(double)});
}

std::unique_ptr<Plan> plan_on_cpu(const Problem& problem, const cpu::Machine& machine) {
  Transformer transformer(problem, machine.isa);
  const cpu::Units units = transformer.units();
  return cpu::plan_ranges(units, machine, std::move(transformer));
}

}  // namespace tilework::fourier
