// The graphs and sessions behind tw.Graph and tw.Session.
#include <cstring>
#include <deque>
#include <map>
#include <utility>

#include "invoke.h"

namespace native {
namespace {

// Valid as long as the object.
const char* read_text(nb::handle object, Argument argument) {
  if (!PyUnicode_Check(object.ptr())) argument.refuse(PyExc_TypeError, object, "a string");
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (text == nullptr) throw nb::python_error();
  if (std::cmp_not_equal(std::strlen(text), size))
    argument.refuse(PyExc_ValueError, object, "a string without a null character");
  return text;
}

class Graph {
 public:
  Graph() {
    infiniopGraph_t made = nullptr;
    check(infiniopCreateGraph(&made));
    graph_.reset(made, infiniopDestroyGraph);
  }

  infiniopGraph_t get() const { return graph_.get(); }
  const auto& input_types() const { return input_types_; }

  infiniopValue_t input(nb::handle name, nb::handle dtype, nb::handle shape) {
    const std::string_view wanted = read_text(dtype, {"Graph", "dtype"});
    const auto* found = std::ranges::find(
        kTypes, wanted, [](const NamedType& each) { return std::string_view(each.name); });
    if (found == kTypes.end())
      Argument{"Graph", "dtype"}.refuse(PyExc_TypeError, dtype, "a float, integer or bool type");
    std::array<int64_t, INFINIOP_MAX_RANK> sizes{};
    const int64_t rank = shape.is_none()
                             ? INFINIOP_UNKNOWN
                             : read_integers(shape, sizes, {"Graph", "shape"}, "at most 16 sizes");
    const char* text = read_text(name, {"Graph", "name"});
    infiniopValue_t value = 0;
    check(infiniopAddGraphInput(get(), &value, text, found->type, rank, sizes.data()));
    input_types_[text] = found->type;
    return value;
  }

  infiniopValue_t constant(nb::handle object) const {
    Array array =
        read_array(is_torch(object) ? object.attr("detach")() : object, {"Graph", "the constant"});
    if (array.device != kCpu) array = download(array);
    infiniopValue_t value = 0;
    check(infiniopAddGraphConstant(get(), &value, array.describe().get(), array.data));
    return value;
  }

  // Each argument is (name, kind, packed items or a string).
  nb::list node(nb::handle op, nb::handle name, const nb::list& given) const {
    std::vector<infiniopArgument_t> arguments;
    for (const nb::handle each : given) {
      auto& argument = arguments.emplace_back(infiniopArgument_t{
          read_text(each[0], {"Graph", "a keyword"}), nb::cast<int32_t>(each[1])});
      if (argument.kind == INFINIOP_ARGUMENT_STRING) {
        argument.data = read_text(each[2], {"Graph", argument.name});
      } else {
        const auto items = nb::cast<nb::bytes>(each[2]);
        argument.data = items.data();
        argument.count = items.size() / 8;
      }
    }
    std::array<infiniopValue_t, 4> outputs{};
    uint64_t count = outputs.size();
    check(infiniopAddGraphNode(get(), outputs.data(), &count, read_text(op, {"Graph", "op"}),
                               name.is_none() ? nullptr : read_text(name, {"Graph", "name"}),
                               arguments.data(), arguments.size()));
    nb::list values;
    for (size_t i = 0; i < count; ++i) values.append(outputs[i]);
    return values;
  }

  void output(nb::handle name, infiniopValue_t value) const {
    check(infiniopAddGraphOutput(get(), read_text(name, {"Graph", "name"}), value));
  }

  nb::tuple type_of(infiniopValue_t value) const {
    Layout layout;
    int64_t rank = 0;
    check(infiniopGetGraphValueType(get(), value, &layout.type, &rank, layout.shape.data()));
    nb::list sizes;
    for (int64_t axis = 0; axis < rank; ++axis) sizes.append(layout.shape[axis]);
    return nb::make_tuple(kTypes[index_of(layout.type)].name,
                          rank < 0 ? nb::none() : nb::object(sizes));
  }

 private:
  std::shared_ptr<infiniopGraph> graph_;
  std::map<std::string, Type, std::less<>> input_types_;
};

// One call's inputs, and what the library's callbacks leave. They run without the GIL.
struct Exchange {
  template <class Body>
  static void with_python(void* context, const Body& body) {
    auto& exchange = *static_cast<Exchange*>(context);
    const nb::gil_scoped_acquire locked;
    try {
      if (!exchange.failure) body(exchange);
    } catch (...) {
      exchange.failure = std::current_exception();
    }
  }

  static void* allocate_output(void* context, const char* name, infiniopTensorDescriptor_t tensor) {
    void* data = nullptr;
    with_python(context, [&](Exchange& self) {
      const Array result =
          allocate(Layout::contiguous(tensor->dt, {tensor->shape, tensor->ndim}), self.place);
      self.outputs.emplace_back(nb::str(name), result);
      data = result.data;
    });
    return data;
  }

  static void report_step(void* context, const char* node, const char* op, const char* plan,
                          double seconds) {
    with_python(context, [&](Exchange& self) {
      self.steps.attr("append")(nb::make_tuple(node, op, plan, seconds));
    });
  }

  nb::dict given;  // a copy, which keeps the names alive
  std::deque<std::pair<Array, infiniopTensorDescriptor>> inputs;
  std::vector<infiniopFeed_t> feeds;
  Array like;   // whose kind the results have
  Array place;  // beside which they are computed: the same, unless a GPU is fed from the host
  std::vector<std::pair<nb::object, Array>> outputs;
  nb::object steps;
  std::exception_ptr failure;
};

class Session {
 public:
  Session(const Graph& graph, int device, uint64_t memory_limit, int threads, bool direct)
      : device_(device), input_types_(graph.input_types()) {
    infiniopSession_t made = nullptr;
    const infiniopSessionOptions_t options{sizeof options, memory_limit, threads,
                                           direct ? INFINIOP_CONV2D_DIRECT : INFINIOP_CONV2D_AUTO};
    check(infiniopCreateSessionWithOptions(handle_of(device), &made, graph.get(), &options));
    session_.reset(made, infiniopDestroySession);
  }

  // `steps` is None, or a list that receives (node, op, plan, seconds).
  nb::dict run(const nb::dict& inputs, nb::handle steps, nb::handle checks) const {
    Exchange exchange{.given = inputs, .steps = nb::borrow(steps)};
    read(exchange);
    choose_threads(exchange.like);
    const infiniopReportStep_t report = steps.is_none() ? nullptr : Exchange::report_step;
    const infiniopStatus_t status = unlocked([&] {
      return infiniopRunSession(session_.get(), exchange.feeds.data(), exchange.feeds.size(),
                                Exchange::allocate_output, report, &exchange,
                                exchange.place.stream);
    });
    if (exchange.failure) std::rethrow_exception(exchange.failure);
    // Once it has its outputs, a run on the CPU fails only on a bad index.
    check(status,
          exchange.outputs.empty() || device_ != kCpu ? PyExc_ValueError : PyExc_IndexError);
    settle(exchange.place, read_truth(checks));
    nb::dict results;
    for (const auto& [name, array] : exchange.outputs) {
      results[name] =
          to_python(exchange.like.device == device_ ? array : copy_to_host(array, exchange.like),
                    exchange.like);
    }
    return results;
  }

  nb::object draw(const nb::dict& inputs) const {
    Exchange exchange{.given = inputs};
    read(exchange);
    settle(exchange.place, true);
    std::string text;
    const auto write = [](void* context, const char* all) {
      *static_cast<std::string*>(context) = all;
    };
    check(infiniopDrawSession(session_.get(), exchange.feeds.data(), exchange.feeds.size(), write,
                              &text));
    return nb::str(text.data(), text.size());
  }

 private:
  void read(Exchange& exchange) const {
    for (const auto [key, value] : exchange.given) {
      const char* name = read_text(key, {"Session", "an input's name"});
      const auto type = input_types_.find(std::string_view(name));
      auto& [array, tensor] = exchange.inputs.emplace_back();
      array = read_array(value, {"Session", name},
                         type != input_types_.end() ? std::optional(type->second) : std::nullopt);
      if (weight_of(&array) > weight_of(&exchange.like)) exchange.like = array;
    }
    const bool from_host = device_ != kCpu && exchange.like.device != device_;
    exchange.place = from_host                         ? own_place(device_)
                     : device_ == exchange.like.device ? exchange.like
                                                       : Array();
    for (auto& [array, tensor] : exchange.inputs) {
      if (from_host && array.device == kCpu) upload(array, exchange.place);
      admit(array, exchange.place, "Session");
      tensor = {array.type, static_cast<uint64_t>(array.rank),
                reinterpret_cast<uint64_t*>(array.shape.data()), array.strides.data()};
      exchange.feeds.push_back({array.name, &tensor, array.data});
    }
  }

  int device_;
  std::shared_ptr<infiniopSession> session_;
  std::map<std::string, Type, std::less<>> input_types_;
};

}  // namespace

void bind_graphs(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<Graph>(module, "Graph")
      .def(nb::init<>())
      .def("input", &Graph::input, any, any, any)
      .def("constant", &Graph::constant, any)
      .def("node", &Graph::node, any, any, nb::arg())
      .def("output", &Graph::output, any, nb::arg())
      .def("type_of", &Graph::type_of);
  nb::class_<Session>(module, "Session")
      .def(nb::init<const Graph&, int, uint64_t, int, bool>())
      .def("run", &Session::run, nb::arg(), any, any)
      .def("draw", &Session::draw);
  module.def("find_output", [](const char* op, nb::handle name) {
    uint64_t index = 0;
    check(infiniopFindOperatorOutput(op, read_text(name, {"Graph", "an output's name"}), &index));
    return index;
  });
  module.attr("MAX_THREADS") = INFINIOP_MAX_THREADS;
  module.attr("DEFAULT_MEMORY_LIMIT") = INFINIOP_DEFAULT_MEMORY_LIMIT;
}

}  // namespace native
