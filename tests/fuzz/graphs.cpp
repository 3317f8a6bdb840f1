// Builds any graph through the C ABI, and runs its session under a memory limit, on a series of
// shapes. On each it must give the bits that a fresh session gives.
#include <deque>
#include <map>
#include <string>

#include "draw.h"
#include "lower/operator.h"

namespace fuzz {
namespace {

using tilework::AttributeKind, tilework::Operator;

// From the registry, so that a new operator is fuzzed without a word here.
const std::vector<const Operator*>& operators() {
  static const auto all = tilework::all_operators();
  return all;
}

constexpr std::array kWords{"none",
                            "same_upper",
                            "same_lower",
                            "direct",
                            "NHWC",
                            "NCHW",
                            "asymmetric",
                            "align_corners",
                            "half_pixel_symmetric",
                            "pytorch_half_pixel",
                            "tf_half_pixel_for_nn",
                            "tf_crop_and_resize",
                            "floor",
                            "ceil",
                            "round_prefer_ceil",
                            "ceil_if_shrinking",
                            "float16",
                            "bfloat16",
                            "float32",
                            "int8",
                            "uint64",
                            "float64",
                            "bool",
                            "gelu",
                            "leaky_relu",
                            "not_larger",
                            "not_smaller",
                            "edge",
                            "reflect",
                            "wrap",
                            "CRD",
                            "add",
                            "mean",
                            "max",
                            "nearest",
                            "cubic",
                            "border",
                            "reflection",
                            "bidirectional",
                            "masked",
                            "ij,jk",
                            "...ii->...i",
                            "...a,...b->ba",
                            "",
                            "\"\n\xff"};

class Network {
 public:
  explicit Network(Draw& draw) : draw_(draw) { infiniopCreateGraph(&graph_); }
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network() { infiniopDestroyGraph(graph_); }

  void add_source(bool constant) {
    const DT type = draw_.rarely() ? draw_.type() : usual_;
    Shape shape = draw_.shape(draw_.pick(std::array{4, 4, 2, 1, 0}));
    Tensor& tensor = tensors_.emplace_back(draw_, type, shape);
    const bool exists = fill(tensor);
    infiniopValue_t value = 0;
    if (constant) {
      if (exists &&
          accepted(infiniopAddGraphConstant(graph_, &value, tensor.descriptor(), tensor.data())))
        values_.push_back(value);
      return;
    }
    const Shape first = shape;
    for (int64_t& size : shape) size = draw_.below(2) == 1 ? INFINIOP_UNKNOWN : size;
    const char* name = c_string(std::to_string(names_.size()));
    if (!accepted(infiniopAddGraphInput(graph_, &value, name, type,
                                        draw_.rarely() ? -1 : std::ssize(shape), shape.data())))
      return;
    values_.push_back(value);
    feeds_.push_back({name, tensor.descriptor(), tensor.data()});
    inputs_.push_back({type, first, shape});
  }

  void add_node() {
    const Operator& op = *draw_.pick(operators());
    std::vector<infiniopArgument_t> arguments;
    for (const tilework::Port& port : op.prototype->inputs) {
      if (port.optional && draw_.below(2) == 0) continue;
      if (values_.empty() || draw_.below(8) >= (port.by_value ? 1 : 7)) {
        const bool whole = port.types.contains(tilework::DataType::kI64);
        arguments.push_back(
            literal(port.name, whole ? AttributeKind::kIntegers : AttributeKind::kNumbers));
        continue;
      }
      Shape& ids = integers_.emplace_back(port.variadic ? draw_.below(4) : 1);
      for (int64_t& id : ids)
        id = static_cast<int64_t>(values_.rbegin()[draw_.below(static_cast<int>(values_.size()))]);
      arguments.push_back({c_string(port.name), INFINIOP_ARGUMENT_VALUES, ids.data(), ids.size()});
    }
    for (const tilework::AttributePort& port : op.attributes) {
      if (port.default_value == nullptr || draw_.below(3) == 2)
        arguments.push_back(literal(
            port.name, port.takes_text && draw_.below(2) == 1 ? AttributeKind::kText : port.kind));
    }
    std::array<infiniopValue_t, 3> outputs{};
    uint64_t count = outputs.size();
    if (accepted(infiniopAddGraphNode(graph_, outputs.data(), &count, c_string(op.name()), nullptr,
                                      arguments.data(), arguments.size())))
      values_.insert(values_.end(), outputs.begin(), outputs.begin() + count);
  }

  // The body sees its own inputs first among its values, and so mostly computes with them.
  void add_loop(int depth = 0) {  // NOLINT(misc-no-recursion)
    if (values_.empty()) return;
    Network body(draw_);
    body.declare(I64, 0);
    const infiniopValue_t condition = body.declare(INFINIOP_BOOL, 0);
    const uint64_t carried = draw_.below(3), captured = draw_.below(3);
    std::vector<infiniopValue_t> given;
    while (given.size() < carried + captured) {
      body.declare(type_of(given.emplace_back(draw_.pick(values_))), INFINIOP_UNKNOWN);
    }
    for (int i = draw_.below(4); i > 0; --i)
      depth < 2 && draw_.below(8) == 0 ? body.add_loop(depth + 1) : body.add_node();
    body.give(draw_.rarely() ? body.latest_of(INFINIOP_BOOL) : condition);
    for (uint64_t i = 0; i < carried; ++i) body.give(body.latest_of(type_of(given[i])));
    const uint64_t stacked = draw_.below(2);
    if (stacked > 0) body.give(body.values_.back());

    const int64_t count = draw_.below(5);
    infiniopTensorDescriptor scalar{I64, 0, nullptr, nullptr};
    infiniopValue_t turns = 0;
    std::array<infiniopValue_t, 3> outputs{};
    if (accepted(infiniopAddGraphConstant(graph_, &turns, &scalar, &count)) &&
        accepted(infiniopAddGraphLoop(graph_, outputs.data(), nullptr, body.graph_, &turns, nullptr,
                                      given.data(), carried, captured)))
      values_.insert(values_.end(), outputs.begin(), outputs.begin() + carried + stacked);
  }

  void run() {
    if (values_.empty()) return;
    accepted(infiniopAddGraphOutput(graph_, "last", values_.back()));
    if (draw_.below(2) == 1) accepted(infiniopAddGraphOutput(graph_, "any", draw_.pick(values_)));
    infiniopSession_t session = nullptr;
    if (!accepted(infiniopCreateSession(handle(), &session, graph_, 1 << 20))) return;
    for (const Feeds& feeds : {feeds_, other_feeds(), other_feeds(), feeds_})
      compare(session, feeds);
    accepted(infiniopDrawSession(session, nullptr, 0, [](void*, const char*) {}, nullptr));
    accepted(infiniopDrawSession(
        session, feeds_.data(), feeds_.size(), [](void*, const char*) {}, nullptr));
    infiniopDestroySession(session);
  }

 private:
  using Feeds = std::vector<infiniopFeed_t>;

  struct Input {
    DT type;
    Shape first, declared;
  };

  infiniopValue_t declare(DT type, int64_t rank) {
    infiniopValue_t value = 0;
    accepted(infiniopAddGraphInput(graph_, &value, c_string(std::to_string(names_.size())), type,
                                   rank, nullptr));
    return values_.emplace_back(value);
  }

  void give(infiniopValue_t value) {
    accepted(infiniopAddGraphOutput(graph_, c_string(std::to_string(names_.size())), value));
  }

  DT type_of(infiniopValue_t value) const {
    DT type{};
    int64_t rank = 0;
    std::array<int64_t, INFINIOP_MAX_RANK> shape{};
    accepted(infiniopGetGraphValueType(graph_, value, &type, &rank, shape.data()));
    return type;
  }

  infiniopValue_t latest_of(DT type) const {
    return *std::ranges::find_if(values_.rbegin(), values_.rend(),
                                 [&](infiniopValue_t value) { return type_of(value) == type; });
  }

  bool fill(Tensor& tensor) {
    const int byte = draw_.pick(std::array{0, 0x3c, 0xff, 0x3d});
    if (!tensor.allocate(byte)) return false;
    if (byte == 0x3d) tensor.make_uneven();
    return true;
  }

  // Open sizes that were equal mostly stay so, or few nodes would take the new shapes.
  Feeds other_feeds() {
    Feeds feeds = feeds_;
    std::map<int64_t, int64_t> changed;
    for (size_t i = 0; i < feeds.size(); ++i) {
      Shape shape = inputs_[i].first;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (inputs_[i].declared[axis] != INFINIOP_UNKNOWN) continue;
        const int64_t drawn = draw_.below(6);
        shape[axis] = draw_.rarely() ? drawn : changed.emplace(shape[axis], drawn).first->second;
      }
      Tensor& tensor = tensors_.emplace_back(draw_, inputs_[i].type, shape);
      if (fill(tensor)) feeds[i] = {feeds[i].name, tensor.descriptor(), tensor.data()};
    }
    return feeds;
  }

  void compare(infiniopSession_t used, const Feeds& feeds) {
    const auto run_on = [&](infiniopSession_t session, Outputs& outputs) {
      const infiniopStatus_t status = infiniopRunSession(
          session, feeds.data(), feeds.size(), allocate_output, nullptr, &outputs, nullptr);
      accepted(status);
      return status;
    };
    infiniopSession_t fresh = nullptr;
    demand(accepted(infiniopCreateSession(handle(), &fresh, graph_, 1 << 20)),
           "a graph is accepted again");
    Outputs found, expected;
    const std::array statuses{run_on(used, found), run_on(fresh, expected)};
    infiniopDestroySession(fresh);
    // What a used session remembers, it need not find the memory to compute.
    if (std::ranges::count(statuses, STATUS_MEMORY_NOT_ALLOCATED) > 0) return;
    demand(statuses[0] == statuses[1], "a used session refuses what a fresh one does");
    demand(statuses[0] != STATUS_SUCCESS || found == expected,
           "a used session gives a fresh one's bits");
  }

  const char* c_string(std::string_view text) { return names_.emplace_back(text).c_str(); }

  infiniopArgument_t literal(std::string_view name, AttributeKind kind) {
    if (kind == AttributeKind::kText)
      return {c_string(name), INFINIOP_ARGUMENT_STRING, draw_.pick(kWords), 0};
    const bool list = kind == AttributeKind::kIntegers || kind == AttributeKind::kNumbers;
    const size_t count = list ? draw_.pick(std::array{1, 2, 4, 3, 0, 17}) : 1;
    if (kind == AttributeKind::kNumber || kind == AttributeKind::kNumbers) {
      std::vector<double>& numbers = numbers_.emplace_back(count);
      for (double& number : numbers) number = draw_.number();
      return {c_string(name), list ? INFINIOP_ARGUMENT_NUMBERS : INFINIOP_ARGUMENT_NUMBER,
              numbers.data(), count};
    }
    Shape& integers = integers_.emplace_back(count);
    for (int64_t& integer : integers) integer = draw_.integer();
    return {c_string(name), list ? INFINIOP_ARGUMENT_INTEGERS : INFINIOP_ARGUMENT_INTEGER,
            integers.data(), count};
  }

  Draw& draw_;
  DT usual_ = draw_.type();
  infiniopGraph_t graph_ = nullptr;
  std::vector<infiniopValue_t> values_;
  std::vector<infiniopFeed_t> feeds_;
  std::vector<Input> inputs_;
  std::deque<Tensor> tensors_;
  std::deque<std::string> names_;
  std::deque<Shape> integers_;
  std::deque<std::vector<double>> numbers_;
};

}  // namespace
}  // namespace fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuzz::Draw draw(data, size);
  infiniopSetNumThreads(1);
  fuzz::Network network(draw);
  network.add_source(false);
  for (int i = 0; i < 12 && !draw.empty(); ++i) {
    const int kind = draw.below(9);
    kind < 6 ? network.add_node() : kind < 8 ? network.add_source(kind == 6) : network.add_loop();
  }
  network.run();
  return 0;
}
