// Writes small ONNX models. The numbers are those of onnx.proto's fields.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tests::wire {

using Sizes = std::vector<int64_t>;
using Names = std::vector<std::string>;

enum Type : uint8_t { kFloat = 1, kInt64 = 7, kBool = 9 };

inline std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}
inline std::string number(int id, int64_t value) { return varint(id << 3) + varint(value); }
inline std::string field(int id, const std::string& bytes) {
  return varint(id << 3 | 2) + varint(bytes.size()) + bytes;
}

// A negative size is open, and is named "n".
inline std::string terminal(int id, const std::string& name, Type type, const Sizes& shape) {
  std::string axes;
  for (const int64_t size : shape) axes += field(1, size < 0 ? field(2, "n") : number(1, size));
  return field(id, field(1, name) + field(2, field(1, number(1, type) + field(2, axes))));
}
inline std::string input(const std::string& name, const Sizes& shape, Type type = kFloat) {
  return terminal(11, name, type, shape);
}
inline std::string output(const std::string& name) { return field(12, field(1, name)); }

inline std::string bytes_of(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}
inline std::string inline_data(const std::vector<float>& values) {
  return field(9, bytes_of(values));
}
inline std::string external_data(const std::string& location) {
  return field(13, field(1, "location") + field(2, location)) + number(14, 1);
}
inline std::string weight(const std::string& name, const Sizes& shape, const std::string& data) {
  std::string sizes;
  for (const int64_t size : shape) sizes += number(1, size);
  return field(5, sizes + number(2, kFloat) + field(8, name) + data);
}

inline std::string integer_attribute(const std::string& name, int64_t value) {
  return field(5, field(1, name) + number(3, value) + number(20, 2));
}
inline std::string graph_attribute(const std::string& name, const std::string& graph) {
  return field(5, field(1, name) + field(6, graph) + number(20, 5));
}
inline std::string node(const std::string& op, const Names& inputs, const Names& outputs,
                        const std::string& attributes = "") {
  std::string names;
  for (const std::string& name : inputs) names += field(1, name);
  for (const std::string& name : outputs) names += field(2, name);
  return field(1, names + field(4, op) + attributes);
}

inline std::string model(const std::string& graph) {
  return number(1, 10) + field(7, graph) + field(8, number(2, 21));
}

}  // namespace tests::wire
