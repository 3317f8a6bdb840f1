#include "graph/session/feeds.h"

namespace tilework::graph {
namespace {

// The elements of a short input, in order.
void read_values(const Feed& feed, const Target& target, void* stream, std::string& values) {
  int64_t count = 1;
  for (const int64_t size : feed.shape) count = saturating_product({count, size});
  if (count > kLongestList) {
    fail(Status::kBadShape, "input ", quoted_name(feed.name), " has shape ", feed.shape,
         "; expected at most ", kLongestList, " elements, as its values decide a shape");
  }
  const int64_t width = size_of(feed.type);
  values.resize(count * width);
  if (feed.strides.empty() || (feed.strides.size() == 1 && feed.strides[0] == 1))
    return target.read(values.data(), feed.data, count * width, stream);
  for (int64_t i = 0; i < count; ++i) {
    const char* element = static_cast<const char*>(feed.data);
    for (int64_t axis = std::ssize(feed.shape) - 1, rest = i; axis >= 0; rest /= feed.shape[axis--])
      element += rest % feed.shape[axis] * feed.strides[axis] * width;
    target.read(&values[i * width], element, width, stream);
  }
}

}  // namespace

bool Assumption::holds(const Input& input) const {
  const Feed& feed = *input.feed;
  if (feed.type != tensor.type || !std::ranges::equal(feed.shape, tensor.shape)) return false;
  if (tensor.elements() == 0) return true;
  int64_t contiguous = 1;
  for (size_t axis = feed.shape.size(); axis-- > 0; contiguous *= feed.shape[axis]) {
    const int64_t stride = feed.strides.empty() ? contiguous : feed.strides[axis];
    if (feed.shape[axis] > 1 && stride != tensor.strides[axis]) return false;
  }
  return input.values == values;
}

void check_data(std::string_view kind, std::string_view name, DataType type,
                std::span<const int64_t> shape, const void* data, const Target& target) {
  const bool aligned = reinterpret_cast<intptr_t>(data) % size_of(type) == 0;
  const bool empty = std::ranges::count(shape, 0) > 0;
  if (aligned && (empty || (data != nullptr && target.reaches(data)))) return;
  fail(Status::kBadParam, kind, " ", quoted_name(name),
       !aligned          ? " is misaligned"
       : data == nullptr ? " has null data"
                         : kOutOfReach);
}

void read_inputs(const Segment& segment, std::span<const Feed> feeds, const Target& target,
                 void* stream, std::vector<Input>& inputs) {
  inputs.resize(segment.sources.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i].feed = &feeds[segment.sources[i]];
    inputs[i].values.clear();
    if (segment.decides_shape[i]) read_values(*inputs[i].feed, target, stream, inputs[i].values);
  }
}

void check_declared(const Feed& feed, const Value& declared) {
  if (feed.type != declared.type) {
    fail(Status::kBadType, "input ", quoted_name(feed.name), " has type ", feed.type, "; expected ",
         declared.type);
  }
  const auto fits = [](int64_t size, int64_t wanted) {
    return size == wanted || wanted == kUnknown;
  };
  if (declared.shape && !std::ranges::equal(feed.shape, *declared.shape, fits)) {
    fail(Status::kBadShape, "input ", quoted_name(feed.name), " has shape ", feed.shape,
         "; expected ", declared);
  }
}

std::vector<Assumption> assume(const Graph& graph, std::span<const Input> inputs) {
  std::vector<Assumption> assumptions;
  assumptions.reserve(inputs.size());
  for (const Input& input : inputs) {
    const Feed* const feed = input.feed;
    const size_t index = assumptions.size();
    const Value& declared = graph.values[graph.inputs[index].value];
    const auto name = [&] { return text("input ", quoted_name(feed->name)); };
    check_declared(*feed, declared);
    const auto tensor = [&](std::string_view called) {
      return Tensor::make(called, feed->type, {feed->shape.begin(), feed->shape.end()},
                          {feed->strides.begin(), feed->strides.end()});
    };
    // A name is formatted only for a message.
    try {
      assumptions.push_back({tensor(""), input.values});
    } catch (const Error&) {
      tensor(name());
      throw;
    }
  }
  return assumptions;
}

}  // namespace tilework::graph
