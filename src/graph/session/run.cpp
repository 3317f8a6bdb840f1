// One run of a session: its feeds, and then each segment's tasks and program.
#include <chrono>

#include "cpu/threads.h"
#include "graph/session/session.h"

namespace tilework::graph {
namespace {

void gather_item(const Feed& feed, const Value& declared, Sequence& sequence) {
  require(is_sequence(declared.kind) || (sequence.is_absent() && feed.has_tensor),
          Status::kBadParam, "input ", quoted_name(feed.name), " is a sequence; expected ",
          declared);
  if (sequence.is_absent()) sequence = {};
  if (!feed.has_tensor) return;
  check_declared(feed, declared);
  sequence = sequence.with(sequence.items().size(),
                           {tensor_of(feed), static_cast<const std::byte*>(feed.data)});
}

Feed feed_from(const Task::Source& source, std::span<const Feed> values) {
  if (source.position) return values[*source.position];
  const Value& constant = source.constant;
  if (!constant.data) return {};
  return {"a constant", constant.type, *constant.shape, {}, constant.data.get()};
}

}  // namespace

void Session::put_in_order(std::span<const Feed> given, State* state, Slot& slot) const {
  std::vector<Feed>& feeds = slot.feeds;
  feeds.assign(graph_.inputs.size(), {});
  if (is_dynamic_) slot.sequences.assign(feeds.size(), Sequence::absent());
  for (const Feed& feed : given) {
    // Feeds mostly come in the graph's order, and there may be hundreds.
    auto index = static_cast<size_t>(&feed - given.data());
    if (index >= feeds.size() || graph_.inputs[index].name != feed.name)
      index = find_input(feed.name);
    if (feed.has_tensor) check_data("input", feed.name, feed.type, feed.shape, feed.data, target_);
    const Value& declared = graph_.values[graph_.inputs[index].value];
    if (is_dynamic_ && declared.kind != Kind::kTensor) {
      gather_item(feed, declared, slot.sequences[index]);
      continue;
    }
    if (is_given(feeds[index]) || !feed.has_tensor) {
      fail(Status::kBadParam, "input ", quoted_name(feed.name),
           feed.has_tensor ? " is given twice" : " has no tensor");
    }
    if (is_dynamic_) check_declared(feed, declared);  // before any task reads it
    feeds[index] = feed;
  }
  if (state != nullptr) {
    const auto first =
        std::ranges::find_if(feeds, [](const Feed& feed) { return !feed.shape.empty(); });
    state->begin(first != feeds.end() ? first->shape[0] : 1);
    for (const Link& link : state->links()) {
      const std::string& name = graph_.inputs[link.input].name;
      if (is_given(feeds[link.input]))
        fail(Status::kBadParam, "input ", quoted_name(name), " is fed, but the state carries it");
      feeds[link.input].name = name;
    }
    state->feed(feeds);
  }
  for (size_t i = 0; i < feeds.size(); ++i) {
    if (is_given(feeds[i])) continue;
    const Terminal& input = graph_.inputs[i];
    const Kind kind = graph_.values[input.value].kind;
    if (kind == Kind::kTensor || (kind == Kind::kSequence && slot.sequences[i].is_absent()))
      fail(Status::kBadParam, "input ", quoted_name(input.name), " is missing");
    feeds[i] = {.name = input.name, .sequence = &slot.sequences[i]};
  }
}

class Session::Run {
 public:
  // The slot has the inputs. Without `allocate`, the outputs stay in it too.
  Run(Session& session, Variant& variant, Slot& slot, const Context& context,
      const RunOptions& options, const Allocator* allocate)
      : session_(session),
        variant_(variant),
        slot_(slot),
        context_(context),
        options_(options),
        allocate_(allocate) {
    context_.budget.spend(session.constant_bytes_);
    slot.inputs.resize(variant.segments.size());
  }

  // Returns the bytes of the slot that it has used.
  int64_t execute(bool capturing) {
    for (size_t i = 0; i < variant_.segments.size(); ++i) {
      const Segment& segment = variant_.segments[i];
      for (const Task& task : segment.tasks) perform(task);
      // A first segment without outputs still checks the inputs, unless that has been done.
      if (!segment.graph.outputs.empty() || !segment.sources.empty()) run_program(i, capturing);
    }
    if (allocate_ != nullptr && session_.is_dynamic_) deliver_sequences();
    if (options_.state != nullptr) options_.state->commit(carried_);
    return arena_bytes_ + handed_bytes_;
  }

 private:
  void perform(const Task& task) {
    using Clock = std::chrono::steady_clock;
    const Observer* const observer = options_.observer;
    const Clock::time_point start = observer != nullptr ? Clock::now() : Clock::time_point();
    if (tasks_ == slot_.results.size()) slot_.results.emplace_back();
    std::vector<Result>& results = slot_.results[tasks_++];
    results.resize(task.outputs.size());
    if (task.guard && read_scalar(feed_from(*task.guard, slot_.feeds), "a condition") == 0) {
      for (size_t i = 0; i < results.size(); ++i) results[i] = {{{task.outputs[i].type, {0}, {0}}}};
    } else {
      slot_.arguments.clear();
      for (const Task::Source& input : task.inputs)
        slot_.arguments.push_back(feed_from(input, slot_.feeds));
      try {
        task.procedure->run(slot_.arguments, results, context_);
      } catch (const Error& error) {
        throw Error(task.label.origin, error);
      }
      if (observer != nullptr)
        (*observer)({nullptr, &task.label},
                    std::chrono::duration<double>(Clock::now() - start).count(), {});
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const bool is_tensor = task.outputs[i].kind == Kind::kTensor;
      slot_.feeds.push_back(
          feed_of(task.label.node, results[i].item, is_tensor ? nullptr : &results[i].sequence));
    }
  }

  void run_program(size_t index, bool capturing) {
    const Segment& segment = variant_.segments[index];
    const Target& target = session_.target_;
    Budget& budget = context_.budget;
    Frame& frame = slot_.frame;
    std::vector<Input>& inputs = slot_.inputs[index];
    read_inputs(segment, slot_.feeds, target, options_.stream, inputs);
    std::shared_ptr<const Executable> executable = variant_.planners[index].find(inputs);
    if (!executable) executable = session_.plan(variant_.planners[index], inputs, budget);
    budget.spend(executable->bytes);
    const Binding& binding = executable->binding;
    const Program& program = binding.program;
    slot_.programs.emplace_back(std::move(executable), &program);
    arena_bytes_ = std::max(arena_bytes_, program.arena_bytes);  // the segments take turns in it
    budget.check(arena_bytes_ + context_.heap.bytes());

    frame.arena.reserve(program.arena_bytes, target);
    frame.outputs.clear();
    const bool delivers = allocate_ != nullptr && index + 1 == variant_.segments.size();
    if (delivers) place_outputs(segment.graph, binding.outputs);
    frame.inputs.clear();
    for (const Input& input : inputs) frame.inputs.push_back(input.feed->data);
    if (!delivers) hand_on(segment.graph, binding.outputs);
    if (target.gpu && !capturing) {
      slot_.replayer.run(slot_.programs.back(), frame, target, options_.stream, options_.observer);
    } else {
      frame.run(program, target, options_.stream, options_.observer, context_.interrupter);
    }
  }

  void hand_on(const Graph& graph, std::span<const Tensor> outputs) {
    const size_t first = slot_.feeds.size() - session_.graph_.inputs.size();
    if (slot_.carried.size() < first + outputs.size()) slot_.carried.resize(first + outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& tensor = outputs[i];
      Block& block = slot_.carried[first + i];
      const int64_t bytes = tensor.extent().end;
      block.reserve(bytes, session_.target_);
      handed_bytes_ += bytes;
      slot_.feeds.push_back(
          {graph.outputs[i].name, tensor.type, tensor.shape, tensor.strides, block.data.get()});
      slot_.frame.outputs.push_back(block.data.get());
    }
  }

  void* memory_for(const std::string& name, const Tensor& output) const {
    void* data = (*allocate_)(name, output);
    if (data == nullptr && output.elements() > 0)
      fail(Status::kNoMemory, "no memory was given for output ", quoted_name(name));
    check_data("output", name, output.type, output.shape, data, session_.target_);
    return data;
  }

  void place_outputs(const Graph& graph, std::span<const Tensor> outputs) {
    carried_ = outputs.last(variant_.carries.size());
    for (size_t i = 0; i < outputs.size() - carried_.size(); ++i)
      slot_.frame.outputs.push_back(memory_for(graph.outputs[i].name, outputs[i]));
    if (options_.state == nullptr) return;
    options_.state->make_room(carried_, slot_.frame.outputs);
    options_.state->feed(slot_.feeds);
  }

  void deliver_sequences() {
    for (size_t i = 0; i < variant_.outputs.size(); ++i) {
      const auto& [name, kind] = variant_.outputs[i];
      if (kind == Kind::kTensor) continue;
      const Sequence& sequence = *slot_.feeds[variant_.segments.back().results[i]].sequence;
      if (is_optional(kind) && sequence.is_absent()) continue;
      if (is_sequence(kind) && options_.announcer != nullptr) (*options_.announcer)(name);
      for (const Item& item : sequence.items()) {
        const Tensor output = Tensor::make(name, item.tensor.type, item.tensor.shape);
        context_.budget.spend(output.extent().end);
        copy_elements(output, memory_for(name, output), item.tensor, item.data,
                      session_.target_.machine);
      }
    }
  }

  Session& session_;
  Variant& variant_;
  Slot& slot_;
  Context context_;
  const RunOptions& options_;
  const Allocator* allocate_;

  size_t tasks_ = 0;
  int64_t arena_bytes_ = 0, handed_bytes_ = 0;
  std::span<const Tensor> carried_;  // the outputs that go to the state
};

void Session::run(std::span<const Feed> feeds, const Allocator& allocate,
                  const RunOptions& options) {
  const cpu::ThreadScope scope(own_threads_, pool_);
  const std::shared_ptr<Variant> variant = variant_for(options);
  std::optional<State::Use> use;
  if (options.state != nullptr) use.emplace(*options.state, /*writes=*/true);
  const bool capturing = target_.gpu && target_.gpu->is_capturing(options.stream);
  Heap heap;
  SlotPool::Lease lease(slots_, capturing);
  put_in_order(feeds, options.state, lease.slot());
  const Context context{target_, heap, options.interrupter, Budget(memory_limit_)};
  lease.finish(Run(*this, *variant, lease.slot(), context, options, &allocate).execute(capturing));
}

void Session::Turns::run(std::span<const Feed> values, std::span<const size_t> positions,
                         int64_t held_bytes) {
  Slot& slot = lease_.slot();
  slot.programs.clear();
  slot.feeds.clear();
  for (const size_t position : positions) slot.feeds.push_back(values[position]);
  Context context = context_;
  context.budget.spend(held_bytes);
  const RunOptions options;
  used_bytes_ = Run(session_, *session_.whole_, slot, context, options, nullptr).execute(false);
}

}  // namespace tilework::graph
