// What a run takes and gives.
#ifndef TILEWORK_CPP_EXCHANGE_HPP
#define TILEWORK_CPP_EXCHANGE_HPP

#include <exception>

#include "tilework/cpp/tensor.hpp"
#include "tilework/graph.h"

namespace tw {

// A named tensor, or a named sequence of them.
struct Feed {
  Feed(std::string input, View tensor) : name(std::move(input)), tensors{std::move(tensor)} {}

  static Feed sequence(std::string input, std::vector<View> tensors) {
    Feed feed(std::move(input), View(nullptr, INFINIOP_U8, {0}));
    feed.tensors = std::move(tensors);
    feed.is_sequence = true;
    return feed;
  }

  std::string name;
  std::vector<View> tensors;
  bool is_sequence = false;
};

struct Output : Tensor {
  std::string name;
};

namespace detail {

// A C string would end early, and so name something else.
inline const char* c_string(const std::string& name) {
  if (name.find('\0') != std::string::npos)
    throw Error(INFINIOP_STATUS_BAD_PARAM, "a name has a null character");
  return name.c_str();
}

// The C side of one run.
class Exchange {
 public:
  explicit Exchange(const std::vector<Feed>& given) {
    for (const Feed& feed : given) {
      for (const View& tensor : feed.tensors) descriptors_.push_back(tensor.descriptor());
    }
    infiniopTensorDescriptor* next = descriptors_.data();
    for (const Feed& feed : given) {
      const char* const name = c_string(feed.name);
      if (feed.is_sequence) feeds.push_back({name, nullptr, nullptr});
      for (const View& tensor : feed.tensors) feeds.push_back({name, next++, tensor.data()});
    }
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() = default;

  static void* allocate(void* context, const char* name,
                        infiniopTensorDescriptor_t tensor) noexcept {
    auto& self = *static_cast<Exchange*>(context);
    if (tensor == nullptr) return nullptr;
    try {
      Shape shape(tensor->shape, tensor->shape + tensor->ndim);
      self.outputs_.push_back({{tensor->dt, std::move(shape)}, name});
      return self.outputs_.back().data();
    } catch (...) {
      self.failure_ = std::current_exception();
      return nullptr;
    }
  }

  std::vector<Output> finish(infiniopStatus_t status) {
    if (failure_) std::rethrow_exception(failure_);
    check(status);
    return std::move(outputs_);
  }

  std::vector<infiniopFeed_t> feeds;
  const std::atomic<bool>* cancel = nullptr;

 private:
  std::vector<infiniopTensorDescriptor> descriptors_;
  std::vector<Output> outputs_;
  std::exception_ptr failure_;
};

}  // namespace detail
}  // namespace tw

#endif
