// NumPy through its C API, which alone takes bfloat16 and costs tens of nanoseconds an array.
#include <cstring>

#include "devices.h"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

namespace native {
namespace {

PyArrayObject* as_array(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

nb::object own(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

// A new reference, as NumPy's constructors consume one.
PyArray_Descr* descriptor_of(Type type) {
  static std::array<PyObject*, kTypes.size()> dtypes{};
  const size_t index = index_of(type);
  if (dtypes[index] == nullptr) {
    const nb::object module = nb::module_::import_(type == INFINIOP_BF16 ? "ml_dtypes" : "numpy");
    const nb::object scalar = module.attr(type == INFINIOP_BOOL ? "bool_" : kTypes[index].name);
    dtypes[index] = nb::module_::import_("numpy").attr("dtype")(scalar).release().ptr();
  }
  return reinterpret_cast<PyArray_Descr*>(Py_NewRef(dtypes[index]));
}

std::optional<Type> type_of(PyArrayObject* array) {
  const int number = PyArray_TYPE(array);
  const int64_t bytes = PyArray_ITEMSIZE(array);
  if (PyTypeNum_ISFLOAT(number)) return float_type(bytes);
  if (PyTypeNum_ISINTEGER(number)) return integer_type(PyTypeNum_ISSIGNED(number), bytes);
  if (number == NPY_BOOL) return INFINIOP_BOOL;
  // ml_dtypes registers it when it is imported, under the next free number.
  static int bf16_number = NPY_NOTYPE;
  if (number >= NPY_USERDEF && bf16_number == NPY_NOTYPE) {
    const nb::str name = nb::type_name(reinterpret_cast<PyObject*>(PyArray_DESCR(array)->typeobj));
    if (std::string_view(name.c_str()).ends_with("bfloat16")) bf16_number = number;
  }
  if (number == bf16_number) return INFINIOP_BF16;
  return std::nullopt;
}

// A list or a scalar in `type`. Only a float type may round it. `natural` is NumPy's own reading.
nb::object converted(nb::handle object, const nb::object& natural, Type type, Argument argument) {
  const std::optional<Type> found = type_of(as_array(natural));
  if (!found || *found == type) return natural;
  if (type.exponent > 0 || PyArray_SIZE(as_array(natural)) == 0) {
    return own(PyArray_CastToType(as_array(natural), descriptor_of(type), 0));
  }
  // From the object itself, since NumPy reads a mix of small and very large integers as floats.
  const nb::object values =
      own(PyArray_FromAny(object.ptr(), PyArray_DescrFromType(NPY_OBJECT), 0, 0, 0, nullptr))
          .attr("flat");
  const std::string expected = std::string(kTypes[index_of(type)].name) + " values";
  const __int128 limit = static_cast<__int128>(1) << type.mantissa;
  for (const nb::handle value : values) {
    if (PyIndex_Check(value.ptr()) == 0 && !PyArray_IsScalar(value.ptr(), Bool))
      argument.refuse(PyExc_TypeError, object, expected.c_str());
    const nb::object whole = own(PyNumber_Long(value.ptr()));
    const bool fits = whole <= nb::int_(static_cast<uint64_t>(limit - 1)) &&
                      whole >= nb::int_(static_cast<int64_t>(type.sign != 0 ? -limit : 0));
    if (!fits) argument.refuse(PyExc_ValueError, object, expected.c_str());
  }
  return own(
      PyArray_FromAny(object.ptr(), descriptor_of(type), 0, 0, NPY_ARRAY_FORCECAST, nullptr));
}

// Over `data`, or over new memory if that is null.
nb::object make_array(const Layout& layout, void* data) {
  std::array<npy_intp, INFINIOP_MAX_RANK> strides;
  for (int axis = 0; axis < layout.rank; ++axis)
    strides[axis] = layout.strides[axis] * layout.type.size;
  return own(PyArray_NewFromDescr(&PyArray_Type, descriptor_of(layout.type), layout.rank,
                                  layout.shape.data(), strides.data(), data,
                                  data != nullptr ? NPY_ARRAY_WRITEABLE : 0, nullptr));
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

bool is_numpy(nb::handle object) { return PyArray_Check(object.ptr()); }

bool is_numpy_scalar(nb::handle object) { return PyArray_IsScalar(object.ptr(), Generic); }

Array read_numpy(nb::handle object, Argument argument, std::optional<Type> type) {
  Array result;
  result.given = result.owner = nb::borrow(object);
  result.framework = is_numpy(object) ? Framework::kNumPy : Framework::kNone;
  const bool usable = is_numpy(object) && PyArray_ISBEHAVED_RO(as_array(object));
  if (!usable) {
    // NumPy would make a NaN of it.
    if (object.is_none()) argument.refuse(PyExc_TypeError, object, "an array");
    result.owner = own(PyArray_CheckFromAny(object.ptr(), nullptr, 0, 0,
                                            NPY_ARRAY_ALIGNED | NPY_ARRAY_NOTSWAPPED, nullptr));
    if (type) result.owner = converted(object, result.owner, *type, argument);
    result.copied = true;
  }
  PyArrayObject* array = as_array(result.owner);
  const std::optional<Type> found = type_of(array);
  if (!found) refuse_type(result.owner, argument);
  result.type = *found;
  result.rank = PyArray_NDIM(array);
  require_rank(result.rank, argument);
  const int shift = __builtin_ctz(result.type.size);
  for (int axis = 0; axis < result.rank; ++axis) {
    result.shape[axis] = PyArray_DIM(array, axis);
    result.strides[axis] = PyArray_STRIDE(array, axis) >> shift;
  }
  result.data = PyArray_DATA(array);
  result.writable = is_numpy(object) && PyArray_ISWRITEABLE(as_array(object));
  return result;
}

Array allocate_numpy(const Layout& layout) {
  // NumPy aligns to 16 bytes, which splits wide stores over cache lines; large results are views.
  // They start a page, since a load stalls behind a streamed store that is just ahead of it within
  // a page, and large inputs begin a few bytes into theirs.
  constexpr npy_intp kLarge = 65536, kPage = 4096;
  Array result{layout};
  const npy_intp bytes = layout.elements() * layout.type.size;
  if (bytes < kLarge) {
    result.given = make_array(layout, nullptr);
  } else {
    const npy_intp padded = bytes + kPage;
    nb::object base = own(PyArray_SimpleNew(1, &padded, NPY_UINT8));
    char* start = PyArray_BYTES(as_array(base));
    result.given = make_array(layout, start + (-reinterpret_cast<intptr_t>(start) & (kPage - 1)));
    PyArray_SetBaseObject(as_array(result.given), base.release().ptr());
  }
  result.data = PyArray_DATA(as_array(result.given));
  return result;
}

nb::object copy_to_numpy(nb::handle object, Argument argument, std::optional<Type> type) {
  const nb::object source = is_torch(object) ? object.attr("detach")() : nb::borrow(object);
  Array array = read_array(source, argument, type);
  if (array.device != kCpu) array = download(array);
  return own(PyArray_NewCopy(as_array(make_array(array, array.data)), NPY_CORDER));
}

}  // namespace native
