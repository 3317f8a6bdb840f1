// Runs any operator by name, as a session of one node.
#include "abi/arguments.h"
#include "abi/handle.h"
#include "tilework/operators.h"

namespace tilework::abi {

// The sessions of a handle's latest calls. Each serves any shapes of its inputs.
class CallCache {
 public:
  std::shared_ptr<graph::Session> find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return found->session;
  }

  void add(std::string key, const std::shared_ptr<graph::Session>& session) {
    std::list<Entry> evicted;  // a session has mutexes, and so must not end under the lock
    const std::scoped_lock lock(mutex_);
    entries_.push_front({std::move(key), session});
    if (entries_.size() > kMostSessions)
      evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
  }

  // A caller's CUDA graph may use the session's memory at any time.
  void pin(const std::shared_ptr<graph::Session>& session) {
    const std::scoped_lock lock(mutex_);
    pinned_.insert(session);
  }

 private:
  static constexpr size_t kMostSessions = 64;

  struct Entry {
    std::string key;
    std::shared_ptr<graph::Session> session;
  };

  ForkSafeMutex mutex_;
  std::list<Entry> entries_;  // the latest first
  std::set<std::shared_ptr<graph::Session>> pinned_;
};

std::shared_ptr<CallCache> make_call_cache() { return std::make_shared<CallCache>(); }

namespace {

// Only the length of a list can change the node itself, by its number of outputs.
Inferred declared_shape(const Operator& op, const graph::Feed& feed) {
  const auto port = std::ranges::find(op.prototype->inputs, feed.name, &Port::name);
  const bool is_list = port != op.prototype->inputs.end() && port->by_value;
  return is_list ? Inferred(std::in_place, feed.shape.begin(), feed.shape.end()) : std::nullopt;
}

// All that the session is made from.
std::string key_of(const Operator& op, int threads, std::span<const graph::Feed> feeds,
                   std::span<const graph::Argument> arguments) {
  std::string key = text(op.name(), " ", threads, " ", feeds.size());
  const auto add = [&](const auto& items) {
    key += text(" ", items.size(), ":");
    key.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof *items.data());
  };
  for (const graph::Feed& feed : feeds) {
    add(feed.name);
    append(key, feed.type);
    add(declared_shape(op, feed).value_or(Shape()));
  }
  for (const auto& [name, given] : arguments) {
    const auto* attribute = std::get_if<Attribute>(&given);
    require(attribute != nullptr, Status::kBadParam, quoted(name),
            " is a value of a graph; expected numbers or a string");
    add(name);
    append(key, attribute->index());
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::is_arithmetic_v<T>) {
            add(std::array{value});
          } else {
            add(value);
          }
        },
        *attribute);
  }
  return key;
}

// Its inputs have `names`, one for each feed.
graph::Graph graph_of(const Operator& op, std::span<const graph::Feed> feeds,
                      std::span<const std::string> names, std::vector<graph::Argument> arguments) {
  graph::Builder builder;
  std::map<std::string_view, std::vector<graph::ValueId>> by_port;
  for (size_t i = 0; i < feeds.size(); ++i)
    by_port[feeds[i].name].push_back(
        builder.add_input(names[i], feeds[i].type, declared_shape(op, feeds[i])));
  for (auto& [port, values] : by_port) arguments.push_back({port, std::move(values)});
  builder.add_only_node(op, arguments);
  return builder.graph();
}

}  // namespace
}  // namespace tilework::abi

infiniopStatus_t infiniopCallOperator(infiniopHandle_t handle, const char* op,
                                      const infiniopFeed_t* feeds, uint64_t feed_count,
                                      const infiniopArgument_t* arguments, uint64_t argument_count,
                                      infiniopAllocateOutput_t allocate, void* context,
                                      void* stream) {
  using namespace tilework;
  using namespace tilework::abi;
  return guard("Call", [&] {
    const Target target = Handle::of(handle).now();
    const Operator& found = find_operator(read_text(op, "op"));
    const graph::Allocator allocator = read_allocator(allocate, context);
    const Feeds given(feeds, feed_count);
    std::vector<graph::Argument> attributes = read_arguments(arguments, argument_count);

    // A variadic input's name recurs, and a session's inputs may not.
    std::vector<std::string> names;
    std::map<std::string_view, int> counts;
    for (const graph::Feed& feed : given.list()) {
      const int earlier = counts[feed.name]++;
      names.push_back(earlier == 0 ? std::string(feed.name) : text(feed.name, "[", earlier, "]"));
    }
    std::string key = key_of(found, target.machine.threads, given.list(), attributes);
    std::shared_ptr<graph::Session> session = Handle::of(handle).calls->find(key);
    if (!session) {
      session = std::make_shared<graph::Session>(
          graph_of(found, given.list(), names, std::move(attributes)), target, kSizeLimit);
      Handle::of(handle).calls->add(std::move(key), session);
    }
    if (target.gpu && target.gpu->is_capturing(stream)) Handle::of(handle).calls->pin(session);
    std::vector<graph::Feed> renamed(given.list().begin(), given.list().end());
    for (size_t i = 0; i < renamed.size(); ++i) renamed[i].name = names[i];
    session->run(renamed, allocator, {.stream = stream});
  });
}
