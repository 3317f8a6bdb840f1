// The arrays that go into a session or a call by name, and those that come out.
#pragma once

#include <deque>

#include "invoke.h"

namespace native {

// Each is (name, kind, packed items or a string), and must outlive the result.
std::vector<infiniopArgument_t> read_arguments(const nb::list& given);

class Exchange {
 public:
  // `steps` is None, or a list that receives (node, op, plan, seconds).
  explicit Exchange(nb::handle steps = nb::none()) : steps_(nb::borrow(steps)) {}

  // The array's name is its feed's.
  void add(const Array& array);

  // Says that the input is a sequence, which the arrays of its name then fill.
  void open_sequence(const char* name) { feeds_.push_back({name, nullptr, nullptr}); }

  // The array that receives the output of that name, or with null the only one. It may be None.
  // `overwritable` names an input that it may lie exactly over.
  void offer(nb::handle out, const char* op, const char* name = nullptr,
             const char* overwritable = nullptr);

  // Ends the adding. A GPU is fed copies of the host's arrays.
  void move_to(int device, const char* op);

  const Array& like() const { return like_; }
  const Array& place() const { return place_; }
  const std::vector<infiniopFeed_t>& feeds() const { return feeds_; }

  // The library's callbacks, which it makes without the GIL.
  static void* allocate_output(void* context, const char* name, infiniopTensorDescriptor_t tensor);
  static void report_step(void* context, const infiniopStepProfile_t* step);

  // Raises any failure, or gives each output as (name, array). A sequence is (name, []), and then
  // has such an entry for each of its tensors.
  nb::list finish(infiniopStatus_t status, bool checks) const;

  const char* stop = nullptr;  // the run ends once it is not 0

 private:
  template <class Body>
  static void with_python(void* context, const Body& body);

  struct Offer {
    Array array;
    const char *name, *overwritable;
  };

  const Offer* offer_for(std::string_view name) const;
  Array place_for(const Layout& output, const Offer* offer) const;

  std::deque<std::pair<Array, infiniopTensorDescriptor>> inputs_;
  std::vector<infiniopFeed_t> feeds_;
  Array like_;   // whose kind the results have
  Array place_;  // beside which they are computed: the same, unless a GPU is fed from the host
  std::vector<std::tuple<nb::object, Array, const Offer*>> outputs_;
  std::vector<nb::object> sequences_;  // the names of those outputs
  std::vector<Offer> offers_;
  const char* op_ = "";
  nb::object steps_;
  std::exception_ptr failure_;
};

}  // namespace native
