// Graph mode's part of the C ABI.
#include "abi/graph.h"
#include "abi/arguments.h"
#include "abi/handle.h"
#include "abi/options.h"
#include "graph/control/operators.h"
#include "graph/graphviz.h"
#include "os/quota.h"

using namespace tilework;
using abi::Feeds, abi::non_null, abi::read_list, abi::read_text;

struct infiniopState : graph::State {};

static_assert(INFINIOP_UNKNOWN == kUnknown && INFINIOP_MAX_OUTPUTS == kLongestList);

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

infiniopStatus_t infiniopAddGraphBorrowedConstant(infiniopGraph_t graph, infiniopValue_t* value,
                                                  infiniopTensorDescriptor_t tensor,
                                                  const void* data) {
  return abi::guard("Graph", [&] {
    infiniopValue_t& result = non_null(value, "value");
    const Tensor constant = abi::read_tensor("the constant", non_null(tensor, "tensor"));
    require(data != nullptr || constant.elements() == 0, Status::kBadParam, "data is null");
    require(reinterpret_cast<intptr_t>(data) % size_of(constant.type) == 0, Status::kBadParam,
            "data is misaligned");
    result = non_null(graph, "graph").add_borrowed_constant(constant, data);
  });
}

infiniopStatus_t infiniopAddGraphNode(infiniopGraph_t graph, infiniopValue_t* outputs,
                                      uint64_t* output_count, const char* op, const char* name,
                                      const infiniopArgument_t* arguments,
                                      uint64_t argument_count) {
  return abi::guard("Graph", [&] {
    const Operator& found = find_operator(read_text(op, "op"));
    non_null(outputs, "outputs");
    uint64_t& count = non_null(output_count, "output_count");
    const graph::Node& node = non_null(graph, "graph")
                                  .add_node(found, name != nullptr ? name : "",
                                            abi::read_arguments(arguments, argument_count), count);
    std::ranges::copy(node.outputs, outputs);
    count = node.outputs.size();
  });
}

infiniopStatus_t infiniopAddGraphLoop(infiniopGraph_t graph, infiniopValue_t* outputs,
                                      const char* name, infiniopGraph_t body,
                                      const infiniopValue_t* turns,
                                      const infiniopValue_t* condition,
                                      const infiniopValue_t* values, uint64_t carried_count,
                                      uint64_t captured_count) {
  return abi::guard("Graph", [&] {
    non_null(outputs, "outputs");
    const auto carried = read_list<infiniopValue_t>(values, carried_count, "values");
    const auto captured =
        read_list<infiniopValue_t>(carried.data() + carried.size(), captured_count, "values");
    const auto given = [](const infiniopValue_t* value) {
      return value != nullptr ? std::optional<graph::ValueId>(*value) : std::nullopt;
    };
    const graph::Node& node = graph::add_loop(non_null(graph, "graph"), name != nullptr ? name : "",
                                              {non_null(body, "body").graph(),
                                               given(turns),
                                               given(condition),
                                               {carried.begin(), carried.end()},
                                               {captured.begin(), captured.end()}});
    std::ranges::copy(node.outputs, outputs);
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

infiniopStatus_t infiniopGetGraphValueKind(infiniopGraph_t graph, infiniopValue_t value,
                                           int32_t* kind) {
  return abi::guard("Graph", [&] {
    non_null(kind, "kind") = static_cast<int32_t>(non_null(graph, "graph").value(value).kind);
  });
}

uint64_t infiniopGetMachineMemory() { return os::machine_memory(); }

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
    auto& result = abi::receiver(session, "session");
    const auto given = abi::read_options<infiniopSessionOptions_t>(
        options, INFINIOP_SESSION_OPTIONS_INIT, "INFINIOP_SESSION_OPTIONS_INIT",
        offsetof(infiniopSessionOptions_t, seed));
    require(given.threads >= 0 && given.threads <= cpu::kMaxThreads, Status::kBadParam,
            "threads is ", given.threads, "; expected 1 to ", cpu::kMaxThreads,
            ", or 0 for the process's count");
    const graph::SessionOptions checked{.threads = given.threads,
                                        .direct = abi::read_algorithm(given.algorithm),
                                        .seed = given.seed,
                                        .pool = {given.parallel_for, given.parallel_context}};
    const Target target = abi::Handle::of(handle).now();
    // A GPU refuses by itself what does not fit it, where the host might end the process.
    constexpr int64_t kAnyGpuBytes = int64_t{1} << 40;
    result = new infiniopSession(
        non_null(graph, "graph"), target,
        abi::read_memory_limit(given.memory_limit, target.gpu ? kAnyGpuBytes : 0), checked);
  });
}

infiniopStatus_t infiniopDestroySession(infiniopSession_t session) {
  delete session;
  return INFINIOP_STATUS_SUCCESS;
}

infiniopStatus_t infiniopRunSession(infiniopSession_t session, const infiniopFeed_t* feeds,
                                    uint64_t feed_count, infiniopAllocateOutput_t allocate,
                                    infiniopReportStep_t report, void* context, void* stream) {
  return infiniopRunSessionUntilStopped(session, feeds, feed_count, allocate, report, nullptr,
                                        context, stream);
}

infiniopStatus_t infiniopRunSessionUntilStopped(infiniopSession_t session,
                                                const infiniopFeed_t* feeds, uint64_t feed_count,
                                                infiniopAllocateOutput_t allocate,
                                                infiniopReportStep_t report,
                                                infiniopShouldStop_t should_stop, void* context,
                                                void* stream) {
  infiniopRunOptions_t options = INFINIOP_RUN_OPTIONS_INIT;
  options.report = report;
  options.should_stop = should_stop;
  return infiniopRunSessionWithOptions(session, feeds, feed_count, allocate, &options, context,
                                       stream);
}

infiniopStatus_t infiniopRunSessionWithOptions(infiniopSession_t session,
                                               const infiniopFeed_t* feeds, uint64_t feed_count,
                                               infiniopAllocateOutput_t allocate,
                                               const infiniopRunOptions_t* options, void* context,
                                               void* stream) {
  return abi::guard("Session", [&] {
    const auto given = abi::read_options<infiniopRunOptions_t>(options, INFINIOP_RUN_OPTIONS_INIT,
                                                               "INFINIOP_RUN_OPTIONS_INIT");
    const graph::Allocator allocator = abi::read_allocator(allocate, context);
    const graph::Observer observer = [&](const Step& step, double seconds,
                                         const cpu::Tally& shared) {
      const char* const node = step.label->node.c_str();
      const std::string op(step.label->op),
          plan = step.plan != nullptr ? step.plan->describe() : "dynamic";
      if (given.report != nullptr) given.report(context, node, op.c_str(), plan.c_str(), seconds);
      const infiniopStepProfile_t profile{
          .node = node,
          .op = op.c_str(),
          .plan = plan.c_str(),
          .seconds = seconds,
          .operations = step.plan != nullptr ? step.plan->operations() : 0,
          .bytes = static_cast<uint64_t>(step.traffic),
          .serial_seconds = seconds - shared.seconds,
          .pieces = static_cast<uint64_t>(shared.items),
          .joins = static_cast<uint64_t>(shared.calls),
          .branches = static_cast<uint64_t>(shared.branches)};
      if (given.profile != nullptr) given.profile(context, &profile);
    };
    const graph::Interrupter interrupter = [&] { return given.should_stop(context) != 0; };
    const graph::Announcer announcer = [&](const std::string& name) {
      allocate(context, name.c_str(), nullptr);
    };
    graph::RunOptions checked{
        .stream = stream,
        .observer = given.report != nullptr || given.profile != nullptr ? &observer : nullptr,
        .interrupter = given.should_stop != nullptr ? &interrupter : nullptr,
        .state = given.state,
        .announcer = &announcer};
    if (given.outputs != nullptr) {
      checked.outputs = read_list<const char*>(static_cast<const void*>(given.outputs),
                                               given.output_count, "outputs");
      for (const char* name : *checked.outputs) non_null(name, "an output's name");
    }
    non_null(session, "session").run(Feeds(feeds, feed_count).list(), allocator, checked);
  });
}

infiniopStatus_t infiniopGetOverwritableInput(infiniopSession_t session, const char* output,
                                              const char** input) {
  return abi::guard("Session", [&] {
    non_null(input, "input") =
        non_null(session, "session").overwritable_input(read_text(output, "output"));
  });
}

infiniopStatus_t infiniopCreateState(infiniopSession_t session, infiniopState_t* state,
                                     const infiniopCarry_t* carries, uint64_t carry_count) {
  return abi::guard("State", [&] {
    auto& result = abi::receiver(state, "state");
    std::vector<graph::Session::NamedLink> links;
    for (const auto& [output, input] : read_list<infiniopCarry_t>(carries, carry_count, "carries"))
      links.emplace_back(read_text(output, "a carried output"),
                         read_text(input, "a carried input"));
    result = new infiniopState{
        non_null(session, "session")
            .new_state(carries != nullptr ? std::optional(std::span(links)) : std::nullopt)};
  });
}

infiniopStatus_t infiniopCopyState(infiniopState_t state, infiniopState_t* copy) {
  return abi::guard("State", [&] {
    auto& result = abi::receiver(copy, "copy");
    result = new infiniopState(non_null(state, "state"));
  });
}

infiniopStatus_t infiniopGetStateLength(infiniopState_t state, uint64_t* length) {
  return abi::guard("State",
                    [&] { non_null(length, "length") = non_null(state, "state").length(); });
}

infiniopStatus_t infiniopTruncateState(infiniopState_t state, uint64_t length) {
  return abi::guard("State",
                    [&] { non_null(state, "state").truncate(static_cast<int64_t>(length)); });
}

infiniopStatus_t infiniopDestroyState(infiniopState_t state) {
  delete state;
  return INFINIOP_STATUS_SUCCESS;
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
