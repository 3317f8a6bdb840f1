/* A Llama-style decoder on the infiniop interface alone, with a cache of keys and values.
 *
 *   decoder WEIGHTS LOGITS STEPS TOKEN...
 *
 * decoder_weights.py writes WEIGHTS. The program continues the tokens greedily, prints STEPS new
 * ones, and writes the logits of each to LOGITS. For clarity it makes a descriptor for every call;
 * an engine would keep all but Attention's. */
#include <infini_operators.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(holds, complaint) \
  ((holds) ? (void)0 : (fputs("decoder: " complaint "\n", stderr), exit(1)))
#define CHECK(call) REQUIRE((call) == STATUS_SUCCESS, #call " failed")

static void* allocate(int64_t count, size_t size) {
  void* memory = calloc(count, size);
  REQUIRE(memory != NULL, "out of memory");
  return memory;
}

static infiniopHandle_t handle;
static infiniopTensorDescriptor_t described[8];
static int described_count;

/* Lasts until the operator that it is for has been created. */
static infiniopTensorDescriptor_t describe(DT type, uint64_t rank, const uint64_t* shape,
                                           const int64_t* strides) {
  CHECK(infiniopCreateTensorDescriptor(&described[described_count], rank, shape, strides, type));
  return described[described_count++];
}

static void forget_tensors(void) {
  while (described_count > 0) CHECK(infiniopDestroyTensorDescriptor(described[--described_count]));
}

static infiniopTensorDescriptor_t vector(DT type, uint64_t size) {
  return describe(type, 1, &size, NULL);
}

static infiniopTensorDescriptor_t matrix(uint64_t rows, uint64_t columns) {
  return describe(F32, 2, (uint64_t[]){rows, columns}, NULL);
}

/* A linear layer's weight, which is stored as [outputs, inputs]. */
static infiniopTensorDescriptor_t weight(int64_t inputs, int64_t outputs) {
  return describe(F32, 2, (uint64_t[]){inputs, outputs}, (int64_t[]){1, inputs});
}

/* Vectors of `size` values, in `outer` groups of `inner`. */
static infiniopTensorDescriptor_t grid(uint64_t outer, int64_t outer_stride, uint64_t inner,
                                       int64_t inner_stride, uint64_t size) {
  return describe(F32, 3, (uint64_t[]){outer, inner, size},
                  (int64_t[]){outer_stride, inner_stride, 1});
}

#define LIST(...) __VA_ARGS__
#define APPLY(Op, tensors, data)                                      \
  do {                                                                \
    infiniop##Op##Descriptor_t op;                                    \
    uint64_t size;                                                    \
    CHECK(infiniopCreate##Op##Descriptor(handle, &op, LIST tensors)); \
    forget_tensors();                                                 \
    CHECK(infiniopGet##Op##WorkspaceSize(op, &size));                 \
    void* workspace = malloc(size);                                   \
    CHECK(infiniop##Op(op, workspace, size, LIST data, NULL));        \
    free(workspace);                                                  \
    CHECK(infiniopDestroy##Op##Descriptor(op));                       \
  } while (0)

typedef struct {
  float *attention_norm, *qkv, *output, *mlp_norm, *gate_and_up, *down, *keys, *values;
} Layer;

/* In the order of the file. */
static struct {
  int64_t layers, vocabulary, hidden, inner, heads, key_heads, head;
} n;
static int64_t capacity, qkv_width;
static float epsilon, *embeddings, *final_norm, *classifier, *sines, *cosines;
static Layer* layers;

static float* take(FILE* file, int64_t count) {
  float* values = allocate(count, sizeof(float));
  REQUIRE(fread(values, sizeof(float), count, file) == (size_t)count, "the weights end early");
  return values;
}

static void load(const char* path) {
  FILE* file = fopen(path, "rb");
  REQUIRE(file != NULL && fread(&n, sizeof n, 1, file) == 1 && fread(&epsilon, 4, 1, file) == 1,
          "cannot read the weights");
  const int64_t sizes[] = {n.layers, n.vocabulary, n.hidden, n.inner, n.heads, n.key_heads, n.head};
  for (int i = 0; i < 7; ++i) REQUIRE(sizes[i] > 0 && sizes[i] < 1 << 20, "these are no weights");
  qkv_width = (n.heads + 2 * n.key_heads) * n.head;

  float* frequencies = take(file, (n.head + 1) / 2);
  sines = allocate(capacity * n.head, sizeof(float));
  cosines = allocate(capacity * n.head, sizeof(float));
  for (int64_t i = 0; i < capacity * n.head; ++i) {
    const int64_t position = i / n.head;
    sines[i] = sinf((float)position * frequencies[i % n.head / 2]);
    cosines[i] = cosf((float)position * frequencies[i % n.head / 2]);
  }
  free(frequencies);

  embeddings = take(file, n.vocabulary * n.hidden);
  layers = allocate(n.layers, sizeof(Layer));
  for (Layer* layer = layers; layer < layers + n.layers; ++layer) {
    layer->attention_norm = take(file, n.hidden);
    layer->qkv = take(file, qkv_width * n.hidden);
    layer->output = take(file, n.hidden * n.heads * n.head);
    layer->mlp_norm = take(file, n.hidden);
    layer->gate_and_up = take(file, 2 * n.inner * n.hidden);
    layer->down = take(file, n.hidden * n.inner);
    layer->keys = allocate(capacity, n.key_heads * n.head * sizeof(float));
    layer->values = allocate(capacity, n.key_heads * n.head * sizeof(float));
  }
  final_norm = take(file, n.hidden);
  classifier = take(file, n.vocabulary * n.hidden);
  fclose(file);
}

static void normalise(int64_t rows, float* y, const float* x, const float* w) {
  APPLY(RMSNorm, (matrix(rows, n.hidden), matrix(rows, n.hidden), vector(F32, n.hidden), epsilon),
        (y, x, w));
}

/* y = x w + beta y */
static void linear(int64_t rows, int64_t inputs, int64_t outputs, float* y, const float* x,
                   const float* w, float beta) {
  APPLY(Matmul, (matrix(rows, outputs), 1, matrix(rows, inputs), weight(inputs, outputs), beta),
        (y, x, w));
}

/* A token's row of qkv has the heads of q, k and v side by side. */
static void attend(const Layer* layer, int64_t count, const uint64_t* positions, float* qkv,
                   float* out) {
  APPLY(RoPE,
        (grid(count, qkv_width, n.heads + n.key_heads, n.head, n.head), vector(U64, count),
         matrix(capacity, n.head), matrix(capacity, n.head)),
        (qkv, positions, sines, cosines));
  const float *k = qkv + n.heads * n.head, *v = k + n.key_heads * n.head;
  infiniopTensorDescriptor_t added = grid(n.key_heads, n.head, count, qkv_width, n.head);
  infiniopTensorDescriptor_t cache = grid(n.key_heads, capacity * n.head, capacity, n.head, n.head);
  APPLY(Attention,
        (grid(count, n.heads * n.head, n.heads, n.head, n.head),
         grid(n.heads, n.head, count, qkv_width, n.head), added, added, cache, cache, positions[0]),
        (out, qkv, k, v, layer->keys, layer->values));
}

/* Takes `count` tokens from position `first` on, and gives the logits of the next. */
static void forward(const int64_t* tokens, int64_t first, int64_t count, float* logits) {
  float* x = allocate(count, (2 * n.hidden + qkv_width + n.heads * n.head) * sizeof(float));
  float *normal = x + count * n.hidden, *qkv = normal + count * n.hidden;
  float* attended = qkv + count * qkv_width;
  uint64_t* positions = allocate(count, sizeof(uint64_t));
  for (int64_t i = 0; i < count; ++i) positions[i] = first + i;

  infiniopGatherDescriptor_t embed;
  CHECK(infiniopCreateGatherDescriptor(handle, &embed, matrix(count, n.hidden),
                                       matrix(n.vocabulary, n.hidden), vector(I64, count), 0));
  forget_tensors();
  CHECK(infiniopGather(embed, x, embeddings, tokens + first, NULL));
  CHECK(infiniopDestroyGatherDescriptor(embed));

  for (const Layer* layer = layers; layer < layers + n.layers; ++layer) {
    normalise(count, normal, x, layer->attention_norm);
    linear(count, n.hidden, qkv_width, qkv, normal, layer->qkv, 0);
    attend(layer, count, positions, qkv, attended);
    linear(count, n.heads * n.head, n.hidden, x, attended, layer->output, 1);
    normalise(count, normal, x, layer->mlp_norm);
    APPLY(MLP,
          (matrix(count, n.hidden), matrix(count, n.hidden), weight(n.hidden, 2 * n.inner),
           weight(n.inner, n.hidden), 1, /*residual=*/1),
          (x, normal, layer->gate_and_up, layer->down));
  }
  normalise(1, normal, x + (count - 1) * n.hidden, final_norm);
  linear(1, n.hidden, n.vocabulary, logits, normal, classifier, 0);
  free(positions);
  free(x);
}

int main(int argc, char** argv) {
  REQUIRE(argc > 4, "expected WEIGHTS LOGITS STEPS TOKEN...");
  const int64_t steps = strtoll(argv[3], NULL, 10), given = argc - 4;
  REQUIRE(steps > 0 && steps < 1 << 20, "STEPS must be from 1 to a million");
  capacity = given + steps;
  CHECK(infiniopCreateHandle(&handle, DevCpu, 0));
  load(argv[1]);
  FILE* file = fopen(argv[2], "wb");
  REQUIRE(file != NULL, "cannot create LOGITS");
  int64_t* tokens = allocate(capacity, sizeof(int64_t));
  float* logits = allocate(n.vocabulary, sizeof(float));
  for (int64_t i = 0; i < given; ++i) tokens[i] = strtoll(argv[4 + i], NULL, 10);

  for (int64_t cached = 0, known = given; known < capacity; cached = known++) {
    uint64_t next;
    forward(tokens, cached, known - cached, logits);
    APPLY(RandomSample, (vector(U64, 1), vector(F32, n.vocabulary)),
          (&next, logits, /*random_val=*/0, /*topp=*/1, /*topk=*/1, /*temperature=*/1));
    tokens[known] = (int64_t)next;
    printf("%lld\n", (long long)next);
    fwrite(logits, sizeof(float), n.vocabulary, file);
  }
  REQUIRE(!ferror(file) && fclose(file) == 0, "cannot write LOGITS");
  free(logits);
  free(tokens);
  CHECK(infiniopDestroyHandle(handle));
  return 0;
}
