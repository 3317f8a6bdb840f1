// tw.gather, tw.data_format_dim_map and tw.coordinates_1d_to_2d.
#include "simple_operator.h"

namespace native {
namespace {

nb::object gather(nb::handle data, nb::handle indices, nb::handle axis, nb::handle out,
                  nb::handle checks) {
  static constexpr const char* kName = "Gather";
  Array source = read_array(data, {kName, "data"});
  Array positions = read_array(indices, {kName, "indices"}, INFINIOP_I64);
  const int along = narrow_axis(read_integer(axis, {kName, "axis"}, "an integer"), kName);
  const auto infer = [&] {
    std::array<uint64_t, INFINIOP_MAX_RANK> shape{};
    uint64_t rank = 0;
    check(infiniopInferGatherShape(&rank, shape.data(), source.describe().get(),
                                   positions.describe().get(), along));
    return Layout::contiguous(source.type, {shape.data(), rank});
  };
  Key key(kName);
  key.add_word(along);
  return invoke(simple(
                    kName, infiniopDestroyGatherDescriptor, infer,
                    [&](auto* handle, auto* desc, auto dst) {
                      return infiniopCreateGatherDescriptor(handle, desc, dst[0].get(),
                                                            source.describe().get(),
                                                            positions.describe().get(), along);
                    },
                    [&](auto desc, auto dst, void* stream) {
                      return infiniopGather(desc, dst[0], source.data, positions.data, stream);
                    }),
                key, {{&source}, {&positions}}, out, read_truth(checks));
}

using Format = std::array<char, 8>;

Format read_format(nb::handle object, Argument argument) {
  constexpr const char* kExpected = "1 to 5 distinct ASCII characters";
  if (!PyUnicode_Check(object.ptr())) argument.refuse(PyExc_TypeError, object, "a string");
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
  Format format{};
  if (text == nullptr || size >= std::ssize(format) ||
      std::find(text, text + size, '\0') != text + size) {
    PyErr_Clear();
    argument.refuse(PyExc_ValueError, object, kExpected);
  }
  std::copy_n(text, size, format.begin());
  return format;
}

nb::object data_format_dim_map(nb::handle x, nb::handle src_format, nb::handle dst_format,
                               nb::handle out, nb::handle checks) {
  static constexpr const char* kName = "DataFormatDimMap";
  Array axes = read_array(x, {kName, "x"}, INFINIOP_I64);
  const std::array formats{read_format(src_format, {kName, "src_format"}),
                           read_format(dst_format, {kName, "dst_format"})};
  Key key(kName);
  key.add_bytes(formats);
  return invoke(simple(
                    kName, infiniopDestroyDataFormatDimMapDescriptor, [&] { return axes.dense(); },
                    [&](auto* handle, auto* desc, auto y) {
                      return infiniopCreateDataFormatDimMapDescriptor(
                          handle, desc, y[0].get(), axes.describe().get(), formats[0].data(),
                          formats[1].data());
                    },
                    [&](auto desc, auto y, void* stream) {
                      return infiniopDataFormatDimMap(desc, y[0], axes.data, stream);
                    }),
                key, {{&axes, true}}, out, read_truth(checks));
}

nb::object coordinates_1d_to_2d(nb::handle x, nb::handle shape, nb::handle out, nb::handle checks) {
  static constexpr const char* kName = "Coordinates1DTo2D";
  const Argument second{kName, "shape"};
  Array flat = read_array(x, {kName, "x"}, type_beside(x, shape, second, INFINIOP_I64));
  Array sizes = read_array(shape, second, flat.type);
  Key key(kName);
  return invoke(simple<3>(
                    kName, infiniopDestroyCoordinates1DTo2DDescriptor, [&] { return flat.dense(); },
                    [&](auto* handle, auto* desc, auto to) {
                      return infiniopCreateCoordinates1DTo2DDescriptor(
                          handle, desc, to[0].get(), to[1].get(), to[2].get(),
                          flat.describe().get(), sizes.describe().get());
                    },
                    [&](auto desc, auto to, void* stream) {
                      return infiniopCoordinates1DTo2D(desc, to[0], to[1], to[2], flat.data,
                                                       sizes.data, stream);
                    }),
                key, {{&flat}, {&sizes}}, out, read_truth(checks));
}

}  // namespace

void bind_indexing(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("gather", gather, any, any, any, any, any);
  module.def("data_format_dim_map", data_format_dim_map, any, any, any, any, any);
  module.def("coordinates_1d_to_2d", coordinates_1d_to_2d, any, any, any, any);
}

}  // namespace native
