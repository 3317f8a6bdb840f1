// Runs an image classifier on a grey image, and prints the class that scores highest.
//
//     classify MODEL.onnx
#include <cstdio>
#include <tilework.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("Usage: classify MODEL.onnx");
  const std::vector<float> image(std::size_t{3} * 224 * 224, 0.5f);
  const tw::Session session(argv[1]);
  auto outputs =
      session.run({{session.inputs()[0].name, tw::View(image.data(), {1, 3, 224, 224})}});
  const std::span<const float> scores = outputs[0].values<float>();
  const auto best = std::ranges::max_element(scores);
  std::printf("class %td: %g\n", best - scores.begin(), *best);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
