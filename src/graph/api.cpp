// Graph mode's part of the C ABI.
#include "abi/boundary.h"
#include "abi/handle.h"
#include "graph/builder.h"
#include "graph/graphviz.h"
#include "graph/session.h"
#include "tilework/graph.h"

using namespace tilework;
using abi::non_null;

struct infiniopGraph : graph::Builder {};
struct infiniopSession : graph::Session {
  using Session::Session;
};

namespace {

static_assert(INFINIOP_UNKNOWN == kUnknown);

std::string_view read_text(const char* text, std::string_view name) {
  return &non_null(text, name);
}

template <class T>
std::span<const T> read_list(const void* data, uint64_t count, std::string_view name) {
  constexpr uint64_t kLongest = 1 << 24;
  require(count <= kLongest, Status::kBadParam, name, " has ", count,
          " items; expected at most 2^24");
  require(count == 0 || data != nullptr, Status::kBadParam, name, " is null; expected ", count,
          " items");
  return {static_cast<const T*>(data), count};
}

graph::Argument read_argument(const infiniopArgument_t& argument) {
  const std::string_view name = read_text(argument.name, "an argument's name");
  const std::string data = text("the data of ", quoted(name));
  const auto list = [&]<class T>(T) {
    const auto items = read_list<T>(argument.data, argument.count, data);
    return std::vector<T>(items.begin(), items.end());
  };
  switch (argument.kind) {
    case INFINIOP_ARGUMENT_VALUES:
      return {name, list(infiniopValue_t{})};
    case INFINIOP_ARGUMENT_INTEGER:
      return {name, Attribute(read_list<int64_t>(argument.data, 1, data)[0])};
    case INFINIOP_ARGUMENT_INTEGERS:
      return {name, Attribute(list(int64_t{}))};
    case INFINIOP_ARGUMENT_NUMBER:
      return {name, Attribute(read_list<double>(argument.data, 1, data)[0])};
    case INFINIOP_ARGUMENT_NUMBERS:
      return {name, Attribute(list(double{}))};
    case INFINIOP_ARGUMENT_STRING:
      return {
          name,
          Attribute(Word{std::string(read_text(static_cast<const char*>(argument.data), data))})};
    default:
      fail(Status::kBadParam, quoted(name), " has kind ", argument.kind,
           "; expected one of the INFINIOP_ARGUMENT constants");
  }
}

graph::SessionOptions read_options(const infiniopSessionOptions_t& options) {
  require(options.struct_size == sizeof options, Status::kBadParam, "options.struct_size is ",
          options.struct_size, "; expected ", sizeof options,
          ", as INFINIOP_SESSION_OPTIONS_INIT sets it");
  require(options.threads >= 0 && options.threads <= cpu::kMaxThreads, Status::kBadParam,
          "threads is ", options.threads, "; expected 1 to ", cpu::kMaxThreads,
          ", or 0 for the process's count");
  require(options.algorithm == INFINIOP_CONV2D_AUTO || options.algorithm == INFINIOP_CONV2D_DIRECT,
          Status::kBadParam, "algorithm is ", options.algorithm,
          "; expected INFINIOP_CONV2D_AUTO or _DIRECT");
  return {.threads = options.threads, .direct = options.algorithm == INFINIOP_CONV2D_DIRECT};
}

// The list's memory is kept from call to call, but a callback that runs a session gets its own.
class Feeds {
 public:
  Feeds(const infiniopFeed_t* feeds, uint64_t count) : list_(std::move(spare_)) {
    list_.clear();
    for (const infiniopFeed_t& feed : read_list<infiniopFeed_t>(feeds, count, "feeds")) {
      const infiniopTensorDescriptor& tensor = non_null(feed.tensor, "a feed's tensor");
      const auto [type, shape] = abi::read_header("a feed", tensor);
      list_.push_back({read_text(feed.name, "a feed's name"),
                       type,
                       shape,
                       {tensor.strides, tensor.strides != nullptr ? shape.size() : 0},
                       feed.data});
    }
  }
  Feeds(const Feeds&) = delete;
  Feeds& operator=(const Feeds&) = delete;
  ~Feeds() { spare_ = std::move(list_); }

  std::span<const graph::Feed> list() const { return list_; }

 private:
  static inline thread_local std::vector<graph::Feed> spare_;
  std::vector<graph::Feed> list_;
};

}  // namespace

infiniopStatus_t infiniopCreateGraph(infiniopGraph_t* graph) {
  return abi::guard("Graph", [&] {
    auto& result = abi::receiver(graph, "graph");
    result = new infiniopGraph;
  });
}

infiniopStatus_t infiniopDestroyGraph(infiniopGraph_t graph) {
  delete graph;
  return INFINIOP_STATUS_SUCCESS;
}

infiniopStatus_t infiniopAddGraphInput(infiniopGraph_t graph, infiniopValue_t* value,
                                       const char* name, infiniopDataLayout_t dt, int64_t ndim,
                                       const int64_t* shape) {
  return abi::guard("Graph", [&] {
    infiniopValue_t& result = non_null(value, "value");
    require(ndim >= INFINIOP_UNKNOWN && ndim <= kMaxRank, Status::kBadShape, "the input has rank ",
            ndim, "; expected at most ", kMaxRank);
    Inferred sizes;
    if (ndim >= 0) sizes.emplace(read_list<int64_t>(shape, ndim, "shape").data(), shape + ndim);
    result = non_null(graph, "graph")
                 .add_input(read_text(name, "name"), abi::read_type("the input", dt), sizes);
  });
}

infiniopStatus_t infiniopAddGraphConstant(infiniopGraph_t graph, infiniopValue_t* value,
                                          infiniopTensorDescriptor_t tensor, const void* data) {
  return abi::guard("Graph", [&] {
    infiniopValue_t& result = non_null(value, "value");
    const Tensor constant = abi::read_tensor("the constant", non_null(tensor, "tensor"));
    require(data != nullptr || constant.elements() == 0, Status::kBadParam, "data is null");
    result = non_null(graph, "graph").add_constant(constant, data);
  });
}

infiniopStatus_t infiniopAddGraphNode(infiniopGraph_t graph, infiniopValue_t* outputs,
                                      uint64_t* output_count, const char* op, const char* name,
                                      const infiniopArgument_t* arguments,
                                      uint64_t argument_count) {
  return abi::guard("Graph", [&] {
    const Operator& found = find_operator(read_text(op, "op"));
    const size_t count = found.prototype->outputs.size();
    non_null(outputs, "outputs");
    require(non_null(output_count, "output_count") >= count, Status::kBadParam, "output_count is ",
            *output_count, "; expected room for the ", count, " outputs of ", found.name());
    std::vector<graph::Argument> given;
    for (const auto& argument :
         read_list<infiniopArgument_t>(arguments, argument_count, "arguments"))
      given.push_back(read_argument(argument));
    std::ranges::copy(
        non_null(graph, "graph").add_node(found, name != nullptr ? name : "", given).outputs,
        outputs);
    *output_count = count;
  });
}

infiniopStatus_t infiniopFindOperatorOutput(const char* op, const char* name, uint64_t* index) {
  return abi::guard("Graph", [&] {
    const std::span<const Port> ports = find_operator(read_text(op, "op")).prototype->outputs;
    const std::string_view wanted = read_text(name, "name");
    const auto found = std::ranges::find_if(ports, [&](const Port& port) {
      return port.name == wanted || (port.alias == wanted && !wanted.empty());
    });
    require(found != ports.end(), Status::kBadParam, op, " has no output ", quoted(wanted),
            "; expected ", listed(ports, [](const Port& port) { return port.name; }));
    non_null(index, "index") = found - ports.begin();
  });
}

infiniopStatus_t infiniopAddGraphOutput(infiniopGraph_t graph, const char* name,
                                        infiniopValue_t value) {
  return abi::guard("Graph",
                    [&] { non_null(graph, "graph").add_output(read_text(name, "name"), value); });
}

infiniopStatus_t infiniopGetGraphValueType(infiniopGraph_t graph, infiniopValue_t value,
                                           infiniopDataLayout_t* dt, int64_t* ndim,
                                           int64_t* shape) {
  return abi::guard("Graph", [&] {
    const graph::Value& found = non_null(graph, "graph").value(value);
    non_null(shape, "shape");
    non_null(dt, "dt") = abi::layout_of(found.type);
    non_null(ndim, "ndim") = found.shape ? std::ssize(*found.shape) : INFINIOP_UNKNOWN;
    if (found.shape) std::ranges::copy(*found.shape, shape);
  });
}

infiniopStatus_t infiniopCreateSession(infiniopHandle_t handle, infiniopSession_t* session,
                                       infiniopGraph_t graph, uint64_t memory_limit) {
  infiniopSessionOptions_t options = INFINIOP_SESSION_OPTIONS_INIT;
  options.memory_limit = memory_limit;
  return infiniopCreateSessionWithOptions(handle, session, graph, &options);
}

infiniopStatus_t infiniopCreateSessionWithOptions(infiniopHandle_t handle,
                                                  infiniopSession_t* session, infiniopGraph_t graph,
                                                  const infiniopSessionOptions_t* options) {
  return abi::guard("Session", [&] {
    constexpr infiniopSessionOptions_t kDefaults = INFINIOP_SESSION_OPTIONS_INIT;
    auto& result = abi::receiver(session, "session");
    const infiniopSessionOptions_t& given = options != nullptr ? *options : kDefaults;
    const graph::SessionOptions checked = read_options(given);
    const auto limit = static_cast<int64_t>(std::min<uint64_t>(given.memory_limit, kSizeLimit));
    result = new infiniopSession(non_null(graph, "graph").graph(), non_null(handle, "handle").now(),
                                 limit, checked);
  });
}

infiniopStatus_t infiniopDestroySession(infiniopSession_t session) {
  delete session;
  return INFINIOP_STATUS_SUCCESS;
}

infiniopStatus_t infiniopRunSession(infiniopSession_t session, const infiniopFeed_t* feeds,
                                    uint64_t feed_count, infiniopAllocateOutput_t allocate,
                                    infiniopReportStep_t report, void* context, void* stream) {
  return abi::guard("Session", [&] {
    non_null(allocate, "allocate");
    const graph::Allocator allocator = [=](const std::string& name, const Tensor& tensor) {
      abi::OwnedDescriptor descriptor(abi::layout_of(tensor.type), tensor.shape, nullptr);
      return allocate(context, name.c_str(), &descriptor);
    };
    const graph::Observer observer = [=](const graph::Step& step, double seconds) {
      report(context, step.node.c_str(), std::string(step.op).c_str(),
             step.plan->describe().c_str(), seconds);
    };
    non_null(session, "session")
        .run(Feeds(feeds, feed_count).list(), allocator, stream,
             report != nullptr ? &observer : nullptr);
  });
}

infiniopStatus_t infiniopDrawSession(infiniopSession_t session, const infiniopFeed_t* feeds,
                                     uint64_t feed_count,
                                     void (*write)(void* context, const char* text),
                                     void* context) {
  return abi::guard("Session", [&] {
    non_null(write, "write");
    write(context,
          to_graphviz(non_null(session, "session").optimised(Feeds(feeds, feed_count).list()))
              .c_str());
  });
}
