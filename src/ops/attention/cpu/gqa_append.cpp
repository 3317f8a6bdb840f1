#include "ops/attention/cpu/gqa_append.h"

#include <cstring>

#include "cpu/threads.h"

namespace tilework::gqa {
namespace {

template <class T>
const T* input_as(const Call& call, Input port) {
  return static_cast<const T*>(call.inputs[port]);
}

}  // namespace

Appender::Appender(const Problem& problem, const cpu::Machine& machine, Reservation& workspace)
    : p_(problem),
      f32_(cpu::gemm::f32_kernel(machine.isa)),
      rotate_(rope::kernel_for(machine.isa, DataType::kF32, problem.interleaved)),
      pages_(f32_, problem.q.type, problem.size, problem.cache == Cache::kPaged),
      padded_size_(padded_size(problem.size)),
      query_pitch_(cpu::gemm::unaliased_pitch(padded_size_)),
      room_(problem.cache == Cache::kPaged     ? cache_capacity(problem.present_length)
            : problem.cache == Cache::kSliding ? problem.past_length + problem.tokens()
                                               : problem.present_length),
      // A token's heads, and then its cosines and sines, as they are given and as they are used.
      scratch_floats_((problem.heads + 2 * problem.kv_heads + 3) * padded_size_) {
  constexpr int64_t kValuesWorthThreads = 16384;
  const int64_t copied = p_.cache == Cache::kPaged ? 0 : p_.past_length;
  threads_ = saturating_product({p_.batch(), p_.tokens() * p_.heads + copied * p_.kv_heads,
                                 p_.size}) > kValuesWorthThreads
                 ? machine.threads
                 : 1;
  queries_ = workspace.reserve<float>({p_.batch(), p_.tokens(), p_.heads, query_pitch_});
  scratch_ = workspace.reserve<float>({threads_, scratch_floats_});
  if (p_.cache != Cache::kSliding) return;
  for (Slot<std::byte>& staged : staged_)
    staged =
        workspace.reserve<std::byte>({p_.batch(), p_.kv_heads, room_, pages_.position_bytes()});
}

// A full sliding cache evicts all that the window can spare at once.
int64_t Appender::resident(int64_t length) const {
  const int64_t capacity = p_.past_length;
  if (p_.cache != Cache::kSliding || length <= capacity) return length;
  return length - round_up(length - capacity, capacity - p_.window + 1);
}

Sequence Appender::sequence(const Call& call, int64_t index) const {
  const int64_t total = int64_t{input_as<int32_t>(call, kLastPositions)[index]} + 1;
  const auto* const counts = input_as<int32_t>(call, kQueryLengths);
  const int64_t tokens = counts != nullptr ? counts[index] : std::min(p_.tokens(), total);
  const int64_t cached = total - std::min(tokens, p_.k.shape[1]);
  const int64_t evicted = cached - resident(cached);
  return {evicted, total - tokens - evicted, total - evicted, tokens};
}

std::byte* Appender::cache(const Call& call, Output port, int64_t head) const {
  std::byte* const start = p_.cache == Cache::kSliding
                               ? staged_[port - kKeys].in(call.workspace)
                               : static_cast<std::byte*>(call.outputs[port]);
  return start + head * room_ * pages_.position_bytes();
}

float* Appender::queries(const Call& call, int64_t head) const {
  return queries_.in(call.workspace) + head * p_.tokens() * p_.group() * query_pitch_;
}

int64_t Appender::position_of(const Call& call, const Sequence& sequence, int64_t index,
                              int64_t token) const {
  const auto* const given = input_as<int64_t>(call, kPositions);
  if (given == nullptr) return sequence.evicted + sequence.first + token;
  return p_.counts_from_first_position ? std::min(given[0], kSizeLimit) + token
                                       : given[index * p_.tokens() + token];
}

void Appender::check(const Call& call, int64_t index) const {
  const Sequence own = sequence(call, index);
  const int64_t total = own.evicted + own.length;
  require(own.tokens >= 0 && own.tokens <= std::min(total, p_.tokens()), Status::kBadParam,
          "sequence ", index, " has the length ", total, " with ", own.tokens,
          " new tokens; expected a length that includes them, and 0 to ", p_.tokens(), " of them");
  const int64_t cached = own.length - std::min(own.tokens, p_.k.shape[1]);
  require(cached <= p_.past_length && resident(total) <= p_.present_length, Status::kBadParam,
          "sequence ", index, " has the length ", total, " with ", own.tokens,
          " new tokens; expected at most the ", p_.past_length,
          " positions of the cache before them, and ", p_.present_length, " in all");
  require(!p_.bias || total <= p_.bias->shape[3], Status::kBadParam, "sequence ", index,
          " has the length ", total, "; expected a bias for as many positions");
  for (int64_t token = 0; p_.rotated > 0 && token < own.tokens; ++token) {
    const int64_t position = position_of(call, own, index, token);
    require(position >= 0 && position < p_.table_rows, Status::kBadParam, "sequence ", index,
            " has a token at position ", position, "; expected one of the ", p_.table_rows,
            " that cos and sin have");
  }
}

// Whatever no token of a sequence fills is zero.
void Appender::carry_over(const Call& call, int64_t head, float* scratch) const {
  const Sequence own = sequence(call, head / p_.kv_heads);
  const int64_t bytes = pages_.position_bytes();
  if (p_.cache == Cache::kPaged) {
    std::fill_n(scratch, padded_size_, 0.0f);
    for (int64_t at = std::max(own.length, p_.past_length); at < p_.present_length; ++at) {
      pages_.write_key(cache(call, kKeys, head), at, scratch);
      pages_.write_value(cache(call, kValues, head), at, scratch);
    }
    return;
  }
  const int64_t cached = own.length - std::min(own.tokens, p_.k.shape[1]);
  for (const auto& [past, present] : {std::pair(kPastKeys, kKeys), {kPastValues, kValues}}) {
    if (p_.cache == Cache::kPlain && call.inputs[past] == call.outputs[present]) continue;
    std::byte* const to = cache(call, present, head);
    if (cached > 0)
      std::memcpy(to, input_as<std::byte>(call, past) + head * p_.past_length * bytes,
                  cached * bytes);
    std::fill(to + own.length * bytes, to + room_ * bytes, std::byte{0});
  }
}

void Appender::rotate(const Call& call, int64_t position, float* heads, int64_t count,
                      float* tables) const {
  const int64_t pairs = p_.rotated / 2;
  float* const given = tables + 2 * padded_size_;
  for (const Input port : {kCos, kSin}) {
    cpu::gemm::widen(f32_, input_as<std::byte>(call, port) + position * pairs * size_of(p_.q.type),
                     p_.q.type, pairs, given);
    float* const table = tables + (port - kCos) * padded_size_;
    if (p_.interleaved) {
      for (int64_t i = 0; i < pairs; ++i) table[2 * i] = table[2 * i + 1] = given[i];
    } else {
      std::copy_n(given, pairs, std::copy_n(given, pairs, table));
    }
  }
  const auto rows = [&](const float* data) {
    return rope::Rows{reinterpret_cast<const std::byte*>(data), padded_size_ * 4, 4};
  };
  rotate_({rows(heads), rows(heads), rows(tables), rows(tables + padded_size_), count, p_.rotated});
}

void Appender::add_token(const Call& call, const Sequence& sequence, int64_t index, int64_t token,
                         float* scratch) const {
  const bool appends = p_.k.shape[1] > 0;
  float *const keys = scratch + p_.heads * padded_size_,
               *const values = keys + p_.kv_heads * padded_size_,
               *const tables = values + p_.kv_heads * padded_size_;
  if (padded_size_ > p_.size) std::fill(scratch, tables, 0.0f);
  const auto read = [&](Input port, const Tensor& tensor, int64_t heads, float* to) {
    f32_.pack({input_as<std::byte>(call, port) + index * tensor.byte_stride(0) +
                   token * tensor.byte_stride(1),
               tensor.type, p_.size * tensor.byte_stride(2), tensor.byte_stride(2)},
              heads, p_.size, {to, padded_size_});
  };
  read(kQ, p_.q, p_.heads, scratch);
  if (appends) {
    read(kK, p_.k, p_.kv_heads, keys);
    read(kV, p_.v, p_.kv_heads, values);
  }
  if (p_.rotated > 0) {
    rotate(call, position_of(call, sequence, index, token), scratch,
           p_.heads + (appends ? p_.kv_heads : 0), tables);
  }
  const int64_t group = p_.group(), size = p_.size;
  const float scale = p_.scale;
  for (int64_t i = 0; i < p_.kv_heads; ++i) {
    const int64_t head = index * p_.kv_heads + i;
    for (int64_t member = 0; member < group; ++member) {
      const float* const from = scratch + (i * group + member) * padded_size_;
      float* const to = queries(call, head) + (token * group + member) * query_pitch_;
      for (int64_t at = 0; at < size; ++at) to[at] = from[at] * scale;
    }
    if (!appends) continue;
    pages_.write_key(cache(call, kKeys, head), sequence.first + token, keys + i * padded_size_);
    pages_.write_value(cache(call, kValues, head), sequence.first + token,
                       values + i * padded_size_);
  }
}

void Appender::run(const Call& call) const {
  for (int64_t index = 0; index < p_.batch(); ++index) check(call, index);
  const auto scratch = [&](int thread) {
    return scratch_.in(call.workspace) + thread * scratch_floats_;
  };
  cpu::parallel_for(p_.cache == Cache::kPaged ? 1 : threads_, p_.batch() * p_.kv_heads,
                    [&](int64_t head, int thread) { carry_over(call, head, scratch(thread)); });

  // An item has whole panels of keys, since the first key of one clears it.
  const int64_t width = f32_.panel_width();
  const int64_t spans = p_.tokens() > 1 ? ceil_div(p_.tokens(), width) + 1 : p_.tokens();
  cpu::parallel_for(threads_, p_.batch() * spans, [&](int64_t item, int thread) {
    const Sequence own = sequence(call, item / spans);
    const int64_t first = item % spans * width - std::max<int64_t>(own.first, 0) % width;
    const Range tokens = Range{first, first + width}.clipped(own.tokens);
    for (int64_t token = tokens.begin; token < tokens.end; ++token)
      add_token(call, own, item / spans, token, scratch(thread));
  });
}

void Appender::slide(const Call& call) const {
  if (p_.cache != Cache::kSliding) return;
  const int64_t bytes = pages_.position_bytes();
  cpu::parallel_for(threads_, p_.batch() * p_.kv_heads, [&](int64_t head, int /*thread*/) {
    const Sequence own = sequence(call, head / p_.kv_heads);
    const int64_t kept = resident(own.evicted + own.length);
    for (const Output port : {kKeys, kValues}) {
      std::byte* const to =
          static_cast<std::byte*>(call.outputs[port]) + head * p_.present_length * bytes;
      std::memcpy(to, cache(call, port, head) + (own.length - kept) * bytes, kept * bytes);
      std::fill(to + kept * bytes, to + p_.present_length * bytes, std::byte{0});
    }
  });
}

}  // namespace tilework::gqa
