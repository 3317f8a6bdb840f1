// Runs ONNX models on the CPU.
#ifndef TILEWORK_CPP_SESSION_HPP
#define TILEWORK_CPP_SESSION_HPP

#include <filesystem>
#include <optional>
#include <unordered_map>

#include "tilework/cpp/exchange.hpp"
#include "tilework/onnx.h"

namespace tw {

// An input or an output.
struct Terminal {
  std::string name;
  DataType type;
  std::optional<Shape> shape;  // nothing if even the rank is open; INFINIOP_UNKNOWN for a size
  std::vector<std::string> axis_names;
};

// A model that has been read. It depends on neither the file nor the bytes afterwards.
class Model {
 public:
  explicit Model(const std::filesystem::path& path,
                 uint64_t memory_limit = INFINIOP_MACHINE_MEMORY_LIMIT) {
    const std::u8string utf8 = path.u8string();
    infiniopGraph_t graph = nullptr;
    check(infiniopLoadOnnxFile(&graph, detail::c_string({utf8.begin(), utf8.end()}), memory_limit));
    graph_.reset(graph);
  }

  explicit Model(std::span<const std::byte> bytes,
                 uint64_t memory_limit = INFINIOP_MACHINE_MEMORY_LIMIT) {
    infiniopGraph_t graph = nullptr;
    check(infiniopLoadOnnxBytes(&graph, bytes.data(), bytes.size(), memory_limit));
    graph_.reset(graph);
  }

  // Takes over a graph that was built through the C interface.
  explicit Model(infiniopGraph_t graph) noexcept : graph_(graph) {}

  infiniopGraph_t get() const noexcept { return graph_.get(); }

 private:
  detail::Owner<infiniopGraph_t, infiniopDestroyGraph> graph_;
};

// Carries outputs of one run to inputs of the next, as a decoder's cache.
class State {
 public:
  explicit State(infiniopState_t state) noexcept : state_(state) {}

  State copy() const {
    infiniopState_t made = nullptr;
    check(infiniopCopyState(get(), &made));
    return State(made);
  }

  // In positions of its caches.
  std::size_t length() const {
    uint64_t positions = 0;
    check(infiniopGetStateLength(get(), &positions));
    return positions;
  }
  void truncate(std::size_t length) { check(infiniopTruncateState(state_.get(), length)); }

  infiniopState_t get() const noexcept { return state_.get(); }

 private:
  detail::Owner<infiniopState_t, infiniopDestroyState> state_;
};

struct Carry {
  std::string output, input;
};

// As in infiniopSessionOptions_t.
struct SessionOptions {
  int threads = 0;
  ThreadPool* pool = nullptr;  // which must outlive the session
  uint64_t memory_limit = INFINIOP_MACHINE_MEMORY_LIMIT;
  bool direct_convolutions = false;
  uint64_t seed = 0;
};

struct RunOptions {
  std::optional<std::vector<std::string>> outputs = std::nullopt;  // the only ones to compute
  State* state = nullptr;
  const std::atomic<bool>* cancel = nullptr;  // once it is true, the run throws
};

// Any number of threads may run it at once.
class Session {
 public:
  explicit Session(const std::filesystem::path& path, const SessionOptions& options = {})
      : Session(Model(path, options.memory_limit), options) {}

  // While the model lives, it keeps the plain weights beside the packed ones.
  explicit Session(const Model& model, const SessionOptions& options = {}) {
    infiniopSessionOptions_t settings = INFINIOP_SESSION_OPTIONS_INIT;
    settings.memory_limit = options.memory_limit;
    settings.threads = options.threads;
    if (options.direct_convolutions) settings.algorithm = INFINIOP_CONV2D_DIRECT;
    settings.seed = options.seed;
    settings.parallel_for = detail::parallel_for_of(options.pool);
    settings.parallel_context = options.pool;
    infiniopSession_t session = nullptr;
    check(infiniopCreateSessionWithOptions(detail::open_cpu().get(), &session, model.get(),
                                           &settings));
    session_.reset(session);
    inputs_ = list(infiniopGetSessionInputCount, infiniopGetSessionInput);
    outputs_ = list(infiniopGetSessionOutputCount, infiniopGetSessionOutput);
    for (std::size_t i = 0; i < outputs_.size(); ++i) positions_.emplace(outputs_[i].name, i);
  }

  const std::vector<Terminal>& inputs() const noexcept { return inputs_; }
  const std::vector<Terminal>& outputs() const noexcept { return outputs_; }

  // The outputs come in the model's order, or in that of `options.outputs`. A sequence gives each
  // of its tensors, all of one name, and an empty optional gives none.
  std::vector<Output> run(const std::vector<Feed>& feeds, const RunOptions& options = {}) const {
    detail::Exchange exchange(feeds);
    infiniopRunOptions_t settings = INFINIOP_RUN_OPTIONS_INIT;
    if (options.state != nullptr) {
      settings.state = options.state->get();
      if (settings.state == nullptr)
        throw Error(INFINIOP_STATUS_BAD_PARAM, "Session: the state has been moved from");
    }
    if (options.cancel != nullptr) {
      exchange.cancel = options.cancel;
      settings.should_stop = [](void* context) {
        return static_cast<detail::Exchange*>(context)->cancel->load() ? 1 : 0;
      };
    }
    std::vector<const char*> names;
    Positions asked;
    if (options.outputs) {
      for (const std::string& name : *options.outputs) {
        if (!asked.emplace(name, names.size()).second)
          throw Error(INFINIOP_STATUS_BAD_PARAM, "Session: output " + name + " is asked for twice");
        names.push_back(detail::c_string(name));
      }
      settings.output_count = names.size();
      names.push_back(nullptr);  // so that an empty list is not null
      settings.outputs = names.data();
    }
    std::vector<Output> results = exchange.finish(
        infiniopRunSessionWithOptions(get(), exchange.feeds.data(), exchange.feeds.size(),
                                      detail::Exchange::allocate, &settings, &exchange, nullptr));
    return in_order(std::move(results), options.outputs ? asked : positions_);
  }

  // Each output "present.X" goes to the input "past_key_values.X".
  State new_state() const { return make_state(nullptr, 0); }

  State new_state(const std::vector<Carry>& carries) const {
    std::vector<infiniopCarry_t> links(carries.size() + 1);  // likewise
    for (std::size_t i = 0; i < carries.size(); ++i)
      links[i] = {detail::c_string(carries[i].output), detail::c_string(carries[i].input)};
    return make_state(links.data(), carries.size());
  }

  infiniopSession_t get() const noexcept { return session_.get(); }

 private:
  using Positions = std::unordered_map<std::string, std::size_t>;

  static std::vector<Output> in_order(std::vector<Output> results, const Positions& positions) {
    std::vector<std::pair<std::size_t, std::size_t>> keys(results.size());
    for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = {positions.at(results[i].name), i};
    std::ranges::sort(keys);
    std::vector<Output> sorted;
    sorted.reserve(keys.size());
    for (const auto& [position, index] : keys) sorted.push_back(std::move(results[index]));
    return sorted;
  }

  std::vector<Terminal> list(decltype(&infiniopGetSessionInputCount) get_count,
                             decltype(&infiniopGetSessionInput) get_info) const {
    uint64_t count = 0;
    check(get_count(get(), &count));
    std::vector<Terminal> all;
    for (uint64_t i = 0; i < count; ++i) {
      infiniopTerminalInfo_t info;
      check(get_info(get(), i, &info));
      all.push_back({info.name, info.dt, std::nullopt, {}});
      if (info.ndim == INFINIOP_UNKNOWN) continue;
      all.back().shape.emplace(info.shape, info.shape + info.ndim);
      all.back().axis_names.assign(info.axis_names, info.axis_names + info.ndim);
    }
    return all;
  }

  State make_state(const infiniopCarry_t* carries, std::size_t count) const {
    infiniopState_t state = nullptr;
    check(infiniopCreateState(get(), &state, carries, count));
    return State(state);
  }

  detail::Owner<infiniopSession_t, infiniopDestroySession> session_;
  std::vector<Terminal> inputs_, outputs_;
  Positions positions_;
};

}  // namespace tw

#endif
