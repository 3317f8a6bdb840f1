// The graphs and sessions behind tw.Graph and tw.Session.
#include <map>

#include "exchange.h"
#include "signals.h"

namespace native {
namespace {

class Graph {
 public:
  Graph() {
    infiniopGraph_t made = nullptr;
    check(infiniopCreateGraph(&made));
    graph_.reset(made, infiniopDestroyGraph);
  }

  // `source` is a model's bytes, or its path in the file system's encoding.
  Graph(const nb::bytes& source, bool is_path, uint64_t memory_limit, const nb::tuple& fed) {
    std::vector<const char*> names;
    for (const nb::handle name : fed) names.push_back(read_text(name, {"Graph", "a fed name"}));
    infiniopGraph_t made = nullptr;
    const char* const data = source.c_str();
    const size_t size = source.size();
    check(unlocked([&] {
      return is_path ? infiniopLoadOnnxFileWithInputs(&made, data, memory_limit, names.data(),
                                                      names.size())
                     : infiniopLoadOnnxBytesWithInputs(&made, data, size, memory_limit,
                                                       names.data(), names.size());
    }));
    graph_.reset(made, infiniopDestroyGraph);
  }

  infiniopGraph_t get() const { return graph_.get(); }
  const std::vector<nb::object>& borrowed() const { return borrowed_; }

  std::vector<infiniopTerminalInfo_t> terminals(bool outputs) const {
    uint64_t count = 0;
    check((outputs ? infiniopGetGraphOutputCount : infiniopGetGraphInputCount)(get(), &count));
    std::vector<infiniopTerminalInfo_t> all(count);
    for (uint64_t i = 0; i < count; ++i)
      check((outputs ? infiniopGetGraphOutput : infiniopGetGraphInput)(get(), i, &all[i]));
    return all;
  }

  // Each is (name, value, None or a (size, name) for each axis). Text from a model comes as bytes.
  nb::list describe_terminals(bool outputs) const {
    nb::list all;
    for (const infiniopTerminalInfo_t& each : terminals(outputs)) {
      nb::list axes;
      for (int64_t axis = 0; axis < each.ndim; ++axis)
        axes.append(nb::make_tuple(each.shape[axis], nb::bytes(each.axis_names[axis])));
      all.append(nb::make_tuple(nb::bytes(each.name), each.value,
                                each.ndim < 0 ? nb::none() : nb::object(axes)));
    }
    return all;
  }

  int32_t kind_of(infiniopValue_t value) const {
    int32_t kind = 0;
    check(infiniopGetGraphValueKind(get(), value, &kind));
    return kind;
  }

  int32_t narrow_type(bool of_output, uint64_t index) const {
    int32_t type = 0;
    check((of_output ? infiniopGetModelOutputNarrowType : infiniopGetModelInputNarrowType)(
        get(), index, &type));
    return type;
  }

  nb::tuple describe_model() const {
    infiniopModelInfo_t info;
    check(infiniopGetModelInfo(get(), &info));
    nb::list texts, metadata;
    for (const char* text :
         {info.producer, info.domain, info.description, info.graph_name, info.graph_description})
      texts.append(nb::bytes(text));
    for (uint64_t i = 0; i < info.metadata_count; ++i) {
      const char *key = nullptr, *value = nullptr;
      uint64_t size = 0;
      check(infiniopGetModelMetadata(get(), i, &key, &value, &size));
      metadata.append(nb::make_tuple(nb::bytes(key), nb::bytes(value, size)));
    }
    return nb::make_tuple(texts, info.version, metadata);
  }

  const char* parts() const {
    const char* names = nullptr;
    check(infiniopGetGraphParts(get(), &names));
    return names;
  }

  template <auto NameAt>
  nb::list model_names() const {
    for (nb::list names;;) {
      const char* name = nullptr;
      check(NameAt(get(), names.size(), &name));
      if (name == nullptr) return names;
      names.append(nb::bytes(name));
    }
  }

  infiniopValue_t input(nb::handle name, nb::handle dtype, nb::handle shape) const {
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
    return value;
  }

  infiniopValue_t constant(nb::handle object, bool copy) {
    Array array =
        read_array(is_torch(object) ? object.attr("detach")() : object, {"Graph", "the constant"});
    if (array.device != kCpu) array = download(array);
    infiniopValue_t value = 0;
    const bool borrows = !copy && !array.copied;
    if (borrows) borrowed_.push_back(array.owner);
    check((borrows ? infiniopAddGraphBorrowedConstant : infiniopAddGraphConstant)(
        get(), &value, array.describe().get(), array.data));
    return value;
  }

  nb::list node(nb::handle op, nb::handle name, const nb::list& given) const {
    const std::vector<infiniopArgument_t> arguments = read_arguments(given);
    std::array<infiniopValue_t, INFINIOP_MAX_OUTPUTS> outputs;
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
  std::vector<nb::object> borrowed_;  // the owners of constants' memory
  std::shared_ptr<infiniopGraph> graph_;
};

class State {
 public:
  explicit State(infiniopState_t made) : state_(made, infiniopDestroyState) {}

  infiniopState_t get() const { return state_.get(); }

  State copy() const {
    infiniopState_t made = nullptr;
    check(unlocked([&] { return infiniopCopyState(get(), &made); }));
    return State(made);
  }

  uint64_t length() const {
    uint64_t length = 0;
    check(infiniopGetStateLength(get(), &length));
    return length;
  }

  void truncate(int64_t length) const { check(infiniopTruncateState(get(), length)); }

 private:
  std::shared_ptr<infiniopState> state_;
};

class Session {
 public:
  Session(const Graph& graph, int device, uint64_t memory_limit, int threads, bool direct,
          uint64_t seed)
      : device_(device), borrowed_(graph.borrowed()) {
    read_thread_count();
    for (const infiniopTerminalInfo_t& input : graph.terminals(/*outputs=*/false))
      inputs_[input.name] = {input.dt, graph.kind_of(input.value)};
    infiniopSession_t made = nullptr;
    const infiniopSessionOptions_t options{sizeof options, memory_limit, threads,
                                           direct ? INFINIOP_CONV2D_DIRECT : INFINIOP_CONV2D_AUTO,
                                           seed};
    check(infiniopCreateSessionWithOptions(handle_of(device), &made, graph.get(), &options));
    session_.reset(made, infiniopDestroySession);
  }

  // `carry` is None, or a list of (output, input).
  State new_state(nb::handle carry) const {
    std::vector<infiniopCarry_t> carries;
    for (const nb::handle each : carry.is_none() ? nb::list() : nb::borrow<nb::list>(carry)) {
      carries.push_back({read_text(each[0], {"State", "a carried output"}),
                         read_text(each[1], {"State", "a carried input"})});
    }
    const size_t count = carries.size();
    carries.emplace_back();  // so that an empty list is not null
    infiniopState_t made = nullptr;
    check(infiniopCreateState(session_.get(), &made, carry.is_none() ? nullptr : carries.data(),
                              count));
    return State(made);
  }

  // `outputs` is None or a list of names, and `out` has the arrays that receive some of them.
  nb::list run(const nb::dict& inputs, nb::handle steps, nb::handle checks, const State* state,
               nb::handle outputs, const nb::dict& out, nb::handle stop) const {
    Exchange exchange(steps);
    // While it is exported, the array cannot be resized.
    Py_buffer flag{};
    if (!stop.is_none() && PyObject_GetBuffer(stop.ptr(), &flag, PyBUF_SIMPLE) != 0)
      throw nb::python_error();
    const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> exported(&flag, PyBuffer_Release);
    if (!stop.is_none() && flag.len == 0)
      Argument{"Session", "stop"}.refuse(PyExc_ValueError, "is empty; expected a byte");
    exchange.stop = static_cast<const char*>(flag.buf);
    for (const auto [key, array] : out) {
      const char *name = read_text(key, {"Session", "an output's name"}), *overwritable = nullptr;
      check(infiniopGetOverwritableInput(session_.get(), name, &overwritable));
      exchange.offer(array, "Session", name, overwritable);
    }
    read(inputs, exchange);
    infiniopRunOptions_t options = INFINIOP_RUN_OPTIONS_INIT;
    options.profile = steps.is_none() ? nullptr : Exchange::report_step;
    options.should_stop = [](void* context) {
      const char* const byte = static_cast<Exchange*>(context)->stop;
      return byte != nullptr && __atomic_load_n(byte, __ATOMIC_RELAXED) != 0
                 ? 1
                 : signal_has_raised(context);
    };
    options.state = state != nullptr ? state->get() : nullptr;
    std::vector<const char*> names;
    if (!outputs.is_none()) {
      for (const nb::handle name : outputs)
        names.push_back(read_text(name, {"Session", "an output's name"}));
      options.output_count = names.size();
      names.push_back(nullptr);  // likewise
      options.outputs = names.data();
    }
    const auto run = [&] {
      return infiniopRunSessionWithOptions(session_.get(), exchange.feeds().data(),
                                           exchange.feeds().size(), Exchange::allocate_output,
                                           &options, &exchange, exchange.place().stream);
    };
    watch_for_signals();
    const infiniopStatus_t status = unlocked(run);
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    return exchange.finish(status, read_truth(checks));
  }

  nb::object draw(const nb::dict& inputs) const {
    Exchange exchange;
    read(inputs, exchange);
    settle(exchange.place(), true);
    std::string text;
    const auto write = [](void* context, const char* all) {
      *static_cast<std::string*>(context) = all;
    };
    check(infiniopDrawSession(session_.get(), exchange.feeds().data(), exchange.feeds().size(),
                              write, &text));
    return nb::str(text.data(), text.size());
  }

 private:
  // `inputs` is the caller's copy, which keeps the names alive.
  void read(const nb::dict& inputs, Exchange& exchange) const {
    for (const auto [key, value] : inputs) {
      const char* name = read_text(key, {"Session", "an input's name"});
      const auto found = inputs_.find(std::string_view(name));
      const int32_t kind = found != inputs_.end() ? found->second.kind : INFINIOP_KIND_TENSOR;
      const auto add = [&](nb::handle tensor) {
        const bool takes_type = found != inputs_.end() && !is_array(tensor);
        exchange.add(read_array(tensor, {"Session", name},
                                takes_type ? std::optional(found->second.type) : std::nullopt));
      };
      if (value.is_none() && kind >= INFINIOP_KIND_OPTIONAL_TENSOR) continue;
      if (kind != INFINIOP_KIND_SEQUENCE && kind != INFINIOP_KIND_OPTIONAL_SEQUENCE) {
        add(value);
        continue;
      }
      if (!nb::isinstance<nb::list>(value) && !nb::isinstance<nb::tuple>(value))
        Argument{"Session", name}.refuse(PyExc_TypeError, value, "a list of arrays");
      exchange.open_sequence(name);
      for (const nb::handle tensor : nb::tuple(value)) add(tensor);
    }
    exchange.move_to(device_, "Session");
  }

  int device_;
  std::vector<nb::object> borrowed_;
  std::shared_ptr<infiniopSession> session_;
  struct Declared {
    Type type;
    int32_t kind;
  };
  std::map<std::string, Declared, std::less<>> inputs_;
};

}  // namespace

void bind_graphs(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<Graph>(module, "Graph")
      .def(nb::init<>())
      .def(nb::init<const nb::bytes&, bool, uint64_t, const nb::tuple&>())
      .def("terminals", &Graph::describe_terminals)
      .def("kind_of", &Graph::kind_of)
      .def("narrow_type", &Graph::narrow_type)
      .def("model", &Graph::describe_model)
      .def("defaulted_inputs", &Graph::model_names<infiniopGetModelDefaultedInput>)
      .def("listed_outputs", &Graph::model_names<infiniopGetModelListedOutput>)
      .def("parts", &Graph::parts)
      .def("input", &Graph::input, any, any, any)
      .def("constant", &Graph::constant, any, nb::arg())
      .def("node", &Graph::node, any, any, nb::arg())
      .def("output", &Graph::output, any, nb::arg())
      .def("type_of", &Graph::type_of);
  nb::class_<State>(module, "State")
      .def("copy", &State::copy)
      .def("length", &State::length)
      .def("truncate", &State::truncate);
  nb::class_<Session>(module, "Session")
      .def(nb::init<const Graph&, int, uint64_t, int, bool, uint64_t>())
      .def("new_state", &Session::new_state, any)
      .def("run", &Session::run, nb::arg(), any, any, any, any, nb::arg(), any)
      .def("draw", &Session::draw);
  module.def("find_output", [](const char* op, nb::handle name) {
    uint64_t index = 0;
    check(infiniopFindOperatorOutput(op, read_text(name, {"Graph", "an output's name"}), &index));
    return index;
  });
  module.def("onnx_operators", [] {
    nb::list all;
    for (infiniopOnnxOperator_t op; infiniopGetOnnxOperator(all.size(), &op) != 0;)
      all.append(nb::make_tuple(op.domain, op.name, op.family));
    return all;
  });
  module.attr("MAX_THREADS") = INFINIOP_MAX_THREADS;
  module.attr("MACHINE_MEMORY_LIMIT") = INFINIOP_MACHINE_MEMORY_LIMIT;
  module.def("machine_memory", infiniopGetMachineMemory);
}

}  // namespace native
