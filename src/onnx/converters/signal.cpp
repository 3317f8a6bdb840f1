// Fourier transforms, windows and the mel scale.
#include <numbers>

#include "onnx/converters/pieces.h"

namespace tilework::onnx {
namespace {

Values dft(Node& node) {
  const Term axis = node.opset() < 20  ? Term(node.integer("axis", 1))
                    : node.optional(2) ? Term(node[2])
                                       : Term(-2);
  return node.forward("DFT", {{"axis", axis}});
}

Value real_scalar(Node& node, size_t input) {
  return node.cast(node.add("Reshape", {node[input], Shape()}), DataType::kF64);
}

// A sum of cosines, with these factors from the constant term on.
Values window(Node& node, std::initializer_list<double> factors) {
  const Value size = real_scalar(node, 0);
  const Value period = node.add("Sub", {size, node.integer("periodic", 1) != 0 ? 0 : 1});
  const Value turns = node.add("Div", {node.add("Range", {0, size, 1}), period});
  Value sum = node.scalar(DataType::kF64, factors.begin()[0]);
  for (size_t k = 1; k < factors.size(); ++k) {
    const Value wave =
        node.add("Cos", {node.add("Mul", {turns, 2 * std::numbers::pi * static_cast<double>(k)})});
    sum = node.add("Add", {sum, node.add("Mul", {wave, factors.begin()[k]})});
  }
  return {node.cast(sum, type_attribute(node, "output_datatype", DataType::kF32))};
}

Values hann_window(Node& node) { return window(node, {0.5, -0.5}); }
Values blackman_window(Node& node) { return window(node, {0.42, -0.5, 0.08}); }
Values hamming_window(Node& node) {
  if (node.opset() < 29) return window(node, {25.0 / 46, -21.0 / 46});
  return window(node, {node.number("alpha", 0.54), -node.number("beta", 0.46)});
}

// Triangles between frequencies that are evenly spaced in log(700 + hertz), each cut down to a bin.
Values mel_weight_matrix(Node& node) {
  const Value bands = real_scalar(node, 0), length = real_scalar(node, 1),
              edges = node.add("Add", {bands, 2});
  const Value low = node.add("Add", {real_scalar(node, 3), 700}),
              high = node.add("Add", {real_scalar(node, 4), 700});
  const Value growth = node.add(
      "Pow",
      {node.add("Div", {high, low}), node.add("Div", {node.add("Range", {0, edges, 1}), edges})});
  const Value hertz = node.add("Sub", {node.add("Mul", {low, growth}), 700});
  const Value corners =
      node.add("Floor", {node.add("Div", {node.add("Mul", {hertz, node.add("Add", {length, 1})}),
                                          real_scalar(node, 2)})});
  const Value count = node.add("Floor", {node.add("Add", {node.add("Div", {length, 2}), 1})});
  const Value bins = node.add("Unsqueeze", {node.add("Range", {0, count, 1}), Shape{1}});
  const Value peaks = slice(node, corners, 0, Shape{1}, Shape{-1});
  const Value widths = node.add(
      "Where", {node.add("Sub", {peaks, slice(node, corners, 0, Shape{0}, Shape{-2})}),
                node.add("Sub", {slice(node, corners, 0, Shape{2}, Shape{INT64_MAX}), peaks}),
                node.add("Less", {bins, peaks})});
  const Value fall = node.add(
      "Div", {node.add("Abs", {node.add("Sub", {bins, peaks})}), node.add("Max", {widths, 1})});
  return {node.cast(node.add("Max", {node.add("Sub", {1, fall}), 0}),
                    type_attribute(node, "output_datatype", DataType::kF32))};
}

constexpr auto kSignalRows = std::to_array<Converter>({
    {"BlackmanWindow", 17, "size", "output_datatype periodic", blackman_window},
    {"DFT", 17, "x length axis@20-", "axis@-19 inverse onesided", dft},
    {"HammingWindow", 17, "size", "output_datatype periodic alpha@29- beta@29-", hamming_window},
    {"HannWindow", 17, "size", "output_datatype periodic", hann_window},
    {"MelWeightMatrix", 17, "bands length rate low high", "output_datatype", mel_weight_matrix},
    {"STFT", 17, "x step window length", "onesided"},
});

}  // namespace

const Family kSignalFamily{"Signals", "", kBuilt<kSignalRows>};

}  // namespace tilework::onnx
