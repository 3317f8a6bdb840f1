// PyTorch through DLPack, with no tie to its headers or its version.
#include <sys/mman.h>

#include "dlpack.h"

namespace native {
namespace {

// The start of DLPack's C exchange table, which recent PyTorch offers.
struct ExchangeApi {
  uint32_t major_version, minor_version;
  const ExchangeApi* previous;
  std::array<void*, 3> owning_functions;
  int (*view)(void* tensor, dltensor* out);
};

// Its objects are kept until the process ends.
struct Torch {
  explicit Torch(nb::handle module)
      : tensor(keep(module.attr("Tensor"))),
        empty_strided(keep(module.attr("empty_strided"))),
        is_grad_enabled(keep(module.attr("is_grad_enabled"))),
        to_dlpack(keep(module.attr("utils").attr("dlpack").attr("to_dlpack"))),
        increment_version(keep(module.attr("autograd").attr("graph").attr("increment_version"))),
        cpu(keep(module.attr("device")("cpu"))),
        forward_ad(keep(nb::module_::import_("torch.autograd.forward_ad"))),
        current_stream(
            keep(nb::getattr(module.attr("_C"), "_cuda_getCurrentRawStream", nb::none()))) {
    for (size_t i = 0; i < kTypes.size(); ++i) dtypes[i] = keep(module.attr(kTypes[i].name));
    const nb::object capsule = nb::getattr(tensor, "__dlpack_c_exchange_api__", nb::none());
    constexpr const char* kName = "dlpack_exchange_api";
    if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return;
    const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), kName));
    if (api->major_version == 1) view = api->view;
  }

  static nb::handle keep(nb::object object) { return object.release(); }

  bool has_tangent(nb::handle given) const {
    const nb::object current = nb::getattr(forward_ad, level, nb::none());
    if (!current.is_none() && nb::cast<int>(current) < 0) return false;
    return !forward_ad.attr("unpack_dual")(given)[1].is_none();
  }

  nb::handle tensor, empty_strided, is_grad_enabled, to_dlpack, increment_version, cpu, forward_ad;
  nb::handle current_stream;  // None in a build without CUDA
  nb::handle level = PyUnicode_InternFromString("_current_level");
  nb::handle requires_grad = PyUnicode_InternFromString("requires_grad");
  nb::handle is_neg = PyUnicode_InternFromString("is_neg");
  nb::handle storage_offset = PyUnicode_InternFromString("storage_offset");
  nb::handle keywords = keep(nb::make_tuple("dtype", "device"));
  std::array<nb::handle, kTypes.size()> dtypes;
  int (*view)(void*, dltensor*) = nullptr;
};

const Torch* torch = nullptr;

// Points into `owner`, which it may replace with a capsule.
dltensor view_of(nb::object& owner) {
  dltensor view;
  if (torch->view == nullptr) {
    owner = torch->to_dlpack(owner);
    return view_in(owner);
  }
  if (torch->view(owner.ptr(), &view) != 0) throw nb::python_error();
  return view;
}

// The address of a tensor without memory is its offset from null.
bool lacks_memory(nb::handle tensor, const Array& array) {
  const auto offset = nb::cast<uintptr_t>(tensor.attr(torch->storage_offset)());
  return reinterpret_cast<uintptr_t>(array.data) <= offset * array.type.size &&
         array.elements() > 0;
}

// As NumPy does: faulting a large result in by 4 KiB pages takes longer than computing it.
void advise_huge_pages(void* data, int64_t bytes) {
  constexpr int64_t kHugePage = int64_t{2} << 20;
  if (bytes < 2 * kHugePage) return;
  const int64_t head = -reinterpret_cast<intptr_t>(data) & (kHugePage - 1);
  madvise(static_cast<char*>(data) + head, (bytes - head) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace

PyObject* needs_autograd() {
  static PyObject* const type =
      PyErr_NewException("tilework._native.NeedsAutograd", PyExc_ValueError, nullptr);
  return type;
}

bool is_torch(nb::handle object) {
  if (torch == nullptr) {
    static PyObject* const name = PyUnicode_InternFromString("torch");
    PyObject* module = PyDict_GetItem(PyImport_GetModuleDict(), name);
    // Another thread may be halfway through importing it, but then has made no tensor yet.
    if (module == nullptr || !nb::hasattr(object, "__torch_function__")) return false;
    torch = new Torch(module);
  }
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(torch->tensor.ptr()));
}

void refuse_gradient(nb::handle tensor, Argument argument) {
  if (tensor.attr(torch->requires_grad).is(Py_True) && torch->is_grad_enabled().is(Py_True)) {
    argument.refuse(needs_autograd(),
                    "requires grad, and this call computes none; detach it or use torch.no_grad()");
  }
  if (torch->has_tangent(tensor))
    argument.refuse(needs_autograd(), "has a forward-mode gradient, and this call computes none");
}

Array read_torch(nb::handle tensor, Argument argument) {
  refuse_gradient(tensor, argument);
  Array result;
  result.given = result.owner = nb::borrow(tensor);
  result.framework = Framework::kTorch;
  result.writable = true;
  // A lazily negated view holds the values before negation.
  result.copied = tensor.attr(torch->is_neg)().is(Py_True);
  if (result.copied) result.owner = tensor.attr("resolve_neg")();

  dltensor view;
  try {
    view = view_of(result.owner);
  } catch (const nb::python_error&) {
    view.device.device_type = 0;
  }
  if (view.device.device_type == nb::device::cuda::value) {
    result.device = view.device.device_id;
    result.stream = stream_from(torch->current_stream(result.device));
  } else if (view.device.device_type != nb::device::cpu::value) {
    const nb::str where =
        nb::str("is a {} tensor of {} on {}; expected a strided one on the CPU or CUDA")
            .format(tensor.attr("layout"), tensor.attr("dtype"), tensor.attr("device"));
    argument.refuse(PyExc_ValueError, where.c_str());
  }
  read_view(view, argument, result);
  if (!lacks_memory(tensor, result)) return result;
  if (!tensor.attr("_is_zerotensor")().is(Py_True))
    argument.refuse(PyExc_ValueError,
                    "has no memory of its own, as a freed, fake or wrapping tensor has none; "
                    "expected one that holds its values");
  result.owner = tensor.attr("clone")();
  result.copied = true;
  read_view(view_of(result.owner), argument, result);
  return result;
}

Array allocate_torch(const Layout& layout, const Array& like) {
  const nb::object device =
      like.device == kCpu ? nb::borrow(torch->cpu) : like.given.attr("device");
  const nb::object shape = tuple_of(layout.shape, layout.rank);
  const nb::object strides = tuple_of(layout.strides, layout.rank);
  const std::array arguments{shape.ptr(), strides.ptr(), torch->dtypes[index_of(layout.type)].ptr(),
                             device.ptr()};
  PyObject* made =
      PyObject_Vectorcall(torch->empty_strided.ptr(), arguments.data(), 2, torch->keywords.ptr());
  if (made == nullptr) throw nb::python_error();
  Array result{layout};
  result.given = result.owner = nb::steal(made);
  result.data = data_of(view_of(result.owner));
  result.device = like.device;
  result.stream = like.stream;
  if (like.device == kCpu) advise_huge_pages(result.data, layout.elements() * layout.type.size);
  return result;
}

void note_torch_write(nb::handle tensor) { torch->increment_version(tensor); }

}  // namespace native
