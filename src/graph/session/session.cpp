#include "graph/session/session.h"

#include <random>

#include "cpu/threads.h"
#include "graph/constants.h"
#include "graph/passes/passes.h"
#include "graph/weight.h"

namespace tilework::graph {
namespace {

std::atomic<uint64_t> sessions_made{0};

void forbid_transforms(Graph& graph) {
  for (Node& node : graph.nodes) {
    if (node.op->has_attribute("algorithm")) node.attributes.replace("algorithm", "direct");
  }
}

uint64_t draw_seed() {
  std::random_device device;
  return uint64_t{device()} << 32 | device();
}

// What is computed while planning runs on the CPU, whatever the device.
void require_cuda_kernels(const Graph& graph) {
  const std::vector<bool> while_planning = computed_while_planning(graph);
  for (const Node& node : graph.nodes) {
    if (!node.op->on_cuda && !while_planning[node.outputs[0]])
      at_node(node.name, node.op->name(), refuse_on_cuda);
  }
  require(!graph.is_dynamic(), Status::kBadDevice,
          "an input is not a tensor; expected the CPU as the device");
}

}  // namespace

Session::Session(Graph graph, Target target, int64_t memory_limit, const SessionOptions& options)
    : graph_(std::move(graph)),
      target_(std::move(target)),
      memory_limit_(memory_limit),
      own_threads_(options.threads),
      pool_(options.pool),
      is_body_(options.is_body),
      serial_(++sessions_made),
      whole_(std::make_shared<Variant>()),
      slots_(/*on_host=*/!target_.gpu) {
  require(!graph_.outputs.empty(), Status::kBadParam, "the graph has no outputs");
  std::optional<cpu::ThreadScope> scope;  // a body is within that of the session around it
  if (!is_body_) scope.emplace(own_threads_, pool_);
  if (own_threads_ > 0) target_.machine.threads = cpu::thread_count();
  if (options.direct) forbid_transforms(graph_);
  limit_suppression(graph_);
  expand_measured_nodes(graph_);
  optimise(graph_, target_, memory_limit_);
  if (target_.gpu) {
    require_cuda_kernels(graph_);
  } else {
    is_dynamic_ = graph_.is_dynamic();
    if (is_dynamic_ || is_body_) {
      const uint64_t seed = options.seed != 0 ? options.seed : draw_seed();
      prepare_procedures(graph_, {target_, memory_limit_, options.direct, seed}, is_body_);
    }
    find_weights(graph_);
  }
  intern_constants(graph_);
  constant_bytes_ = held_bytes(graph_);
  overwritable_ = find_overwritable_inputs(graph_);
  cut(graph_, *whole_);

  const bool is_plain = !is_dynamic_ && !is_body_;
  std::vector<Assumption> declared;
  for (size_t i = 0; i < graph_.inputs.size(); ++i) {
    input_by_name_.emplace(graph_.inputs[i].name, i);
    const Value& input = graph_.values[graph_.inputs[i].value];
    if (is_plain && input.known() && !whole_->segments[0].decides_shape[i])
      declared.push_back({input.tensor()});
  }
  // Where every shape is declared, whatever the first segment would refuse is refused now.
  Budget budget(memory_limit_);
  budget.spend(constant_bytes_);
  if (is_plain && declared.size() == graph_.inputs.size())
    whole_->planners[0].check(std::move(declared), placer_, budget);
}

void Session::cut(const Graph& graph, Variant& variant) const {
  variant.segments = cut_into_segments(graph);
  for (const Segment& segment : variant.segments)
    variant.planners.emplace_back(segment, target_, memory_limit_, is_body_);
  for (const Terminal& output : graph.outputs)
    variant.outputs.emplace_back(output.name, graph.values[output.value].kind);
}

std::shared_ptr<Session::Variant> Session::find_variant(const std::vector<Link>& links,
                                                        std::optional<std::vector<size_t>> wanted) {
  {
    const std::scoped_lock lock(varying_);
    const auto found = std::ranges::find_if(variants_, [&](const auto& variant) {
      return variant->links == links && variant->wanted == wanted;
    });
    if (found != variants_.end()) {
      variants_.splice(variants_.begin(), variants_, found);
      return variants_.front();
    }
  }
  // Planners have mutexes, and so are neither made nor destroyed under the lock.
  const auto variant = std::make_shared<Variant>();
  Graph graph = graph_;
  variant->links = links;
  variant->carries = carry_outputs(graph, links);
  if (wanted) {
    std::vector<Terminal> outputs;
    for (const size_t output : *wanted) {
      require(std::ranges::count(links, output, &Link::output) == 0, Status::kBadParam, "output ",
              quoted_name(graph_.outputs[output].name), " stays in the state; expected another");
      outputs.push_back(graph_.outputs[output]);
    }
    outputs.insert(outputs.end(), graph.outputs.end() - std::ssize(links), graph.outputs.end());
    require(!outputs.empty(), Status::kBadParam, "no output is asked for; expected at least one");
    graph.outputs = std::move(outputs);
    remove_dead_nodes(graph);
  }
  variant->wanted = std::move(wanted);
  cut(graph, *variant);

  std::list<std::shared_ptr<Variant>> evicted;
  const std::scoped_lock lock(varying_);
  variants_.push_front(variant);
  if (variants_.size() > kMostVariants)
    evicted.splice(evicted.end(), variants_, std::prev(variants_.end()));
  return variant;
}

std::shared_ptr<Session::Variant> Session::variant_for(const RunOptions& options) {
  if (options.state == nullptr && !options.outputs) return whole_;
  require(options.state == nullptr || options.state->session() == serial_, Status::kBadParam,
          "the state is of another session; expected one that this session made");
  std::optional<std::vector<size_t>> wanted;
  if (options.outputs) {
    std::set<size_t> positions;
    for (const char* name : *options.outputs) positions.insert(find_output(name));
    wanted.emplace(positions.begin(), positions.end());
    if (options.state == nullptr && positions.size() == graph_.outputs.size()) return whole_;
  }
  if (options.state != nullptr) return find_variant(options.state->links(), std::move(wanted));
  // A GPU's slots replay programs, which must then last as long as the session.
  require(!target_.gpu, Status::kBadDevice,
          "a GPU computes every output; expected no list of them");
  return find_variant({}, std::move(wanted));
}

State Session::new_state(std::optional<std::span<const NamedLink>> named) {
  require(!target_.gpu, Status::kBadDevice, "the session is on a GPU; expected the CPU");
  std::vector<Link> links = named ? std::vector<Link>() : default_links(graph_);
  for (const auto& [output, input] : named.value_or(std::span<const NamedLink>())) {
    const Link link{find_output(output), find_input(input)};
    require(std::ranges::count(links, link.output, &Link::output) +
                    std::ranges::count(links, link.input, &Link::input) ==
                0,
            Status::kBadParam, "output ", quoted_name(output), " or input ", quoted_name(input),
            " is carried twice");
    links.push_back(link);
  }
  for (const Link& link : links) {
    for (const Terminal* end : {&graph_.outputs[link.output], &graph_.inputs[link.input]}) {
      require(graph_.values[end->value].kind == Kind::kTensor, Status::kBadParam,
              quoted_name(end->name), " is ", graph_.values[end->value], "; expected a tensor");
    }
  }
  std::ranges::sort(links);
  const std::shared_ptr<Variant> variant = find_variant(links, std::nullopt);
  return {serial_, std::move(links), variant->carries};
}

const char* Session::overwritable_input(std::string_view output) const {
  const std::optional<size_t> input = overwritable_[find_output(output)];
  return input ? graph_.inputs[*input].name.c_str() : nullptr;
}

size_t Session::find_output(std::string_view name) const {
  const auto found = std::ranges::find(graph_.outputs, name, &Terminal::name);
  if (found != graph_.outputs.end()) return found - graph_.outputs.begin();
  fail(Status::kBadParam, "there is no output ", quoted_name(name), "; expected ",
       listed(graph_.outputs, [](const Terminal& output) { return quoted_name(output.name); }));
}

size_t Session::find_input(std::string_view name) const {
  if (const auto found = input_by_name_.find(name); found != input_by_name_.end())
    return found->second;
  fail(Status::kBadParam, "there is no input ", quoted_name(name), "; expected ",
       graph_.inputs.empty() ? "none" : listed(graph_.inputs, [](const Terminal& input) {
         return quoted_name(input.name);
       }));
}

Graph Session::optimised(std::span<const Feed> feeds) const {
  if (feeds.empty() || is_dynamic_) return graph_;
  Slot slot;
  put_in_order(feeds, nullptr, slot);
  std::vector<Input> inputs;
  read_inputs(whole_->segments[0], slot.feeds, target_, nullptr, inputs);
  Tape tape(graph_, whole_->segments[0].decides_shape);
  tape.run(assume(graph_, inputs), target_.machine, Budget(memory_limit_));
  Guards guards(tape);
  Graph graph = specialise(graph_, tape, guards, target_, memory_limit_);
  for (Value& value : graph.values) {
    if (value.origin && tape[*value.origin].shape) value.shape = tape[*value.origin].shape;
  }
  return graph;
}

std::shared_ptr<const Executable> Session::plan(Planner& planner, std::span<const Input> inputs,
                                                const Budget& budget) {
  const std::scoped_lock lock(planning_);
  if (auto planned_meanwhile = planner.find(inputs)) return planned_meanwhile;
  return planner.plan(inputs, placer_, budget);
}

}  // namespace tilework::graph
