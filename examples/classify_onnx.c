/* Classifies an image with an ONNX model, and prints the five classes that score highest.
 *
 *     classify_onnx MODEL.onnx IMAGE.f32
 *
 * The image is the model's input as raw f32 values, such as NumPy's tofile() writes. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tilework.h>

static void fail(const char* subject, const char* complaint) {
  fprintf(stderr, "%s %s\n", subject, complaint);
  exit(1);
}

static void check(infiniopStatus_t status) {
  if (status != INFINIOP_STATUS_SUCCESS) fail("Tilework:", infiniopGetLastError());
}

static int is_f32(infiniopDataLayout_t type) { return type.size == 4 && type.exponent == 8; }

typedef struct {
  float* values;
  uint64_t count;
} Floats;

static Floats allocate_floats(uint64_t rank, const uint64_t* shape) {
  Floats floats = {NULL, 1};
  for (uint64_t axis = 0; axis < rank; ++axis) floats.count *= shape[axis];
  floats.values = calloc(floats.count + 1, sizeof(float));
  if (floats.values == NULL) fail("There is", "no memory");
  return floats;
}

/* The session asks for the output's memory once it knows the shape. */
static void* allocate_scores(void* scores, const char* name, infiniopTensorDescriptor_t tensor) {
  if (!is_f32(tensor->dt)) fail(name, "is not f32");
  *(Floats*)scores = allocate_floats(tensor->ndim, tensor->shape);
  return ((Floats*)scores)->values;
}

static Floats read_image(const char* path, infiniopTensorDescriptor_t tensor) {
  const Floats image = allocate_floats(tensor->ndim, tensor->shape);
  FILE* file = fopen(path, "rb");
  if (file == NULL) fail(path, "cannot be opened");
  if (fread(image.values, sizeof(float), image.count, file) != image.count || fgetc(file) != EOF)
    fail(path, "does not have the size of the model's input");
  fclose(file);
  return image;
}

static void print_best(Floats scores) {
  for (uint64_t place = 0; place < 5 && place < scores.count; ++place) {
    uint64_t best = 0;
    for (uint64_t i = 1; i < scores.count; ++i)
      best = scores.values[i] > scores.values[best] ? i : best;
    printf("class %lu: %g\n", (unsigned long)best, scores.values[best]);
    scores.values[best] = -INFINITY;
  }
}

int main(int argc, char** argv) {
  if (argc != 3) fail("Usage:", "classify_onnx MODEL.onnx IMAGE.f32");
  infiniopGraph_t graph;
  check(infiniopLoadOnnxFile(&graph, argv[1], INFINIOP_MACHINE_MEMORY_LIMIT));

  uint64_t output_count = 0, shape[INFINIOP_MAX_RANK];
  infiniopTerminalInfo_t input;
  check(infiniopGetGraphOutputCount(graph, &output_count));
  check(infiniopGetGraphInput(graph, 0, &input));
  if (output_count != 1 || !is_f32(input.dt) || input.ndim == INFINIOP_UNKNOWN)
    fail(argv[1], "does not take an f32 image of known rank to one output");
  /* An open size, such as the batch, is taken as 1. */
  for (int64_t axis = 0; axis < input.ndim; ++axis)
    shape[axis] = input.shape[axis] == INFINIOP_UNKNOWN ? 1 : input.shape[axis];
  infiniopTensorDescriptor_t tensor;
  check(infiniopCreateTensorDescriptor(&tensor, input.ndim, shape, NULL, input.dt));
  const Floats image = read_image(argv[2], tensor);

  infiniopHandle_t handle;
  infiniopSession_t session;
  check(infiniopCreateHandle(&handle, INFINIOP_DEVICE_CPU, 0));
  check(infiniopCreateSession(handle, &session, graph, INFINIOP_MACHINE_MEMORY_LIMIT));
  /* Without the graph, the session holds most weights once. The input's name is the graph's. */
  const size_t name_size = strlen(input.name) + 1;
  char* const name = malloc(name_size);
  if (name == NULL) fail(argv[1], "needs more memory");
  memcpy(name, input.name, name_size);
  check(infiniopDestroyGraph(graph));
  const infiniopFeed_t feed = {name, tensor, image.values};
  Floats scores = {NULL, 0};
  check(infiniopRunSession(session, &feed, 1, allocate_scores, NULL, &scores, NULL));
  print_best(scores);

  free(scores.values);
  free(image.values);
  free(name);
  check(infiniopDestroySession(session));
  check(infiniopDestroyHandle(handle));
  check(infiniopDestroyTensorDescriptor(tensor));
  return 0;
}
