// The parts of converters that those of another family use, as com.microsoft's use ONNX's own.
#pragma once

#include "onnx/converters/pieces.h"

#define TILEWORK_WINDOW "-auto_pad?[NOTSET,VALID,SAME_UPPER,SAME_LOWER] -pads? strides? "
#define TILEWORK_CELL "activations activation_alpha activation_beta clip direction hidden_size "

namespace tilework::onnx {

// x sigmoid(alpha x)
Value swish_of(Node& node, Value x, double alpha);

// What our nodes take in the place of auto_pad and pads.
Keywords padding(const Node& node);

// These forward the node, with the changes given. `op` is the name of ONNX's own operator.
Value convolve(Node& node, std::string_view op, Keywords changes = {});
Values recur(Node& node, std::string_view op, Keywords changes = {});

Values quantize(Node& node);
Values dequantize(Node& node);
Values gemm(Node& node);
Values causal_conv(Node& node);
Values linear_attention(Node& node);

Value matrix_product(Node& node, Value a, Value b);  // of any type
Value swap_last_axes(Node& node, Value x);

}  // namespace tilework::onnx
