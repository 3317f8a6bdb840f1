#include "onnx/converter.h"

#include <charconv>

#include "onnx/node.h"

namespace tilework::onnx {
namespace {

// Removes what follows `mark`, and the mark, from `word`.
std::string_view cut_at(std::string_view& word, char mark) {
  const size_t at = std::min(word.find(mark), word.size());
  const std::string_view rest = word.substr(std::min(at + 1, word.size()));
  word = word.substr(0, at);
  return rest;
}

Names split(std::string_view list, char separator) {
  Names items;
  while (!list.empty()) list = cut_at(items.emplace_back(list), separator);
  return items;
}

int64_t number_or(std::string_view digits, int64_t number) {
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

}  // namespace

Values forward(Node& node) { return node.forward(node.op()); }

std::vector<Word> words_of(std::string_view list, int64_t opset) {
  std::vector<Word> words;
  for (std::string_view name : split(list, ' ')) {
    std::string_view first = cut_at(name, '@');
    const std::string_view last = cut_at(first, '-');
    if (opset < number_or(first, 1) || opset > number_or(last, kNewestOpset)) continue;
    std::string_view choices = cut_at(name, '[');
    cut_at(choices, ']');
    const std::string_view ours = cut_at(name, '=');
    const bool is_variadic = name.ends_with('*'), is_forwarded = !name.starts_with('-');
    const bool is_absent_if_empty = name.ends_with('?');
    name.remove_suffix(is_variadic || is_absent_if_empty ? 1 : 0);
    name.remove_prefix(is_forwarded ? 0 : 1);
    words.push_back({name, ours.empty() ? name : ours, split(choices, ','), is_variadic,
                     is_forwarded, is_absent_if_empty});
  }
  return words;
}

std::span<const Family* const> families() {
  static constexpr std::array kAll{
      &kElementwiseFamily, &kConversionFamily, &kLayerFamily,     &kAttentionFamily,
      &kReductionFamily,   &kMovementFamily,   &kImageFamily,     &kSignalFamily,
      &kRandomFamily,      &kFormulaFamily,    &kStructureFamily, &kControlFamily,
      &kSequenceFamily,    &kDecoderFamily,    &kFusedFamily,     &kQuantisedFamily};
  return kAll;
}

const Converter* find_converter(std::string_view domain, std::string_view op) {
  for (const Family* family : families()) {
    if (family->domain != domain) continue;
    const auto found = std::ranges::find(family->converters, op, &Converter::op);
    if (found != family->converters.end()) return &*found;
  }
  return nullptr;
}

}  // namespace tilework::onnx
