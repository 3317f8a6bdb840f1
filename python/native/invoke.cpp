#include "invoke.h"

#include <cstring>
#include <utility>

namespace native {
namespace {

// Python's number conversions return -1 both as a value and for a failure.
void refuse_if_failed(nb::handle object, Argument argument, const char* expected) {
  if (PyErr_Occurred() == nullptr) return;
  const bool overflow = PyErr_ExceptionMatches(PyExc_OverflowError) != 0;
  PyErr_Clear();
  argument.refuse(overflow ? PyExc_ValueError : PyExc_TypeError, object, expected);
}

}  // namespace

std::vector<Array> read_outputs(const char* op, nb::handle out, size_t count) {
  std::vector<Array> outputs;
  if (out.is_none()) return outputs;
  const Argument argument{op, "out"};
  if (count > 1 && (!nb::isinstance<nb::tuple>(out) || nb::len(out) != count)) {
    argument.refuse(PyExc_TypeError, out, "a tuple with an array for each result");
  }
  for (size_t i = 0; i < count; ++i) {
    const nb::object each = count > 1 ? out[i] : nb::borrow(out);
    if (!is_numpy(each) && !is_torch(each) && !gpu_of(each)) {
      argument.refuse(PyExc_TypeError, each, "a NumPy array, a PyTorch tensor or a CuPy array");
    }
    outputs.push_back(read_array(each, argument));
    if (!outputs.back().writable) argument.refuse(PyExc_ValueError, "is read-only");
  }
  return outputs;
}

bool needs_temporary(std::span<const Array> outputs, std::initializer_list<Input> inputs) {
  return std::ranges::any_of(outputs, [&](const Array& output) {
    return output.copied || std::ranges::any_of(inputs, [&](const Input& input) {
             if (input.array == nullptr || !output.overlaps(*input.array)) return false;
             return !input.in_place || output.data != input.array->data ||
                    !(output == *input.array);
           });
  });
}

const Array& choose_place(const char* op, std::initializer_list<Input> inputs,
                          std::span<const Array> outputs) {
  const Array* like = outputs.empty() ? inputs.begin()->array : outputs.data();
  for (const Input& input : inputs) {
    if (weight_of(input.array) > weight_of(like)) like = input.array;
  }
  for (const Array& output : outputs) require_beside(output, *like, op);
  for (const Input& input : inputs) {
    if (input.array != nullptr) admit(*input.array, *like, op);
  }
  return *like;
}

const char* read_text(nb::handle object, Argument argument) {
  if (!PyUnicode_Check(object.ptr())) argument.refuse(PyExc_TypeError, object, "a string");
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  if (text == nullptr) throw nb::python_error();
  if (std::cmp_not_equal(std::strlen(text), size))
    argument.refuse(PyExc_ValueError, object, "a string without a null character");
  return text;
}

bool read_truth(nb::handle object) {
  const int truth = PyObject_IsTrue(object.ptr());
  if (truth < 0) throw nb::python_error();
  return truth != 0;
}

Type type_beside(nb::handle first, nb::handle second, Argument second_argument, Type otherwise) {
  return !is_array(first) && is_array(second) ? read_array(second, second_argument).type
                                              : otherwise;
}

int narrow_axis(int64_t axis, const char* op) {
  if (axis == static_cast<int>(axis)) return static_cast<int>(axis);
  Argument{op, "axis"}.refuse(PyExc_ValueError,
                              "is " + std::to_string(axis) + "; expected one of the array's axes");
}

std::optional<Array> read_optional(nb::handle object, Argument argument, std::optional<Type> type) {
  if (object.is_none()) return std::nullopt;
  return read_array(object, argument, type);
}

int64_t read_integer(nb::handle object, Argument argument, const char* expected) {
  const int64_t value = PyLong_AsLongLong(object.ptr());
  if (value == -1) refuse_if_failed(object, argument, expected);
  return value;
}

double read_number(nb::handle object, Argument argument, const char* expected) {
  const double value = PyFloat_AsDouble(object.ptr());
  if (value == -1) refuse_if_failed(object, argument, expected);
  return value;
}

int64_t read_integers(nb::handle object, std::span<int64_t> values, Argument argument,
                      const char* expected) {
  const bool sequence = !PyLong_Check(object.ptr()) && !PyUnicode_Check(object.ptr()) &&
                        PySequence_Check(object.ptr()) != 0;
  const int64_t count = sequence ? PySequence_Size(object.ptr()) : -1;
  if (count < 0) {
    PyErr_Clear();  // an array of rank 0 has no length
    values[0] = read_integer(object, argument, expected);
    return -1;
  }
  if (count > std::ssize(values)) argument.refuse(PyExc_ValueError, object, expected);
  for (int64_t i = 0; i < count; ++i) values[i] = read_integer(object[i], argument, expected);
  return count;
}

}  // namespace native
