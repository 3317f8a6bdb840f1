/* Builds and runs three graphs: DataFormatDimMap, Coordinates1DTo2D and BoundingBoxEncode. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tilework.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static void check(infiniopStatus_t status) {
  if (status == INFINIOP_STATUS_SUCCESS) return;
  fprintf(stderr, "%s\n", infiniopGetLastError());
  exit(1);
}

static void expect(int holds, const char* what) {
  printf("%s: %s\n", what, holds ? "right" : "WRONG");
  if (!holds) exit(1);
}

/* A session asks for each output's memory in turn, once it knows the shape. */
typedef struct {
  void* data[3];
  int count;
} Outputs;

static void* allocate(void* context, const char* name, infiniopTensorDescriptor_t tensor) {
  Outputs* outputs = context;
  size_t bytes = tensor->dt.size;
  for (uint64_t axis = 0; axis < tensor->ndim; ++axis) bytes *= tensor->shape[axis];
  printf("output %s takes %zu bytes\n", name, bytes);
  return outputs->data[outputs->count++] = malloc(bytes);
}

static void release(Outputs* outputs) {
  while (outputs->count > 0) free(outputs->data[--outputs->count]);
}

/* Adds one node, makes its results the graph's outputs, runs it, and destroys the graph. */
static Outputs run(infiniopHandle_t handle, infiniopGraph_t graph, const char* op,
                   const infiniopArgument_t* arguments, size_t argument_count,
                   const char* const* output_names, const infiniopFeed_t* feeds,
                   size_t feed_count) {
  infiniopValue_t results[3];
  uint64_t result_count = COUNT(results);
  check(infiniopAddGraphNode(graph, results, &result_count, op, NULL, arguments, argument_count));
  for (uint64_t i = 0; output_names[i] != NULL; ++i)
    check(infiniopAddGraphOutput(graph, output_names[i], results[i]));

  infiniopSession_t session;
  check(infiniopCreateSession(handle, &session, graph, INFINIOP_MACHINE_MEMORY_LIMIT));
  check(infiniopDestroyGraph(graph));
  Outputs outputs = {{NULL}, 0};
  check(infiniopRunSession(session, feeds, feed_count, allocate, NULL, &outputs, NULL));
  check(infiniopDestroySession(session));
  return outputs;
}

static infiniopTensorDescriptor_t describe(infiniopDataLayout_t type, uint64_t rank,
                                           const uint64_t* shape) {
  infiniopTensorDescriptor_t tensor;
  check(infiniopCreateTensorDescriptor(&tensor, rank, shape, NULL, type));
  return tensor;
}

/* The input is a list of any length. */
static void map_axes(infiniopHandle_t handle) {
  infiniopGraph_t graph;
  infiniopValue_t x;
  check(infiniopCreateGraph(&graph));
  check(infiniopAddGraphInput(graph, &x, "x", INFINIOP_I32, 1, (int64_t[]){INFINIOP_UNKNOWN}));
  const infiniopArgument_t arguments[] = {{"x", INFINIOP_ARGUMENT_VALUES, &x, 1},
                                          {"src_format", INFINIOP_ARGUMENT_STRING, "NHWC", 0},
                                          {"dst_format", INFINIOP_ARGUMENT_STRING, "NCHW", 0}};
  const int32_t axes[] = {0, 1, 2, 3, -1}, mapped[] = {0, 2, 3, 1, 1};
  const infiniopFeed_t feed = {"x", describe(INFINIOP_I32, 1, (uint64_t[]){5}), axes};
  Outputs outputs = run(handle, graph, "DataFormatDimMap", arguments, COUNT(arguments),
                        (const char*[]){"y", NULL}, &feed, 1);
  expect(memcmp(outputs.data[0], mapped, sizeof mapped) == 0, "DataFormatDimMap");
  release(&outputs);
  check(infiniopDestroyTensorDescriptor(feed.tensor));
}

/* The input has any rank, and the numbers given for `shape` become a constant. */
static void split_indices(infiniopHandle_t handle) {
  infiniopGraph_t graph;
  infiniopValue_t x;
  check(infiniopCreateGraph(&graph));
  check(infiniopAddGraphInput(graph, &x, "x", INFINIOP_I64, INFINIOP_UNKNOWN, NULL));
  const int64_t shape[] = {1, 1, 4, 5}, indices[] = {7, 19}, rows[] = {1, 3}, columns[] = {2, 4};
  const infiniopArgument_t arguments[] = {{"x", INFINIOP_ARGUMENT_VALUES, &x, 1},
                                          {"shape", INFINIOP_ARGUMENT_INTEGERS, shape, 4}};
  const infiniopFeed_t feed = {"x", describe(INFINIOP_I64, 2, (uint64_t[]){2, 1}), indices};
  Outputs outputs = run(handle, graph, "Coordinates1DTo2D", arguments, COUNT(arguments),
                        (const char*[]){"row", "col", "n", NULL}, &feed, 1);
  expect(memcmp(outputs.data[0], rows, sizeof rows) == 0 &&
             memcmp(outputs.data[1], columns, sizeof columns) == 0,
         "Coordinates1DTo2D");
  release(&outputs);
  check(infiniopDestroyTensorDescriptor(feed.tensor));
}

/* The anchor is a constant of the graph. */
static void encode_box(infiniopHandle_t handle) {
  const float anchor_box[] = {0, 0, 7, 7}, truth_box[] = {2, 4, 9, 11};
  infiniopTensorDescriptor_t box = describe(INFINIOP_F32, 2, (uint64_t[]){1, 4});
  infiniopGraph_t graph;
  infiniopValue_t anchor, truth;
  check(infiniopCreateGraph(&graph));
  check(infiniopAddGraphConstant(graph, &anchor, box, anchor_box));
  check(infiniopAddGraphInput(graph, &truth, "truth", INFINIOP_F32, 2, (int64_t[]){1, 4}));
  const double stds[] = {0.25, 0.25, 1, 1};
  const infiniopArgument_t arguments[] = {{"anchor_box", INFINIOP_ARGUMENT_VALUES, &anchor, 1},
                                          {"ground_truth_box", INFINIOP_ARGUMENT_VALUES, &truth, 1},
                                          {"stds", INFINIOP_ARGUMENT_NUMBERS, stds, 4}};
  const infiniopFeed_t feed = {"truth", box, truth_box};
  Outputs outputs = run(handle, graph, "BoundingBoxEncode", arguments, COUNT(arguments),
                        (const char*[]){"deltas", NULL}, &feed, 1);
  const float* deltas = outputs.data[0];
  expect(deltas[0] == 1 && deltas[1] == 2 && deltas[2] == 0 && deltas[3] == 0, "BoundingBoxEncode");
  release(&outputs);
  check(infiniopDestroyTensorDescriptor(box));
}

int main(void) {
  infiniopHandle_t handle;
  check(infiniopCreateHandle(&handle, INFINIOP_DEVICE_CPU, 0));
  map_axes(handle);
  split_indices(handle);
  encode_box(handle);
  check(infiniopDestroyHandle(handle));
  return 0;
}
