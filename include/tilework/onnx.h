/* Reads ONNX models into graphs, with no protobuf library. */
#ifndef TILEWORK_ONNX_H
#define TILEWORK_ONNX_H

#include "graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Both create a graph, which depends on neither the file nor the bytes afterwards. A path is UTF-8
 * on Windows. Weights in other files need the path, and must lie within the model's folder. Tensors
 * of more than `memory_limit` bytes in all are refused with STATUS_MEMORY_NOT_ALLOCATED before any
 * is read. */
INFINIOP_API infiniopStatus_t infiniopLoadOnnxFile(infiniopGraph_t* graph, const char* path,
                                                   uint64_t memory_limit);
INFINIOP_API infiniopStatus_t infiniopLoadOnnxBytes(infiniopGraph_t* graph, const void* bytes,
                                                    uint64_t size, uint64_t memory_limit);

/* An input that has an initializer is a constant in the graphs above. Here, the `fed_count` such
 * inputs that `fed` names are inputs of the graph, and must be fed. */
INFINIOP_API infiniopStatus_t infiniopLoadOnnxFileWithInputs(infiniopGraph_t* graph,
                                                             const char* path,
                                                             uint64_t memory_limit,
                                                             const char* const* fed,
                                                             uint64_t fed_count);
INFINIOP_API infiniopStatus_t infiniopLoadOnnxBytesWithInputs(infiniopGraph_t* graph,
                                                              const void* bytes, uint64_t size,
                                                              uint64_t memory_limit,
                                                              const char* const* fed,
                                                              uint64_t fed_count);

/* Writes `size` bytes of a tensor that the model places at `offset` in `location`. Returns other
 * than 0 if it cannot. */
typedef int (*infiniopReadExternal_t)(void* context, const char* location, uint64_t offset,
                                      void* data, uint64_t size);

/* For a model in memory whose weights lie elsewhere: `read` is asked for each, during the call. */
INFINIOP_API infiniopStatus_t infiniopLoadOnnxBytesWithReader(infiniopGraph_t* graph,
                                                              const void* bytes, uint64_t size,
                                                              uint64_t memory_limit,
                                                              infiniopReadExternal_t read,
                                                              void* context);

/* 1 if the calling thread's latest failure was a model with something that Tilework does not
 * support, else 0. The message then lists all of it. */
INFINIOP_API int infiniopLastErrorIsUnsupported(void);

/* What a model says of itself; empty for a graph that was built otherwise. Strings last as long as
 * the graph. */
typedef struct infiniopModelInfo {
  const char* producer;
  const char* domain;
  const char* description;
  const char* graph_name;
  const char* graph_description;
  int64_t version;
  uint64_t metadata_count;
} infiniopModelInfo_t;

INFINIOP_API infiniopStatus_t infiniopGetModelInfo(infiniopGraph_t graph,
                                                   infiniopModelInfo_t* info);

/* A value may hold null characters, and so comes with its size. */
INFINIOP_API infiniopStatus_t infiniopGetModelMetadata(infiniopGraph_t graph, uint64_t index,
                                                       const char** key, const char** value,
                                                       uint64_t* value_size);

/* A model's floats of 8 bits and fewer, and its integers of 4 and 2, take a byte each in a graph: a
 * float its bits, in u8, and an integer its value, in i8 or u8. For such an input or output, these
 * give ONNX's number of the type, and for any other 0. */
INFINIOP_API infiniopStatus_t infiniopGetModelInputNarrowType(infiniopGraph_t graph, uint64_t index,
                                                              int32_t* type);
INFINIOP_API infiniopStatus_t infiniopGetModelOutputNarrowType(infiniopGraph_t graph,
                                                               uint64_t index, int32_t* type);

/* An operator that models may have. ONNX's own domain is empty. The strings are static. */
typedef struct infiniopOnnxOperator {
  const char* domain;
  const char* name;
  const char* family;
} infiniopOnnxOperator_t;

/* Returns 0 for an index past the last, and else 1. */
INFINIOP_API int infiniopGetOnnxOperator(uint64_t index, infiniopOnnxOperator_t* op);

/* Each gives a name, or null for an index past the last. The first lists the inputs that were taken
 * as constants and could be fed. The second lists the outputs as the model does: it may repeat one,
 * which the graph has once. */
INFINIOP_API infiniopStatus_t infiniopGetModelDefaultedInput(infiniopGraph_t graph, uint64_t index,
                                                             const char** name);
INFINIOP_API infiniopStatus_t infiniopGetModelListedOutput(infiniopGraph_t graph, uint64_t index,
                                                           const char** name);

#ifdef __cplusplus
}
#endif

#endif
