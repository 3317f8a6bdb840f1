/* Every operator of graph mode by name: its prototype, and a call that needs no graph. */
#ifndef TILEWORK_OPERATORS_H
#define TILEWORK_OPERATORS_H

#include "graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Strings in these structs last as long as the process. */
typedef struct infiniopOperatorInfo {
  const char* name;
  uint64_t input_count;
  uint64_t output_count;
  uint64_t attribute_count;
  int32_t on_cuda; /* 1 if it has CUDA kernels */
} infiniopOperatorInfo_t;

enum {
  INFINIOP_PORT_OPTIONAL = 1,
  INFINIOP_PORT_VARIADIC = 2, /* any number of tensors */
  INFINIOP_PORT_BY_VALUE = 4  /* a short list whose values decide a shape */
};

/* An input or an output. */
typedef struct infiniopPortInfo {
  const char* name;
  uint32_t flags;       /* INFINIOP_PORT_* */
  int32_t same_type_as; /* the position of the input whose type it has, or -1 */
  uint64_t type_count;
  infiniopDataLayout_t types[32];
} infiniopPortInfo_t;

typedef struct infiniopAttributeInfo {
  const char* name;
  int32_t kind;              /* INFINIOP_ARGUMENT_* */
  const char* default_value; /* with spaces between a list's items; null if it is required */
} infiniopAttributeInfo_t;

INFINIOP_API uint64_t infiniopGetOperatorCount(void);
INFINIOP_API infiniopStatus_t infiniopGetOperator(uint64_t index, infiniopOperatorInfo_t* info);
INFINIOP_API infiniopStatus_t infiniopGetOperatorInput(const char* op, uint64_t index,
                                                       infiniopPortInfo_t* info);
INFINIOP_API infiniopStatus_t infiniopGetOperatorOutput(const char* op, uint64_t index,
                                                        infiniopPortInfo_t* info);
INFINIOP_API infiniopStatus_t infiniopGetOperatorAttribute(const char* op, uint64_t index,
                                                           infiniopAttributeInfo_t* info);

/* Runs one operator, as infiniopRunSession would run a graph of that node alone. Each feed names an
 * input, and a variadic one recurs. `arguments` are the attributes, and numbers for any inputs.
 * The handle keeps the plans of its latest calls; any number of threads may share it. */
INFINIOP_API infiniopStatus_t infiniopCallOperator(infiniopHandle_t handle, const char* op,
                                                   const infiniopFeed_t* feeds, uint64_t feed_count,
                                                   const infiniopArgument_t* arguments,
                                                   uint64_t argument_count,
                                                   infiniopAllocateOutput_t allocate, void* context,
                                                   void* stream);

#ifdef __cplusplus
}
#endif

#endif
