#include "onnx/tensors.h"

#include <charconv>
#include <cstring>
#include <utility>

#include "core/workspace.h"
#include "onnx/errors.h"
#include "onnx/narrow.h"
#include "onnx/wire.h"

namespace tilework::onnx {
namespace {

struct ElementType {
  std::string_view name;
  std::optional<DataType> ours;
  uint64_t field = 0;  // of TensorProto, which holds the values if raw_data does not
};

constexpr uint64_t kFloatData = 4, kInt32Data = 5, kInt64Data = 7, kDoubleData = 10,
                   kUint64Data = 11;

// By ONNX's numbers.
constexpr std::array<ElementType, 29> kElementTypes{{
    {"UNDEFINED"},
    {"FLOAT", DataType::kF32, kFloatData},
    {"UINT8", DataType::kU8, kInt32Data},
    {"INT8", DataType::kI8, kInt32Data},
    {"UINT16", DataType::kU16, kInt32Data},
    {"INT16", DataType::kI16, kInt32Data},
    {"INT32", DataType::kI32, kInt32Data},
    {"INT64", DataType::kI64, kInt64Data},
    {"STRING"},
    {"BOOL", DataType::kBool, kInt32Data},
    {"FLOAT16", DataType::kF16, kInt32Data},
    {"DOUBLE", DataType::kF64, kDoubleData},
    {"UINT32", DataType::kU32, kUint64Data},
    {"UINT64", DataType::kU64, kUint64Data},
    {"COMPLEX64"},
    {"COMPLEX128"},
    {"BFLOAT16", DataType::kBF16, kInt32Data},
    {"FLOAT8E4M3FN"},
    {"FLOAT8E4M3FNUZ"},
    {"FLOAT8E5M2"},
    {"FLOAT8E5M2FNUZ"},
    {"UINT4"},
    {"INT4"},
    {"FLOAT4E2M1"},
    {"FLOAT8E8M0"},
    {"UINT2"},
    {"INT2"},
    {"FLOAT6E2M3"},
    {"FLOAT6E3M2"},
}};

bool is_listed(int64_t onnx_type) {
  return onnx_type >= 0 && onnx_type < std::ssize(kElementTypes);
}

void require_filled(bool holds, const TensorProto& tensor) {
  require_valid(holds, "tensor ", Named{tensor.name},
                " is truncated, or too long: its data does not fill ", tensor.dims, " exactly");
}

std::shared_ptr<std::byte> read_raw(const TensorProto& tensor, std::string_view raw, int64_t bytes,
                                    const Source& source) {
  require_filled(std::ssize(raw) == bytes, tensor);
  auto data = allocate_lines(bytes);
  source.copy(raw, data.get());
  return data;
}

std::shared_ptr<std::byte> read_typed(const TensorProto& tensor, int64_t bytes,
                                      const Source& source) {
  const uint64_t number = kElementTypes[tensor.type].field;
  const int64_t width = size_of(data_type_of(tensor.type));
  require_filled(bytes / width <= std::ssize(tensor.message), tensor);
  auto data = allocate_lines(bytes);
  int64_t filled = 0;
  const auto claim = [&](int64_t count) {
    require_filled(count <= bytes - filled, tensor);
    return data.get() + std::exchange(filled, filled + count);
  };
  for (Fields field(tensor.message); field.next();) {
    if (field.number() != number) continue;
    if (number == kFloatData || number == kDoubleData) {
      const std::string_view part = field.floats(width);
      source.copy(part, claim(std::ssize(part)));
    } else {
      field.each_integer([&](int64_t value) { std::memcpy(claim(width), &value, width); });
    }
  }
  require_filled(filled == bytes, tensor);
  return data;
}

// -1 for anything but a decimal number of bytes.
int64_t parse_size(std::string_view digits) {
  int64_t size = -1;
  const char *const begin = std::to_address(digits.begin()), *const end = begin + digits.size();
  return std::from_chars(begin, end, size).ptr == end && size <= kSizeLimit
             ? std::max<int64_t>(size, -1)
             : -1;
}

std::shared_ptr<std::byte> read_external(const TensorProto& tensor, int64_t bytes,
                                         const Source& source) {
  const std::string whole = text(bytes);
  std::string_view location, offset = "0", length = whole;
  for (const auto& [key, value] : tensor.external_data) {
    if (key == "location") location = value;
    if (key == "offset") offset = value;
    if (key == "length" && value != "0") length = value;  // some writers put 0 for "all of it"
  }
  const std::string subject = text("tensor ", Named{tensor.name}, " lies in ", Named{location});
  const File* const file = source.reader ? nullptr : &source.open_beside(location, subject);
  const int64_t start = parse_size(offset);
  require_valid(start >= 0 && parse_size(length) == bytes, subject, " as ", Named{length},
                " bytes at ", Named{offset}, "; expected ", bytes, " bytes");
  require_valid(file == nullptr || start + bytes <= file->size(), subject,
                ", which is truncated: expected ", start + bytes, " bytes");
  auto data = allocate_lines(bytes);
  const std::span to(data.get(), bytes);
  if (file != nullptr) file->read(start, to);
  require_valid(file != nullptr || source.reader(std::string(location), start, to), subject,
                ", which the caller cannot read");
  return data;
}

graph::Value read_dense(const TensorProto& tensor, const Source& source) {
  const DataType type = data_type_of(tensor.type);
  const int64_t bytes = bytes_of(tensor);
  Tensor::make(text("tensor ", Named{tensor.name}), type, tensor.dims);  // checks the limits
  const std::shared_ptr<std::byte> data = tensor.is_external ? read_external(tensor, bytes, source)
                                          : tensor.raw_data
                                              ? read_raw(tensor, *tensor.raw_data, bytes, source)
                                              : read_typed(tensor, bytes, source);
  if (type == DataType::kBool) {
    for (std::byte& flag : std::span(data.get(), bytes))
      flag = static_cast<std::byte>(flag != std::byte{0});
  }
  return {type, tensor.dims, data};
}

// Each value has one index into the flattened tensor, or one for each axis.
graph::Value read_sparse(const TensorProto& tensor, const Source& source) {
  const DataType type = data_type_of(tensor.type);
  const std::string subject = text("sparse tensor ", Named{tensor.name});
  const int64_t bytes = bytes_of(tensor), width = size_of(type),
                elements = Tensor::make(subject, type, tensor.dims).elements();
  const graph::Value values = read_dense(*tensor.values, source);
  const int64_t count = product_of(*values.shape);
  const auto data = allocate_lines(bytes);
  std::fill_n(data.get(), bytes, std::byte{0});
  if (count == 0) return {type, tensor.dims, data};

  const graph::Value indices = read_dense(*tensor.indices, source);
  const Shape sizes = indices.shape == Shape{count} ? Shape{elements} : tensor.dims;
  require_valid(
      !kReals.contains(indices.type) && indices.type != DataType::kBool &&
          (indices.shape == Shape{count} || indices.shape == Shape{count, std::ssize(sizes)}),
      subject, " has indices of ", indices, "; expected integers for ", count, " values");
  const Shape listed = Operand{indices.tensor(), indices.data.get()}.integers();
  for (int64_t i = 0, next = 0; i < count; ++i) {
    int64_t place = 0;
    for (const int64_t size : sizes) {
      const int64_t index = listed[next++];
      require_valid(index >= 0 && index < size, subject, " has the index ", index,
                    "; expected one within ", tensor.dims);
      place = place * size + index;
    }
    std::memcpy(data.get() + place * width, values.data.get() + i * width, width);
  }
  return {type, tensor.dims, data};
}

}  // namespace

DataType data_type_of(int64_t onnx_type) {
  if (!is_listed(onnx_type)) throw Unsupported("the type ", onnx_type);
  const ElementType& type = kElementTypes[onnx_type];
  if (!type.ours) throw Unsupported("the type ", type.name);
  return *type.ours;
}

int64_t bytes_of(const TensorProto& tensor) {
  const Shape& dims = tensor.dims;
  require(
      dims.size() <= kMaxRank && std::ranges::all_of(dims, [](int64_t size) { return size >= 0; }),
      Status::kBadShape, "tensor ", Named{tensor.name}, " has shape ",
      std::span(dims).first(std::min<size_t>(dims.size(), kMaxRank + 1)), "; expected at most ",
      kMaxRank, " sizes, none negative");
  if (const NarrowType* narrow = find_narrow_type(tensor.type))
    return ceil_div(product_of(dims), 8 / narrow->bits);
  if (!is_listed(tensor.type) || !kElementTypes[tensor.type].ours) return 0;
  return saturating_product({product_of(dims), size_of(data_type_of(tensor.type))});
}

graph::Value read_tensor(const TensorProto& tensor, const Source& source) {
  return tensor.values ? read_sparse(tensor, source) : read_dense(tensor, source);
}

graph::Value read_narrow(const TensorProto& tensor, const Source& source) {
  constexpr int64_t kUint8 = 2;
  return read_dense(
      {tensor.name, kUint8,
       find_narrow_type(tensor.type)->bits == 8 ? tensor.dims : Shape{bytes_of(tensor)},
       tensor.raw_data, tensor.is_external, tensor.external_data, tensor.message},
      source);
}

}  // namespace tilework::onnx
