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

#include <array>
#include <span>
#include <string>
#include <vector>

#include "core/parts.h"
#include "onnx/narrow.h"
#include "onnx/proto.h"

namespace tilework::onnx {

inline constexpr int64_t kNewestOpset = 29;

class Node;
struct Value {
  size_t id;                           // in its graph
  size_t depth = 0;                    // the number of loops around that graph
  const NarrowType* narrow = nullptr;  // only converters that know of such types may take it
};
using Values = std::vector<Value>;

// To our operator of the same name.
Values forward(Node& node);

// What an operator takes besides tensors of a graph's own types.
enum class Takes : uint8_t {
  kNothingElse,
  kNarrowToMove,  // its results have the narrow type of its first input
  kNarrow,
  kSequences,  // and optionals
  kAnything,
};

struct Converter {
  std::string_view op;
  int64_t since;  // the first opset that defines it
  std::string_view inputs, attributes;
  Values (*convert)(Node&) = forward;
  std::string_view outputs = "y";
  int64_t read_since = 1;  // where its early definitions mean something else
  Takes takes = Takes::kNothingElse;

  constexpr Converter taking(Takes more) const {
    Converter changed = *this;
    changed.takes = more;
    return changed;
  }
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

struct Family {
  std::string_view name, domain;
  std::span<const Converter> converters;
};
std::span<const Family* const> families();

// Those of `Rows` that this build has.
// NOLINTBEGIN(readability-redundant-parentheses): it sees some around a reference parameter
template <const auto& Rows>
consteval auto select_built() {
  constexpr size_t kCount = [] {
    size_t count = 0;
    for (const Converter& row : Rows) count += is_built(row.op, "onnx.") ? 1 : 0;
    return count;
  }();
  std::array<Converter, kCount> built{};
  auto next = built.begin();
  for (const Converter& row : Rows) {
    if (is_built(row.op, "onnx.")) *next++ = row;
  }
  return built;
}
template <const auto& Rows>
constexpr auto kBuilt = select_built<Rows>();
// NOLINTEND(readability-redundant-parentheses)

// Each is a file in converters/.
extern const Family kAttentionFamily, kControlFamily, kConversionFamily, kDecoderFamily,
    kElementwiseFamily, kFormulaFamily, kFusedFamily, kImageFamily, kLayerFamily, kMovementFamily,
    kQuantisedFamily, kRandomFamily, kReductionFamily, kSequenceFamily, kSignalFamily,
    kStructureFamily;

inline constexpr std::string_view kMicrosoft = "com.microsoft";

}  // namespace tilework::onnx
