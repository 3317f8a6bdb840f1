/* Graph mode: build a graph of operators by name, and run it in a session. */
#ifndef TILEWORK_GRAPH_H
#define TILEWORK_GRAPH_H

#include "tilework/conv2d.h"
#include "tilework/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One thread at a time may build a graph. A call that fails leaves it as it was. */
typedef struct infiniopGraph* infiniopGraph_t;

/* A tensor within one graph. */
typedef uint64_t infiniopValue_t;

/* A size or a rank that only a run will tell. */
#define INFINIOP_UNKNOWN (-1)

INFINIOP_API infiniopStatus_t infiniopCreateGraph(infiniopGraph_t* graph);
INFINIOP_API infiniopStatus_t infiniopDestroyGraph(infiniopGraph_t graph);

INFINIOP_API infiniopStatus_t infiniopAddGraphInput(infiniopGraph_t graph, infiniopValue_t* value,
                                                    const char* name, infiniopDataLayout_t dt,
                                                    int64_t ndim, const int64_t* shape);

/* Copies the data. */
INFINIOP_API infiniopStatus_t infiniopAddGraphConstant(infiniopGraph_t graph,
                                                       infiniopValue_t* value,
                                                       infiniopTensorDescriptor_t tensor,
                                                       const void* data);

/* Refers to the data instead, and never writes to it. It must be aligned to its type, and stay
 * alive and unchanged until the graph and all of its sessions are destroyed. Its axes may lie in
 * any order, but a tensor with gaps, repeats or negative strides is copied. */
INFINIOP_API infiniopStatus_t infiniopAddGraphBorrowedConstant(infiniopGraph_t graph,
                                                               infiniopValue_t* value,
                                                               infiniopTensorDescriptor_t tensor,
                                                               const void* data);

enum {
  INFINIOP_ARGUMENT_VALUES = 0,   /* `count` of infiniopValue_t: one, but for Concat's inputs */
  INFINIOP_ARGUMENT_INTEGER = 1,  /* one int64_t */
  INFINIOP_ARGUMENT_INTEGERS = 2, /* `count` of int64_t */
  INFINIOP_ARGUMENT_NUMBER = 3,   /* one double */
  INFINIOP_ARGUMENT_NUMBERS = 4,  /* `count` of double */
  INFINIOP_ARGUMENT_STRING = 5    /* characters up to a null one */
};

/* An input or an attribute of a node. Numbers given for an input become a constant. */
typedef struct infiniopArgument {
  const char* name;
  int32_t kind;
  const void* data;
  uint64_t count;
} infiniopArgument_t;

#define INFINIOP_MAX_OUTPUTS 4096 /* of a node */

/* `*output_count` is the room in `outputs` on entry, and the node's number of outputs on
 * return. A null `name` is made up. */
INFINIOP_API infiniopStatus_t infiniopAddGraphNode(infiniopGraph_t graph, infiniopValue_t* outputs,
                                                   uint64_t* output_count, const char* op,
                                                   const char* name,
                                                   const infiniopArgument_t* arguments,
                                                   uint64_t argument_count);

/* Adds a loop, which has a copy of `body` and runs on the CPU. It ends after `turns`, an i64, or
 * once the bool `condition` is false; either may be null.
 *
 * The body's inputs are the number of the turn, the condition, and then `values`: first those that
 * are carried from turn to turn, and then those that are only read. Its outputs are the next
 * condition, the next carried values, and any more tensors. `outputs` receives one value fewer:
 * the last carried ones, and then each of the others, stacked along a new first axis. */
INFINIOP_API infiniopStatus_t infiniopAddGraphLoop(infiniopGraph_t graph, infiniopValue_t* outputs,
                                                   const char* name, infiniopGraph_t body,
                                                   const infiniopValue_t* turns,
                                                   const infiniopValue_t* condition,
                                                   const infiniopValue_t* values,
                                                   uint64_t carried_count, uint64_t captured_count);

/* The position of a named output among an operator's. */
INFINIOP_API infiniopStatus_t infiniopFindOperatorOutput(const char* op, const char* name,
                                                         uint64_t* index);

INFINIOP_API infiniopStatus_t infiniopAddGraphOutput(infiniopGraph_t graph, const char* name,
                                                     infiniopValue_t value);

/* What inference knows so far. `shape` has room for INFINIOP_MAX_RANK sizes. */
INFINIOP_API infiniopStatus_t infiniopGetGraphValueType(infiniopGraph_t graph,
                                                        infiniopValue_t value,
                                                        infiniopDataLayout_t* dt, int64_t* ndim,
                                                        int64_t* shape);

/* A loaded model may have values that are not tensors. They have the type of their tensors. */
enum {
  INFINIOP_KIND_TENSOR = 0,
  INFINIOP_KIND_SEQUENCE = 1,
  INFINIOP_KIND_OPTIONAL_TENSOR = 2,
  INFINIOP_KIND_OPTIONAL_SEQUENCE = 3
};

INFINIOP_API infiniopStatus_t infiniopGetGraphValueKind(infiniopGraph_t graph,
                                                        infiniopValue_t value, int32_t* kind);

/* An input or an output of a graph. Strings last until the graph is changed or destroyed. Where
 * inference leaves a size open, it is as a loaded model declares it. */
typedef struct infiniopTerminalInfo {
  const char* name;
  infiniopValue_t value;
  infiniopDataLayout_t dt;
  int64_t ndim;
  int64_t shape[INFINIOP_MAX_RANK];
  const char* axis_names[INFINIOP_MAX_RANK]; /* empty where the model gives none */
} infiniopTerminalInfo_t;

INFINIOP_API infiniopStatus_t infiniopGetGraphInputCount(infiniopGraph_t graph, uint64_t* count);
INFINIOP_API infiniopStatus_t infiniopGetGraphOutputCount(infiniopGraph_t graph, uint64_t* count);
INFINIOP_API infiniopStatus_t infiniopGetGraphInput(infiniopGraph_t graph, uint64_t index,
                                                    infiniopTerminalInfo_t* info);
INFINIOP_API infiniopStatus_t infiniopGetGraphOutput(infiniopGraph_t graph, uint64_t index,
                                                     infiniopTerminalInfo_t* info);

/* The parts of the library that this graph needs, with spaces between them, for the build option
 * TILEWORK_PARTS. The text lasts until the calling thread's next such call. */
INFINIOP_API infiniopStatus_t infiniopGetGraphParts(infiniopGraph_t graph, const char** parts);

/* Any number of threads may run a session at once. It may outlive its graph and its handle. */
typedef struct infiniopSession* infiniopSession_t;

/* Memory limits. The first stands for infiniopGetMachineMemory(), and so refuses nothing that fits;
 * a GPU's own memory comes on top of it. The second is a fixed 4 GiB. */
#define INFINIOP_MACHINE_MEMORY_LIMIT UINT64_MAX
#define INFINIOP_DEFAULT_MEMORY_LIMIT (UINT64_C(4) << 30)

/* The bytes of memory and swap that the machine has, within the limits of the process's cgroup. */
INFINIOP_API uint64_t infiniopGetMachineMemory(void);

/* On a GPU, a graph with an operator that has no CUDA kernel is refused with STATUS_BAD_DEVICE.
 *
 * `memory_limit` bounds, in bytes, the constants, packed filters, intermediate tensors, workspace
 * and outputs that one run holds at once; borrowed constants are free. More is refused with
 * STATUS_MEMORY_NOT_ALLOCATED before it is allocated: here if every input's shape is declared, and
 * else by the run. */
INFINIOP_API infiniopStatus_t infiniopCreateSession(infiniopHandle_t handle,
                                                    infiniopSession_t* session,
                                                    infiniopGraph_t graph, uint64_t memory_limit);

/* Start from INFINIOP_SESSION_OPTIONS_INIT. Later versions only append fields. */
typedef struct infiniopSessionOptions {
  uint64_t struct_size;
  uint64_t memory_limit;
  int32_t threads;   /* of the CPU, whatever infiniopSetNumThreads says; 0 leaves it to that call */
  int32_t algorithm; /* INFINIOP_CONV2D_DIRECT overrides that of every node */
  uint64_t seed;     /* of the random nodes that have none of their own; 0 draws one */

  /* With it, the session starts no thread, and asks for at most `threads` tasks at a time. It is
   * called on the thread that creates or runs the session. */
  infiniopParallelFor_t parallel_for;
  void* parallel_context;
} infiniopSessionOptions_t;

#define INFINIOP_SESSION_OPTIONS_INIT \
  {sizeof(infiniopSessionOptions_t),  \
   INFINIOP_MACHINE_MEMORY_LIMIT,     \
   0,                                 \
   INFINIOP_CONV2D_AUTO,              \
   0,                                 \
   0,                                 \
   0}

/* Null options mean the defaults. Destroy the graph before the session's first run, and most
 * weights are freed as they are packed. */
INFINIOP_API infiniopStatus_t
infiniopCreateSessionWithOptions(infiniopHandle_t handle, infiniopSession_t* session,
                                 infiniopGraph_t graph, const infiniopSessionOptions_t* options);
INFINIOP_API infiniopStatus_t infiniopDestroySession(infiniopSession_t session);

/* As its graph listed them. Strings last as long as the session. */
INFINIOP_API infiniopStatus_t infiniopGetSessionInputCount(infiniopSession_t session,
                                                           uint64_t* count);
INFINIOP_API infiniopStatus_t infiniopGetSessionOutputCount(infiniopSession_t session,
                                                            uint64_t* count);
INFINIOP_API infiniopStatus_t infiniopGetSessionInput(infiniopSession_t session, uint64_t index,
                                                      infiniopTerminalInfo_t* info);
INFINIOP_API infiniopStatus_t infiniopGetSessionOutput(infiniopSession_t session, uint64_t index,
                                                       infiniopTerminalInfo_t* info);

/* A sequence is a feed with a null `tensor`, and then one for each of its tensors, all of one name.
 * An optional that is empty is not fed. */
typedef struct infiniopFeed {
  const char* name;
  infiniopTensorDescriptor_t tensor;
  const void* data;
} infiniopFeed_t;

/* Returns memory, apart from every input and other output, for a contiguous output. The descriptor
 * lasts for the call. Null fails the run, unless the tensor is empty.
 *
 * Outputs that are not tensors come last, in the form of feeds: a sequence makes a call with a null
 * `tensor`, whose result is ignored, and then one for each tensor. An empty optional makes none. */
typedef void* (*infiniopAllocateOutput_t)(void* context, const char* name,
                                          infiniopTensorDescriptor_t tensor);

/* Told of each step when it has run. A node is any number of steps. */
typedef void (*infiniopReportStep_t)(void* context, const char* node, const char* op,
                                     const char* plan, double seconds);

/* Calls `allocate` for each output in order, and then computes them. Where a shape depends on
 * computed data, the nodes that it needs run first. After a failure the outputs' contents are
 * unspecified, and the session is still usable. `report` may be null; without it, a run on shapes
 * that the session has kept allocates nothing, but in loops and for sequences.
 *
 * On a GPU, feeds and outputs are its memory, and the run is only queued on `stream`:
 * infiniopSynchronize reports bad values. It waits only to read a tensor whose values decide a
 * shape, and for `report`. */
INFINIOP_API infiniopStatus_t infiniopRunSession(infiniopSession_t session,
                                                 const infiniopFeed_t* feeds, uint64_t feed_count,
                                                 infiniopAllocateOutput_t allocate,
                                                 infiniopReportStep_t report, void* context,
                                                 void* stream);

/* Returns other than 0 to stop the run. */
typedef int (*infiniopShouldStop_t)(void* context);

/* The same, but on the CPU it asks `should_stop`, unless that is null, before each step or each set
 * of branches that run side by side. A run that is stopped fails with STATUS_EXECUTION_FAILED. */
INFINIOP_API infiniopStatus_t infiniopRunSessionUntilStopped(
    infiniopSession_t session, const infiniopFeed_t* feeds, uint64_t feed_count,
    infiniopAllocateOutput_t allocate, infiniopReportStep_t report,
    infiniopShouldStop_t should_stop, void* context, void* stream);

/* Carries outputs of one run to inputs of the next, on the CPU. An output that only adds positions
 * to its input, as a decoder's cache does, stays where it is. A session serves any number of states
 * at once. A call on a state that another thread is changing fails, and a call that fails leaves
 * the state as it was. */
typedef struct infiniopState* infiniopState_t;

typedef struct infiniopCarry {
  const char* output;
  const char* input;
} infiniopCarry_t;

/* With null `carries`, each output "present.X" goes to the input "past_key_values.X". A cache
 * starts empty, and any other tensor as zeros. An open first axis takes the size of the first
 * input's. */
INFINIOP_API infiniopStatus_t infiniopCreateState(infiniopSession_t session, infiniopState_t* state,
                                                  const infiniopCarry_t* carries,
                                                  uint64_t carry_count);
INFINIOP_API infiniopStatus_t infiniopCopyState(infiniopState_t state, infiniopState_t* copy);
INFINIOP_API infiniopStatus_t infiniopDestroyState(infiniopState_t state);

/* In positions of its caches. Truncating to 0 makes any state as new; other lengths need one that
 * carries only caches. */
INFINIOP_API infiniopStatus_t infiniopGetStateLength(infiniopState_t state, uint64_t* length);
INFINIOP_API infiniopStatus_t infiniopTruncateState(infiniopState_t state, uint64_t length);

/* A step that has run. Later versions only append fields. */
typedef struct infiniopStepProfile {
  const char *node, *op, *plan;
  double seconds;
  double operations;     /* on the CPU, two for each product in the operator's definition */
  uint64_t bytes;        /* that it must read and write */
  double serial_seconds; /* in which it had nothing for other threads to do */
  uint64_t pieces;       /* that the rest was cut into */
  uint64_t joins;        /* the times that it waited for those threads */
  uint64_t branches;     /* if not 0, it ran in one of so many, and `seconds` is its share */
} infiniopStepProfile_t;

/* Start from INFINIOP_RUN_OPTIONS_INIT. Later versions only append fields. Any may be null. */
typedef struct infiniopRunOptions {
  uint64_t struct_size;
  infiniopReportStep_t report;
  infiniopShouldStop_t should_stop;
  infiniopState_t state;      /* its inputs are not fed, and its outputs not allocated */
  const char* const* outputs; /* on the CPU, the only ones to compute besides the state's */
  uint64_t output_count;
  void (*profile)(void* context, const infiniopStepProfile_t* step); /* a fuller `report` */
} infiniopRunOptions_t;

#define INFINIOP_RUN_OPTIONS_INIT {sizeof(infiniopRunOptions_t), 0, 0, 0, 0, 0, 0}

INFINIOP_API infiniopStatus_t infiniopRunSessionWithOptions(infiniopSession_t session,
                                                            const infiniopFeed_t* feeds,
                                                            uint64_t feed_count,
                                                            infiniopAllocateOutput_t allocate,
                                                            const infiniopRunOptions_t* options,
                                                            void* context, void* stream);

/* The one exception to outputs' being apart from inputs: names the input that this output may lie
 * exactly over, as GroupQueryAttention's present may over its past, or gives null. */
INFINIOP_API infiniopStatus_t infiniopGetOverwritableInput(infiniopSession_t session,
                                                           const char* output, const char** input);

/* Hands `write` the Graphviz text of the graph as it would run on `feeds` or, if there are none, as
 * far as the declared shapes let it be optimised. */
INFINIOP_API infiniopStatus_t infiniopDrawSession(infiniopSession_t session,
                                                  const infiniopFeed_t* feeds, uint64_t feed_count,
                                                  void (*write)(void* context, const char* text),
                                                  void* context);

#ifdef __cplusplus
}
#endif

#endif
