// The two C interfaces that the provider lies between, with failures as exceptions.
#pragma once

#include <onnxruntime_c_api.h>
#include <tilework.h>

#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace provider {

inline constexpr uint32_t kApiVersion = 24;  // of ONNX Runtime 1.24
inline constexpr const char* kName = "TileworkExecutionProvider";

inline const OrtApi* ort = nullptr;

struct Failure : std::runtime_error {
  Failure(OrtErrorCode with, const std::string& message) : runtime_error(message), code(with) {}

  OrtErrorCode code;
};

inline void check(OrtStatus* status) {
  if (status == nullptr) return;
  const std::unique_ptr<OrtStatus, void (*)(OrtStatus*)> owner(status, ort->ReleaseStatus);
  throw Failure(ort->GetErrorCode(status), ort->GetErrorMessage(status));
}

inline void check(infiniopStatus_t status) {
  if (status == INFINIOP_STATUS_SUCCESS) return;
  const bool is_ours =
      status == INFINIOP_STATUS_EXECUTION_FAILED || status == INFINIOP_STATUS_MEMORY_NOT_ALLOCATED;
  throw Failure(is_ours ? ORT_FAIL : ORT_INVALID_ARGUMENT, infiniopGetLastError());
}

// For each function that ONNX Runtime calls.
template <class Body>
OrtStatus* guard(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Failure& failure) {
    return ort->CreateStatus(failure.code, failure.what());
  } catch (const std::exception& error) {
    return ort->CreateStatus(ORT_FAIL, error.what());
  }
}

// What a function of one argument writes through its second.
template <class Owner, class Result>
Result get(OrtStatus* (*getter)(const Owner*, Result*) noexcept, const Owner* owner) {
  Result result{};
  check(getter(owner, &result));
  return result;
}

template <class Owner, class Item>
std::vector<Item> list(OrtStatus* (*count)(const Owner*, size_t*) noexcept,
                       OrtStatus* (*fill)(const Owner*, Item*, size_t) noexcept,
                       const Owner* owner) {
  std::vector<Item> items(get(count, owner));
  if (!items.empty()) check(fill(owner, items.data(), items.size()));
  return items;
}

using Nodes = std::vector<const OrtNode*>;
using Values = std::vector<const OrtValueInfo*>;  // null for one that is omitted

inline const char* name_of(const OrtValueInfo* value) {
  return value != nullptr ? get(ort->GetValueInfoName, value) : "";
}
inline bool is_constant(const OrtValueInfo* value) {
  return get(ort->ValueInfo_IsConstantInitializer, value);
}

using TensorInfo = const OrtTensorTypeAndShapeInfo*;

// Null if it is no tensor.
inline TensorInfo tensor_info_of(const OrtValueInfo* value) {
  const OrtTypeInfo* type = get(ort->GetValueInfoTypeInfo, value);
  return type != nullptr ? get(ort->CastTypeInfoToTensorInfo, type) : nullptr;
}

// Null unless the weight is in a file of external data.
inline std::unique_ptr<OrtExternalInitializerInfo, void (*)(OrtExternalInitializerInfo*)>
place_in_file(const OrtValueInfo* weight) {
  return {get(ort->ValueInfo_GetExternalInitializerInfo, weight),
          ort->ReleaseExternalInitializerInfo};
}

inline Values inputs_of(const OrtNode* node) {
  return list(ort->Node_GetNumInputs, ort->Node_GetInputs, node);
}
inline Values outputs_of(const OrtNode* node) {
  return list(ort->Node_GetNumOutputs, ort->Node_GetOutputs, node);
}

// Its inputs that are there, and what its subgraphs read from outside.
inline Values reads_of(const OrtNode* node) {
  Values values = inputs_of(node);
  for (const OrtValueInfo* value :
       list(ort->Node_GetNumImplicitInputs, ort->Node_GetImplicitInputs, node))
    values.push_back(value);
  std::erase(values, nullptr);
  return values;
}

}  // namespace provider
