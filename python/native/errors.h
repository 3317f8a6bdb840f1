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

// `bad_param` is the exception for STATUS_BAD_PARAM, which can also mean a bad index.
inline void check(infiniopStatus_t status, PyObject* bad_param = PyExc_ValueError) {
  switch (status) {
    case INFINIOP_STATUS_SUCCESS:
      return;
    case INFINIOP_STATUS_BAD_PARAM:
      raise(bad_param, infiniopGetLastError());
    case INFINIOP_STATUS_BAD_TENSOR_DTYPE:
      raise(PyExc_TypeError, infiniopGetLastError());
    case INFINIOP_STATUS_MEMORY_NOT_ALLOCATED:
      raise(PyExc_MemoryError, infiniopGetLastError());
    case INFINIOP_STATUS_EXECUTION_FAILED:
      raise(PyExc_RuntimeError, infiniopGetLastError());
    default:
      raise(PyExc_ValueError, infiniopGetLastError());
  }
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
