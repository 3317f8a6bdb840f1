// Python exceptions from messages and from the C ABI's statuses.
#pragma once

#include <nanobind/nanobind.h>

#include <string>

#include "tilework.h"

namespace native {

namespace nb = nanobind;

[[noreturn]] inline void raise(PyObject* type, const std::string& message) {
  PyErr_SetString(type, message.c_str());
  throw nb::python_error();
}

inline PyObject* unsupported_model() {
  static PyObject* const type = PyErr_NewExceptionWithDoc(
      "tilework.onnx.UnsupportedModelError",
      "Its message lists everything in the model that Tilework does not support.", PyExc_ValueError,
      nullptr);
  return type;
}

inline PyObject* exception_for(infiniopStatus_t status) {
  if (infiniopLastErrorIsUnsupported() != 0) return unsupported_model();
  switch (status) {
    case INFINIOP_STATUS_BAD_TENSOR_DTYPE:
      return PyExc_TypeError;
    case INFINIOP_STATUS_MEMORY_NOT_ALLOCATED:
      return PyExc_MemoryError;
    case INFINIOP_STATUS_EXECUTION_FAILED:
      return PyExc_RuntimeError;
    default:
      return infiniopLastErrorIsBadIndex() != 0 ? PyExc_IndexError : PyExc_ValueError;
  }
}

// The exception has the library's message, and that without its prefix as `cause`.
inline void check(infiniopStatus_t status) {
  if (status == INFINIOP_STATUS_SUCCESS) return;
  const nb::handle type = exception_for(status);
  const nb::str cause(infiniopGetLastErrorCause());
  const nb::object error = type(infiniopGetLastError());
  error.attr("cause") = cause;
  PyErr_SetObject(type.ptr(), error.ptr());
  throw nb::python_error();
}

// Makes a call of the C ABI without the GIL.
template <class Body>
infiniopStatus_t unlocked(const Body& body) {
  const nb::gil_scoped_release release;
  return body();
}

inline std::string text_of(nb::handle object) { return nb::str(object).c_str(); }

// An operator's argument, for messages in the style of the library's own.
struct Argument {
  const char* op;
  const char* name;

  [[noreturn]] void refuse(PyObject* type, const std::string& complaint) const {
    raise(type, std::string(op) + ": " + name + " " + complaint);
  }

  [[noreturn]] void refuse(PyObject* type, nb::handle value, const char* expected) const {
    const nb::object shown = nb::module_::import_("reprlib").attr("repr")(value);
    refuse(type, "is " + text_of(shown) + "; expected " + expected);
  }
};

}  // namespace native
