// How each of ONNX's operators is read: what it has in each opset, and the nodes that it becomes.
//
// Inputs, outputs and attributes are lists of words, such as "x axes@18-" or
// "-mode[nearest,linear]":
//
//   name       an attribute by ONNX's name; an input by the name of our operator's port
//   name*      any number of inputs or outputs
//   name=ours  an attribute that our operator calls otherwise
//   -name      one that Node::forward leaves out: the converter reads it, or it changes nothing
//   name?      an attribute that counts as absent if it is an empty list or string
//   name[a,b]  the values that are supported
//   name@1-9   the opsets that have it; either end may be open
#pragma once

#include <span>
#include <string>
#include <vector>

#include "onnx/proto.h"

namespace tilework::onnx {

inline constexpr int64_t kNewestOpset = 29;

class Node;
struct Value {
  size_t id;  // in the graph

  // The model has it in 4 bits, and the graph in 8. Only nodes that read its values may take it.
  bool has_4_bits = false;
};
using Values = std::vector<Value>;

// To our operator of the same name.
Values forward(Node& node);

struct Converter {
  std::string_view op;
  int64_t since;  // the first opset that defines it
  std::string_view inputs, attributes;
  Values (*convert)(Node&) = forward;
  std::string_view outputs = "y";
  int64_t read_since = 1;  // where its early definitions mean something else
  bool takes_4_bits = false;
};

struct Word {
  std::string_view name, ours;
  Names choices;
  bool is_variadic = false, is_forwarded = true, is_absent_if_empty = false;
};

// Those that the opset has.
std::vector<Word> words_of(std::string_view list, int64_t opset);

// ONNX's own domain is empty.
const Converter* find_converter(std::string_view domain, std::string_view op);

// The families, in converters/.
std::span<const Converter> attention_converters();
std::span<const Converter> elementwise_converters();
std::span<const Converter> image_converters();
std::span<const Converter> layer_converters();
std::span<const Converter> microsoft_converters();  // the only one of another domain
std::span<const Converter> movement_converters();
std::span<const Converter> reduction_converters();
std::span<const Converter> structure_converters();

}  // namespace tilework::onnx
