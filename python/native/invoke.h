// The path of every call: find the plan, settle the outputs, and run without the GIL.
#pragma once

#include <algorithm>

#include "devices.h"
#include "plans.h"

namespace native {

struct Input {
  Array* array;           // null if omitted
  bool in_place = false;  // the output may lie exactly over it
};

// Reads `out=`, which is None or one array for each output.
std::vector<Array> read_outputs(const char* op, nb::handle out, size_t count);

// Whether the library would refuse these outputs, or could not reach them.
bool needs_temporary(std::span<const Array> outputs, std::initializer_list<Input> inputs);

// The array beside which a call runs, to whose device it moves lists and scalars: the first that is
// on a GPU, or else the first output, or else the first input that has a framework.
const Array& choose_place(const char* op, std::initializer_list<Input> inputs,
                          std::span<const Array> outputs);

// Calls on PyTorch's tensors come between its own, which leave OpenMP's threads spinning.
inline void choose_threads(const Array& like) {
  infiniopShareOpenMPThreads(like.framework == Framework::kTorch ? 1 : 0);
}

// An `Operator` has:
//   name, kOutputs
//   Layout infer()                        the layout of outputs that are allocated here
//   void create(handle, Plan&, outputs)   given a tensor descriptor for each output
//   auto bind(const Plan&)                a callable (workspace, outputs, stream) -> status, which
//                                         runs without the GIL
// `key` holds its attributes. With `checks`, a call on a GPU waits to learn of bad values.
template <class Operator>
nb::object invoke(const Operator& op, Key& key, std::initializer_list<Input> inputs, nb::handle out,
                  bool checks = false) {
  constexpr size_t kCount = Operator::kOutputs;
  const std::vector<Array> given = read_outputs(op.name, out, kCount);
  const Array& like = choose_place(op.name, inputs, given);
  // JAX imports no other layout.
  const bool contiguous = like.device != kCpu && like.framework == Framework::kOther;
  key.add_word(like.device * 2 + (contiguous ? 1 : 0));
  const auto plan_for = [&](std::span<const Array> outputs) {
    if (auto known = find_plan(key)) return known;
    Plan plan{.result = op.infer()};
    if (contiguous) plan.result = Layout::contiguous(plan.result.type, plan.result.sizes());
    std::array<TensorDescriptor, kCount> descriptors;
    for (size_t i = 0; i < kCount; ++i) {
      descriptors[i] = outputs.empty() ? plan.result.describe() : outputs[i].describe();
    }
    op.create(handle_of(like.device), plan, descriptors);
    return remember_plan(key, std::move(plan));
  };
  for (const Input& input : inputs) key.add_layout(input.array);
  for (const Array& output : given) key.add_layout(&output);
  std::shared_ptr<const Plan> plan = plan_for(given);
  const bool allocates = given.empty() || needs_temporary(given, inputs);
  if (allocates && !given.empty()) {
    key.add_word(0);
    plan = plan_for({});
  }

  std::array<nb::object, kCount> results;
  std::array<void*, kCount> data;
  std::array<Array, kCount> made;
  for (size_t i = 0; i < kCount; ++i) {
    if (allocates) made[i] = allocate(plan->result, given.empty() ? like : given[i]);
    data[i] = allocates ? made[i].data : given[i].data;
  }
  const auto run = op.bind(*plan);
  const Workspace workspace(plan->workspace_size, like);
  choose_threads(like);
  check(unlocked([&] { return run(workspace.data(), data, like.stream); }));
  settle(like, checks);

  for (size_t i = 0; i < kCount; ++i) {
    results[i] = given.empty() ? to_python(made[i], like) : given[i].given;
    if (given.empty()) continue;
    if (allocates) {
      results[i][nb::ellipsis()] = made[i].given;
    } else if (given[i].framework == Framework::kTorch) {
      note_torch_write(results[i]);
    }
  }
  if constexpr (kCount == 1) {
    return std::move(results[0]);
  } else {
    return std::apply([](auto&... each) { return nb::make_tuple(each...); }, results);
  }
}

// The type for `first` if it is a list or a scalar: that of `second` if it has one, or `otherwise`.
Type type_beside(nb::handle first, nb::handle second, Argument second_argument, Type otherwise);

std::optional<Array> read_optional(nb::handle object, Argument argument, std::optional<Type> type);

inline Array* pointer_to(std::optional<Array>& array) { return array ? &*array : nullptr; }
inline const void* data_of(const Array* array) { return array != nullptr ? array->data : nullptr; }
inline TensorDescriptor describe(const Array* array) {
  return array != nullptr ? array->describe() : nullptr;
}

int64_t read_integer(nb::handle object, Argument argument, const char* expected);
double read_number(nb::handle object, Argument argument, const char* expected);

// One integer or a sequence of them, into `values`; returns how many, or -1 for a lone integer.
int64_t read_integers(nb::handle object, std::span<int64_t> values, Argument argument,
                      const char* expected);

inline bool equals(nb::handle object, const char* text) {
  return PyUnicode_Check(object.ptr()) && PyUnicode_CompareWithASCIIString(object.ptr(), text) == 0;
}

// Valid as long as the object.
const char* read_text(nb::handle object, Argument argument);

bool read_truth(nb::handle object);
int narrow_axis(int64_t axis, const char* op);

void bind_conv2d(nb::module_& module);
void bind_elementwise(nb::module_& module);
void bind_graphs(nb::module_& module);
void bind_indexing(nb::module_& module);
void bind_matmul(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_reductions(nb::module_& module);

}  // namespace native
