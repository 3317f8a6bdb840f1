#include "core/data_type.h"

#include <functional>
#include <vector>

#include "core/text.h"

namespace tilework {

void append(std::string& out, DataType type) {
  constexpr std::array<std::string_view, kDataTypeCount> kNames{
      "f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "bool"};
  out += kNames[static_cast<size_t>(type)];
}

void append(std::string& out, TypeSet types) {
  std::vector<DataType> members;
  for (int i = 0; i < kDataTypeCount; ++i) {
    if (types.contains(static_cast<DataType>(i))) members.push_back(static_cast<DataType>(i));
  }
  out += listed(members, std::identity());
}

}  // namespace tilework
