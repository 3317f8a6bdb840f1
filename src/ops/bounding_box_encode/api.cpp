// BoundingBoxEncode's part of the C ABI.
#include "abi/descriptor.h"
#include "ops/bounding_box_encode/plan.h"
#include "tilework/bounding_box_encode.h"

using namespace tilework;
using bounding_box_encode::kPrototype;

infiniopStatus_t infiniopCreateBoundingBoxEncodeDescriptor(
    infiniopHandle_t handle, infiniopBoundingBoxEncodeDescriptor_t* desc,
    infiniopTensorDescriptor_t deltas, infiniopTensorDescriptor_t anchor_box,
    infiniopTensorDescriptor_t ground_truth_box, const float* means, const float* stds) {
  return abi::create(kPrototype, handle, desc, {deltas}, {anchor_box, ground_truth_box},
                     [&](const Tensors& inputs, const Tensors& outputs) {
                       bounding_box_encode::Attributes attributes;
                       if (means != nullptr) std::copy_n(means, 4, attributes.means.begin());
                       if (stds != nullptr) std::copy_n(stds, 4, attributes.stds.begin());
                       return check(inputs, outputs, attributes);
                     });
}

infiniopStatus_t infiniopBoundingBoxEncode(infiniopBoundingBoxEncodeDescriptor_t desc, void* deltas,
                                           const void* anchor_box, const void* ground_truth_box,
                                           void* stream) {
  return abi::run(
      kPrototype, desc,
      {.inputs = {anchor_box, ground_truth_box}, .outputs = {deltas}, .stream = stream});
}

infiniopStatus_t infiniopDestroyBoundingBoxEncodeDescriptor(
    infiniopBoundingBoxEncodeDescriptor_t desc) {
  return abi::destroy(kPrototype, desc);
}
