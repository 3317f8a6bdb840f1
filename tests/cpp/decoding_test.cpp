// GroupQueryAttention, with plain caches and with a state's.
#include <cmath>

#include "abi/boundary.h"
#include "graph/session/session.h"
#include "support/fixtures.h"
#include "support/nodes.h"

namespace tests {
namespace {

// One sequence's tokens, and the attention over them.
struct Layer {
  DT type;
  int64_t tokens, heads, kv_heads, size, pairs, window;
  Values q, k, v, cos, sin;

  Values rotated(Values x, int64_t count) const {
    for (int64_t head = 0; head < tokens * count; ++head) {
      for (int64_t i = 0; i < pairs; ++i) {
        double &a = x[head * size + i], &b = x[head * size + pairs + i];
        const double c = cos[head / count * pairs + i], s = sin[head / count * pairs + i];
        std::tie(a, b) = std::pair(a * c - b * s, b * c + a * s);
      }
    }
    return x;
  }

  Values expected() const {
    const Values queries = rotated(q, heads), keys = rotated(k, kv_heads);
    Values y(q.size());
    for (int64_t row = 0; row < tokens * heads; ++row) {
      const int64_t token = row / heads;
      double total = 0;
      for (int64_t key = window > 0 ? std::max<int64_t>(token + 1 - window, 0) : 0; key <= token;
           ++key) {
        const int64_t at = (key * kv_heads + row % heads / (heads / kv_heads)) * size;
        double score = 0;
        for (int64_t i = 0; i < size; ++i) score += queries[row * size + i] * keys[at + i];
        const double weight = std::exp(score / std::sqrt(size));
        total += weight;
        for (int64_t i = 0; i < size; ++i) y[row * size + i] += weight * v[at + i];
      }
      for (int64_t i = 0; i < size; ++i) y[row * size + i] /= total;
    }
    return y;
  }
};

Layer draw_layer(Random& random) {
  Layer layer{.type = random.pick({F32, F32, F16, BF16}),
              .tokens = random.between(1, random.pick({20, 20, 300})),
              .kv_heads = random.between(1, 2),
              .size = random.pick({1, 6, 16, 40, 80})};
  layer.heads = layer.kv_heads * random.pick({1, 3, 7});
  layer.pairs = random.one_in(3) ? 0 : random.between(0, layer.size / 2);
  layer.window = random.one_in(3) ? random.between(1, layer.tokens) : -1;
  const auto noise = [&](int64_t width, double scale) {
    return tabulate(layer.tokens * width,
                    [&](size_t) { return round_to(layer.type, scale * random.bell()); });
  };
  layer.q = noise(layer.heads * layer.size, 1);
  layer.k = noise(layer.kv_heads * layer.size, 1);
  layer.v = noise(layer.kv_heads * layer.size, 1);
  layer.cos = noise(layer.pairs, 0.5);
  layer.sin = noise(layer.pairs, 0.5);
  return layer;
}

class Decoder {
 public:
  explicit Decoder(const Layer& layer) : layer_(layer) {
    using tilework::kUnknown;
    tilework::graph::Builder builder;
    const tilework::DataType type = tilework::abi::read_type("", layer.type);
    std::vector<Argument> arguments{{"heads", Attribute(layer.heads)},
                                    {"kv_heads", Attribute(layer.kv_heads)},
                                    {"window", Attribute(layer.window)}};
    const auto input = [&](std::string_view name, tilework::DataType of, const Shape& shape) {
      arguments.push_back({name, std::vector{builder.add_input(name, of, shape)}});
    };
    input("q", type, {1, kUnknown, layer.heads * layer.size});
    for (const char* name : {"k", "v"})
      input(name, type, {1, kUnknown, layer.kv_heads * layer.size});
    for (const char* name : {"cos", "sin"}) input(name, type, {layer.tokens, layer.pairs});
    for (const char* name : {"last_positions", "total_length"})
      input(name, tilework::DataType::kI32, {1});
    for (const char* name : {"past_keys", "past_values"})
      input(name, type, {kUnknown, layer.kv_heads, kUnknown, kUnknown});
    const auto outputs =
        builder.add_node(tilework::find_operator("GroupQueryAttention"), "", arguments).outputs;
    for (size_t i = 0; i < 3; ++i)
      builder.add_output(std::array{"y", "keys", "values"}[i], outputs[i]);
    session_.emplace(builder.graph(), Handle().target(), 1 << 26);
  }

  tilework::graph::State new_state() {
    const std::array<tilework::graph::Session::NamedLink, 2> links{
        {{"keys", "past_keys"}, {"values", "past_values"}}};
    return session_->new_state(links);
  }

  // Appends the tokens' results to `y`. Without a state, it keeps plain caches itself.
  void run(tilework::Range tokens, tilework::graph::State* state, Values& y) {
    const auto part = [&](const Values& all) {
      const int64_t width = std::ssize(all) / layer_.tokens;
      return Array(layer_.type, {1, tokens.size(), width})
          .assign({all.begin() + tokens.begin * width, all.begin() + tokens.end * width});
    };
    const auto table = [&](const Values& all) {
      return Array(layer_.type, {layer_.tokens, layer_.pairs}).assign(all);
    };
    const auto number = [](int64_t value) {
      return Array(I32, {1}).assign({static_cast<double>(value)});
    };
    Inputs inputs{{"q", part(layer_.q)},
                  {"k", part(layer_.k)},
                  {"v", part(layer_.v)},
                  {"cos", table(layer_.cos)},
                  {"sin", table(layer_.sin)},
                  {"last_positions", number(tokens.end - 1)},
                  {"total_length", number(tokens.end)}};
    if (state == nullptr) {
      const Array empty(layer_.type, {1, layer_.kv_heads, 0, layer_.size});
      inputs.emplace_back("past_keys", tokens.begin > 0 ? outputs_[1] : empty);
      inputs.emplace_back("past_values", tokens.begin > 0 ? outputs_[2] : empty);
    }
    std::vector<tilework::graph::Feed> feeds;
    for (const auto& [name, array] : inputs)
      feeds.push_back(
          {name, tilework::abi::read_type(name, array.type()), array.shape(), {}, array.data()});
    outputs_.clear();
    const auto allocate = [&](const std::string&, const tilework::Tensor& tensor) {
      return outputs_.emplace_back(layer_.type, tensor.shape).data();
    };
    session_->run(feeds, allocate, {.state = state});
    std::ranges::copy(outputs_[0].values(), std::back_inserter(y));
  }

  Values in_steps(Random& random, tilework::graph::State* state) {
    Values y;
    for (int64_t done = 0; done < layer_.tokens;) {
      const int64_t count =
          std::min(random.one_in(2) ? 1 : random.between(1, 150), layer_.tokens - done);
      run({done, done + count}, state, y);
      done += count;
    }
    return y;
  }

 private:
  const Layer& layer_;
  std::optional<tilework::graph::Session> session_;
  std::vector<Array> outputs_;
};

TEST(Decoding, ATokenHasTheSameBitsInAnyStepsWithAnyCacheAndThreads) {
  TILEWORK_CPU_ONLY();
  for (int64_t seed = 0; seed < case_count() / 10 && !HasFailure(); ++seed) {
    Random random(seed);
    const Layer layer = draw_layer(random);
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    const Threads one(1);
    Values whole;
    Decoder(layer).run({0, layer.tokens}, nullptr, whole);
    const Values expected = layer.expected();
    // The cache rounds the keys, and the result is rounded again.
    const double tolerance = layer.type == F32 ? 1e-5 : layer.type == F16 ? 4e-3 : 3e-2;
    for (size_t i = 0; i < whole.size(); ++i) ASSERT_NEAR(whole[i], expected[i], tolerance) << i;

    const Threads several(random.pick({2, 5}));
    Decoder decoder(layer);
    tilework::graph::State state = decoder.new_state();
    EXPECT_EQ(decoder.in_steps(random, nullptr), whole);
    EXPECT_EQ(decoder.in_steps(random, &state), whole);

    const int64_t kept = random.between(0, layer.tokens - 1);
    tilework::graph::State copy(state);
    copy.truncate(kept);
    Values again(whole.begin(), whole.begin() + kept * layer.heads * layer.size);
    decoder.run({kept, layer.tokens}, &copy, again);
    EXPECT_EQ(again, whole);
    EXPECT_EQ(state.length(), layer.tokens);
  }
}

}  // namespace
}  // namespace tests
