#include <iostream>
#include <sstream>

#include "tiles.h"

namespace tiles {

using namespace tilework;

Fields split(const std::string& line, char separator) {
  Fields fields;
  std::istringstream stream(line);
  for (std::string field; std::getline(stream, field, separator);) fields.push_back(field);
  return fields;
}

conv2d::Problem problem_of(const std::string& layer, const std::string& type_name, int64_t batch,
                           const std::string& layout) {
  const Fields fields = split(layer, ',');
  const auto n = [&](size_t column) { return int64_t{std::stoll(fields.at(column))}; };
  const DataType type = type_name == "f32" ? DataType::kF32 : DataType::kF16;
  const auto image = [&](const Shape& s) {
    return Tensor::make(
        "image", type, s,
        layout == "nhwc" ? Shape{s[1] * s[2] * s[3], 1, s[1] * s[3], s[1]} : Shape{});
  };
  const conv2d::Attributes attributes{.strides = {n(8), n(9)},
                                      .pads = {n(10), n(11), n(12), n(13)},
                                      .dilations = {n(14), n(15)},
                                      .groups = n(16),
                                      .packed_filter = true};
  const Tensors inputs{image({batch, n(2), n(3), n(4)}), image({n(5), n(2) / n(16), n(6), n(7)}),
                       Tensor::make("bias", type, {n(5)}), std::nullopt};
  return conv2d::check(inputs, {image(infer_shape(inputs, attributes))}, attributes);
}

}  // namespace tiles

int main(int argc, char** argv) try {
  const tiles::Fields words(argv + 1, argv + argc);
  if (words.size() == 3 && (words[0] == "sweep" || words[0] == "chosen")) {
    tiles::measure(words[1], std::stoll(words[2]), words[0] == "sweep");
  } else if (words == tiles::Fields{"fit"}) {
    tiles::fit();
  } else {
    std::cerr << "usage: tiles sweep|chosen f16|f32 BATCH < layers.csv > times\n"
                 "       tiles fit < times\n";
    return 2;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
