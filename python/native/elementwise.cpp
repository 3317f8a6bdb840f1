// tw.clip, tw.where, tw.ones_like and tw.bounding_box_encode.
#include <bit>
#include <cmath>

#include "simple_operator.h"

namespace native {
namespace {

// Rounds to odd, so that the library's rounding to f16 or bf16 is the only one that counts.
float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value) || std::bit_cast<uint32_t>(nearest) % 2 == 1)
    return nearest;
  return std::nextafter(nearest, value > nearest ? INFINITY : -INFINITY);
}

// Integers are exact, other numbers round inward, and both saturate.
uint64_t integer_bound(nb::handle bound, Argument argument, Type type, bool lower) {
  const __int128 highest = (static_cast<__int128>(1) << type.mantissa) - 1;
  const __int128 lowest = type.sign != 0 ? -highest - 1 : 0;
  if (bound.is_none()) return static_cast<uint64_t>(lower ? lowest : highest);
  __int128 value = 0;
  if (const nb::object whole = nb::steal(PyNumber_Index(bound.ptr())); whole.is_valid()) {
    int overflow = 0;
    value = PyLong_AsLongLongAndOverflow(whole.ptr(), &overflow);
    if (overflow < 0) value = lowest;
    if (overflow > 0)
      value = PyLong_AsUnsignedLongLong(whole.ptr());  // all ones if it is too large
    PyErr_Clear();
  } else {
    PyErr_Clear();
    const double number = read_number(bound, argument, "a number or None");
    if (std::isnan(number))
      argument.refuse(PyExc_ValueError, "is NaN; expected a number, as x has an integer type");
    value = static_cast<__int128>(
        std::clamp(lower ? std::ceil(number) : std::floor(number), -0x1p65, 0x1p65));
  }
  return static_cast<uint64_t>(std::clamp(value, lowest, highest));
}

// The bits of an integer or an f64, or of the f32 that stands for any narrower float.
uint64_t read_bound(nb::handle bound, Argument argument, Type type, bool lower) {
  if (type.exponent == 0) return integer_bound(bound, argument, type, lower);
  const double omitted = lower ? -HUGE_VAL : HUGE_VAL;
  const double value = bound.is_none() ? omitted : read_number(bound, argument, "a number or None");
  if (type.size == 8) return std::bit_cast<uint64_t>(value);
  return std::bit_cast<uint32_t>(type.size == 4 ? static_cast<float>(value) : round_to_odd(value));
}

nb::object clip(nb::handle x, nb::handle min, nb::handle max, nb::handle out) {
  static constexpr const char* kName = "Clip";
  Array src = read_array(x, {kName, "x"});
  for (const nb::handle bound : {min, max}) {
    if (src.framework == Framework::kTorch && is_torch(bound))
      refuse_gradient(bound, {kName, "a bound"});
  }
  const uint64_t low = read_bound(min, {kName, "min"}, src.type, true);
  const uint64_t high = read_bound(max, {kName, "max"}, src.type, false);
  const auto create = [&](auto* handle, auto* desc, auto dst) {
    if (src.type.exponent == 0 || src.type.size == 8) {
      return infiniopCreateTypedClipDescriptor(handle, desc, dst[0].get(), src.describe().get(),
                                               &high, &low);
    }
    const auto as_float = [](uint64_t bits) {
      return std::bit_cast<float>(static_cast<uint32_t>(bits));
    };
    return infiniopCreateClipDescriptor(handle, desc, dst[0].get(), src.describe().get(),
                                        as_float(high), as_float(low));
  };
  Key key(kName);
  key.add_bytes(std::array{low, high});
  return invoke(simple(
                    kName, infiniopDestroyClipDescriptor, [&] { return src.dense(); }, create,
                    [&](auto desc, auto dst, void* stream) {
                      return infiniopClip(desc, dst[0], src.data, stream);
                    }),
                key, {{&src, true}}, out);
}

// Stretches the arrays to their common shape with zero strides.
void broadcast(const std::array<Array*, 3>& arrays) {
  Layout common;
  for (const Array* array : arrays) common.rank = std::max(common.rank, array->rank);
  std::fill_n(common.shape.begin(), common.rank, 1);
  for (const Array* array : arrays) {
    for (int axis = 0; axis < array->rank; ++axis) {
      int64_t& size = common.shape[common.rank - array->rank + axis];
      if (size == 1) size = array->shape[axis];
      if (array->shape[axis] == 1 || array->shape[axis] == size) continue;
      raise(PyExc_ValueError, "Where: condition, x and y have shapes " + arrays[0]->shape_text() +
                                  ", " + arrays[1]->shape_text() + " and " +
                                  arrays[2]->shape_text() + "; expected shapes that broadcast");
    }
  }
  for (Array* array : arrays) {
    for (int axis = common.rank - 1, own = array->rank - 1; axis >= 0; --axis, --own) {
      array->strides[axis] = own >= 0 && array->shape[own] != 1 ? array->strides[own] : 0;
      array->shape[axis] = common.shape[axis];
    }
    array->rank = common.rank;
  }
}

nb::object where(nb::handle condition, nb::handle x, nb::handle y, nb::handle out) {
  static constexpr const char* kName = "Where";
  Array mask = read_array(condition, {kName, "condition"}, INFINIOP_BOOL);
  Array first = read_array(x, {kName, "x"});
  Array second =
      read_array(y, {kName, "y"}, is_array(x) ? std::optional(first.type) : std::nullopt);
  if (first.type != second.type && !is_array(x)) {
    // Of two lists or scalars, a float wins over an integer and that over a bool.
    const auto kind = [](Type type) { return type.exponent > 0 ? 2 : type.sign; };
    const Type type =
        is_array(y) || kind(second.type) > kind(first.type) ? second.type : first.type;
    first = read_array(x, {kName, "x"}, type);
    second = read_array(y, {kName, "y"}, type);
  }
  broadcast({&mask, &first, &second});
  const auto infer = [&] {
    Layout layout = (!first.repeats() ? first : !second.repeats() ? second : mask).dense();
    layout.type = first.type;
    return layout;
  };
  Key key(kName);
  return invoke(
      simple(
          kName, infiniopDestroyWhereDescriptor, infer,
          [&](auto* handle, auto* desc, auto dst) {
            return infiniopCreateWhereDescriptor(handle, desc, dst[0].get(), first.describe().get(),
                                                 second.describe().get(), mask.describe().get());
          },
          [&](auto desc, auto dst, void* stream) {
            return infiniopWhere(desc, dst[0], first.data, second.data, mask.data, stream);
          }),
      key, {{&first, true}, {&second, true}, {&mask, true}}, out);
}

nb::object ones_like(nb::handle x, nb::handle out) {
  static constexpr const char* kName = "OnesLike";
  Array like = read_array(x, {kName, "x"});
  Key key(kName);
  return invoke(simple(
                    kName, infiniopDestroyOnesLikeDescriptor, [&] { return like.dense(); },
                    [&](auto* handle, auto* desc, auto y) {
                      return infiniopCreateOnesLikeDescriptor(handle, desc, y[0].get(),
                                                              like.describe().get());
                    },
                    [&](auto desc, auto y, void* stream) {
                      return infiniopOnesLike(desc, y[0], like.data, stream);
                    }),
                key, {{&like, true}}, out);
}

std::array<float, 4> read_four(nb::handle object, Argument argument) {
  constexpr const char* kExpected = "four numbers";
  if (PySequence_Size(object.ptr()) != 4) {
    PyErr_Clear();
    argument.refuse(PyExc_ValueError, object, kExpected);
  }
  std::array<float, 4> values{};
  for (size_t i = 0; i < 4; ++i)
    values[i] = static_cast<float>(read_number(object[i], argument, kExpected));
  return values;
}

nb::object bounding_box_encode(nb::handle anchor_box, nb::handle ground_truth_box, nb::handle means,
                               nb::handle stds, nb::handle out) {
  static constexpr const char* kName = "BoundingBoxEncode";
  const Argument second{kName, "ground_truth_box"};
  Array anchor = read_array(anchor_box, {kName, "anchor_box"},
                            type_beside(anchor_box, ground_truth_box, second, INFINIOP_F32));
  Array truth = read_array(ground_truth_box, second, anchor.type);
  const std::array attributes{read_four(means, {kName, "means"}), read_four(stds, {kName, "stds"})};
  Key key(kName);
  key.add_bytes(attributes);
  return invoke(simple(
                    kName, infiniopDestroyBoundingBoxEncodeDescriptor,
                    [&] { return Layout::contiguous(anchor.type, anchor.sizes()); },
                    [&](auto* handle, auto* desc, auto deltas) {
                      return infiniopCreateBoundingBoxEncodeDescriptor(
                          handle, desc, deltas[0].get(), anchor.describe().get(),
                          truth.describe().get(), attributes[0].data(), attributes[1].data());
                    },
                    [&](auto desc, auto deltas, void* stream) {
                      return infiniopBoundingBoxEncode(desc, deltas[0], anchor.data, truth.data,
                                                       stream);
                    }),
                key, {{&anchor, true}, {&truth, true}}, out);
}

}  // namespace

void bind_elementwise(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("clip", clip, any, any, any, any);
  module.def("where", where, any, any, any, any);
  module.def("ones_like", ones_like, any, any);
  module.def("bounding_box_encode", bounding_box_encode, any, any, any, any, any);
}

}  // namespace native
