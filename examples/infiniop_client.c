/* A program written for the infiniop interface alone: Clip, Where, Gather and the reductions on a
 * table of scores, and the status that each kind of mistake earns. */
#include <infini_operators.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPECT(holds) expect(holds, #holds)
#define RUN(call) EXPECT((call) == STATUS_SUCCESS)

static void expect(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "failed: %s\n", what);
  exit(1);
}

static infiniopTensorDescriptor_t tensors[16];
static int tensor_count;

static infiniopTensorDescriptor_t matrix(uint64_t rows, uint64_t columns, const int64_t* strides,
                                         DT type) {
  const uint64_t shape[2] = {rows, columns};
  RUN(infiniopCreateTensorDescriptor(&tensors[tensor_count], 2, shape, strides, type));
  return tensors[tensor_count++];
}

#define REDUCE_ROWS(Op, first, second)                                                \
  do {                                                                                \
    infiniop##Op##Descriptor_t reduce;                                                \
    const int axis = -1;                                                              \
    uint64_t size;                                                                    \
    float results[2];                                                                 \
    RUN(infiniopCreate##Op##Descriptor(handle, &reduce, column, table, &axis, 1, 1)); \
    RUN(infiniopGet##Op##WorkspaceSize(reduce, &size));                               \
    void* workspace = size > 0 ? malloc(size) : NULL;                                 \
    RUN(infiniop##Op(reduce, workspace, size, results, scores, NULL));                \
    free(workspace);                                                                  \
    RUN(infiniopDestroy##Op##Descriptor(reduce));                                     \
    EXPECT(results[0] == (first) && results[1] == (second));                          \
  } while (0)

int main(void) {
  infiniopHandle_t handle;
  EXPECT(infiniopCreateHandle(NULL, DevCpu, 0) == STATUS_MEMORY_NOT_ALLOCATED);
  EXPECT(infiniopCreateHandle(&handle, DevAscendNpu, 0) == STATUS_BAD_DEVICE);
  RUN(infiniopCreateHandle(&handle, DevCpu, 0));
  const int64_t repeated[2] = {0, 0};
  infiniopTensorDescriptor_t table = matrix(2, 3, NULL, F32), column = matrix(2, 1, NULL, F32);
  infiniopTensorDescriptor_t scalar = matrix(2, 3, repeated, F32), flags = matrix(2, 3, NULL, U8);
  float scores[6] = {-4, 2, 9, 3, 5, 1};

  infiniopClipDescriptor_t clip;
  EXPECT(infiniopCreateClipDescriptor(handle, &clip, table, flags, 6, 0) ==
         STATUS_BAD_TENSOR_DTYPE);
  EXPECT(infiniopCreateClipDescriptor(handle, &clip, column, table, 6, 0) ==
         STATUS_BAD_TENSOR_SHAPE);
  EXPECT(infiniopCreateClipDescriptor(handle, &clip, scalar, table, 6, 0) ==
         STATUS_BAD_TENSOR_STRIDES);
  RUN(infiniopCreateClipDescriptor(handle, &clip, table, table, 6, 0)); /* max, then min */
  RUN(infiniopClip(clip, scores, scores, NULL));
  RUN(infiniopDestroyClipDescriptor(clip));
  EXPECT(scores[0] == 0 && scores[2] == 6);

  infiniopWhereDescriptor_t where;
  const uint8_t keep[6] = {1, 0, 1, 1, 1, 1};
  const float fallback = 3;
  RUN(infiniopCreateWhereDescriptor(handle, &where, table, table, scalar, flags));
  RUN(infiniopWhere(where, scores, scores, &fallback, keep, NULL));
  RUN(infiniopDestroyWhereDescriptor(where));
  EXPECT(scores[1] == 3);

  infiniopGatherDescriptor_t gather;
  infiniopTensorDescriptor_t index;
  const uint64_t one = 1;
  const int32_t last = -1, beyond = 3;
  float picked[2];
  RUN(infiniopCreateTensorDescriptor(&index, 1, &one, NULL, I32));
  RUN(infiniopCreateGatherDescriptor(handle, &gather, column, table, index, 1));
  RUN(infiniopDestroyTensorDescriptor(index));
  RUN(infiniopGather(gather, picked, scores, &last, NULL));
  EXPECT(infiniopGather(gather, picked, scores, &beyond, NULL) == STATUS_BAD_PARAM);
  RUN(infiniopDestroyGatherDescriptor(gather));
  EXPECT(picked[0] == 6 && picked[1] == 1);

  REDUCE_ROWS(ReduceMax, 6, 5);
  REDUCE_ROWS(ReduceMin, 0, 1);
  REDUCE_ROWS(ReduceSum, 9, 9);
  REDUCE_ROWS(ReduceMean, 3, 3);

  infiniopReduceSumDescriptor_t sum;
  RUN(infiniopCreateReduceSumDescriptor(handle, &sum, matrix(1, 1, NULL, F32),
                                        matrix(1000, 1000, repeated, F32), NULL, 0, 1));
  EXPECT(infiniopReduceSum(sum, NULL, 0, picked, scores, NULL) == STATUS_INSUFFICIENT_WORKSPACE);
  RUN(infiniopDestroyReduceSumDescriptor(sum));

  while (tensor_count > 0) RUN(infiniopDestroyTensorDescriptor(tensors[--tensor_count]));
  RUN(infiniopDestroyHandle(handle));
  puts("every call did as expected");
  return 0;
}
