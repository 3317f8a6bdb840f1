// Prints the likeliest tokens after a prompt. The model is a decoder with a cache, such as ONNX
// Runtime's model builder writes in 4 bits, or optimum in any type.
//
//     generate MODEL.onnx COUNT TOKEN...
#include <iostream>
#include <numeric>
#include <tilework.hpp>

namespace {

// Adds tokens to the cache, and computes only what `outputs` needs besides.
std::vector<tw::Output> read(const tw::Session& session, tw::State& cache,
                             std::span<const int64_t> tokens, std::vector<std::string> outputs) {
  const int64_t past = static_cast<int64_t>(cache.length()), count = std::ssize(tokens);
  const std::vector<int64_t> mask(past + count, 1);
  std::vector<int64_t> positions(count);
  std::iota(positions.begin(), positions.end(), past);
  std::vector<tw::Feed> feeds{{"input_ids", tw::View(tokens.data(), {1, count})},
                              {"attention_mask", tw::View(mask.data(), {1, past + count})}};
  if (std::ranges::count(session.inputs(), "position_ids", &tw::Terminal::name) > 0)
    feeds.emplace_back("position_ids", tw::View(positions.data(), {1, count}));
  return session.run(feeds, {.outputs = std::move(outputs), .state = &cache});
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) throw std::invalid_argument("Usage: generate MODEL.onnx COUNT TOKEN...");
  const tw::Session session(argv[1]);
  tw::State cache = session.new_state();
  std::vector<int64_t> prompt;
  for (int i = 3; i < argc; ++i) prompt.push_back(std::stoll(argv[i]));

  int64_t token = prompt.back();
  prompt.pop_back();
  if (!prompt.empty()) read(session, cache, prompt, {});
  for (int left = std::stoi(argv[2]); left > 0; --left) {
    const auto logits = read(session, cache, {&token, 1}, {"logits"});
    token = tw::call("ArgMax", {{"x", logits[0]}}, {{"axis", -1}})[0].values<int64_t>()[0];
    std::cout << token << (left > 1 ? ' ' : '\n') << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
