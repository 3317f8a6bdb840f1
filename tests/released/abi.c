/* What programs have been compiled against. If this stops compiling, a release breaks them: lines
 * are only ever added. A test also holds the library's exported symbols to this list. */
#include <infini_operators.h>
#include <stddef.h>

infiniopStatus_t infiniopCreateHandle(infiniopHandle_t* handle, infiniopDevice_t device,
                                      int device_id);
infiniopStatus_t infiniopDestroyHandle(infiniopHandle_t handle);
infiniopStatus_t infiniopSynchronize(infiniopHandle_t handle, void* stream);
infiniopStatus_t infiniopCreateTensorDescriptor(infiniopTensorDescriptor_t* desc, uint64_t ndim,
                                                const uint64_t* shape, const int64_t* strides,
                                                infiniopDataLayout_t dt);
infiniopStatus_t infiniopDestroyTensorDescriptor(infiniopTensorDescriptor_t desc);
const char* infiniopGetLastError(void);
infiniopStatus_t infiniopDescribePlan(const void* operator_desc, const char** text);
infiniopStatus_t infiniopSetNumThreads(int threads);
int infiniopGetNumThreads(void);
void infiniopShareOpenMPThreads(int share);
infiniopStatus_t infiniopGetInstructionSet(infiniopHandle_t handle, const char** name);
const char* infiniopGetVersion(void);
infiniopStatus_t infiniopCreateBoundingBoxEncodeDescriptor(
    infiniopHandle_t handle, infiniopBoundingBoxEncodeDescriptor_t* desc,
    infiniopTensorDescriptor_t deltas, infiniopTensorDescriptor_t anchor_box,
    infiniopTensorDescriptor_t ground_truth_box, const float* means, const float* stds);
infiniopStatus_t infiniopBoundingBoxEncode(infiniopBoundingBoxEncodeDescriptor_t desc, void* deltas,
                                           const void* anchor_box, const void* ground_truth_box,
                                           void* stream);
infiniopStatus_t infiniopDestroyBoundingBoxEncodeDescriptor(
    infiniopBoundingBoxEncodeDescriptor_t desc);
infiniopStatus_t infiniopCreateClipDescriptor(infiniopHandle_t handle,
                                              infiniopClipDescriptor_t* desc,
                                              infiniopTensorDescriptor_t dst,
                                              infiniopTensorDescriptor_t src, float max, float min);
infiniopStatus_t infiniopCreateTypedClipDescriptor(infiniopHandle_t handle,
                                                   infiniopClipDescriptor_t* desc,
                                                   infiniopTensorDescriptor_t dst,
                                                   infiniopTensorDescriptor_t src, const void* max,
                                                   const void* min);
infiniopStatus_t infiniopClip(infiniopClipDescriptor_t desc, void* dst, const void* src,
                              void* stream);
infiniopStatus_t infiniopDestroyClipDescriptor(infiniopClipDescriptor_t desc);
infiniopStatus_t infiniopInferConv2DShape(uint64_t* shape, infiniopTensorDescriptor_t x,
                                          infiniopTensorDescriptor_t filter,
                                          const infiniopConv2DOptions_t* options);
infiniopStatus_t infiniopCreateConv2DDescriptor(
    infiniopHandle_t handle, infiniopConv2DDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t x, infiniopTensorDescriptor_t filter,
    infiniopTensorDescriptor_t bias, infiniopTensorDescriptor_t residual,
    const infiniopConv2DOptions_t* options);
infiniopStatus_t infiniopGetConv2DWorkspaceSize(infiniopConv2DDescriptor_t desc, uint64_t* size);
infiniopStatus_t infiniopDestroyConv2DDescriptor(infiniopConv2DDescriptor_t desc);
infiniopStatus_t infiniopConv2D(infiniopConv2DDescriptor_t desc, void* workspace,
                                uint64_t workspace_size, void* y, const void* x, const void* filter,
                                const void* bias, const void* residual, void* stream);
infiniopStatus_t infiniopCreateConv2DPackedFilter(infiniopConv2DDescriptor_t desc,
                                                  infiniopConv2DPackedFilter_t* packed,
                                                  const void* filter, void* stream);
infiniopStatus_t infiniopDestroyConv2DPackedFilter(infiniopConv2DPackedFilter_t packed);
infiniopStatus_t infiniopConv2DAcceptsPackedFilter(infiniopConv2DDescriptor_t desc,
                                                   infiniopConv2DPackedFilter_t packed,
                                                   int* accepts);
infiniopStatus_t infiniopConv2DPacked(infiniopConv2DDescriptor_t desc, void* workspace,
                                      uint64_t workspace_size, void* y, const void* x,
                                      infiniopConv2DPackedFilter_t filter, const void* bias,
                                      const void* residual, void* stream);
infiniopStatus_t infiniopCreateCoordinates1DTo2DDescriptor(
    infiniopHandle_t handle, infiniopCoordinates1DTo2DDescriptor_t* desc,
    infiniopTensorDescriptor_t row, infiniopTensorDescriptor_t col, infiniopTensorDescriptor_t n,
    infiniopTensorDescriptor_t x, infiniopTensorDescriptor_t shape);
infiniopStatus_t infiniopCoordinates1DTo2D(infiniopCoordinates1DTo2DDescriptor_t desc, void* row,
                                           void* col, void* n, const void* x, const void* shape,
                                           void* stream);
infiniopStatus_t infiniopDestroyCoordinates1DTo2DDescriptor(
    infiniopCoordinates1DTo2DDescriptor_t desc);
infiniopStatus_t infiniopCreateDataFormatDimMapDescriptor(
    infiniopHandle_t handle, infiniopDataFormatDimMapDescriptor_t* desc,
    infiniopTensorDescriptor_t y, infiniopTensorDescriptor_t x, const char* src_format,
    const char* dst_format);
infiniopStatus_t infiniopDataFormatDimMap(infiniopDataFormatDimMapDescriptor_t desc, void* y,
                                          const void* x, void* stream);
infiniopStatus_t infiniopDestroyDataFormatDimMapDescriptor(
    infiniopDataFormatDimMapDescriptor_t desc);
int infiniopGetDeviceCount(infiniopDevice_t device);
infiniopStatus_t infiniopQueryDevice(infiniopDevice_t device, int device_id, const char** name);
infiniopStatus_t infiniopGetDeviceName(infiniopHandle_t handle, const char** name);
infiniopStatus_t infiniopAllocate(infiniopHandle_t handle, void** data, uint64_t bytes);
infiniopStatus_t infiniopFree(infiniopHandle_t handle, void* data);
infiniopStatus_t infiniopCopyToDevice(infiniopHandle_t handle, void* to, const void* from,
                                      uint64_t bytes, void* stream);
infiniopStatus_t infiniopCopyFromDevice(infiniopHandle_t handle, void* to, const void* from,
                                        uint64_t bytes, void* stream);
infiniopStatus_t infiniopIsStreamCapturing(infiniopHandle_t handle, void* stream, int* capturing);
infiniopStatus_t infiniopInferGatherShape(uint64_t* ndim, uint64_t* shape,
                                          infiniopTensorDescriptor_t data,
                                          infiniopTensorDescriptor_t indices, int axis);
infiniopStatus_t infiniopCreateGatherDescriptor(infiniopHandle_t handle,
                                                infiniopGatherDescriptor_t* desc,
                                                infiniopTensorDescriptor_t dst,
                                                infiniopTensorDescriptor_t data,
                                                infiniopTensorDescriptor_t indices, int axis);
infiniopStatus_t infiniopGather(infiniopGatherDescriptor_t desc, void* dst, const void* data,
                                const void* indices, void* stream);
infiniopStatus_t infiniopDestroyGatherDescriptor(infiniopGatherDescriptor_t desc);
infiniopStatus_t infiniopCreateGraph(infiniopGraph_t* graph);
infiniopStatus_t infiniopDestroyGraph(infiniopGraph_t graph);
infiniopStatus_t infiniopAddGraphInput(infiniopGraph_t graph, infiniopValue_t* value,
                                       const char* name, infiniopDataLayout_t dt, int64_t ndim,
                                       const int64_t* shape);
infiniopStatus_t infiniopAddGraphConstant(infiniopGraph_t graph, infiniopValue_t* value,
                                          infiniopTensorDescriptor_t tensor, const void* data);
infiniopStatus_t infiniopAddGraphBorrowedConstant(infiniopGraph_t graph, infiniopValue_t* value,
                                                  infiniopTensorDescriptor_t tensor,
                                                  const void* data);
infiniopStatus_t infiniopAddGraphNode(infiniopGraph_t graph, infiniopValue_t* outputs,
                                      uint64_t* output_count, const char* op, const char* name,
                                      const infiniopArgument_t* arguments, uint64_t argument_count);
infiniopStatus_t infiniopFindOperatorOutput(const char* op, const char* name, uint64_t* index);
infiniopStatus_t infiniopAddGraphOutput(infiniopGraph_t graph, const char* name,
                                        infiniopValue_t value);
infiniopStatus_t infiniopGetGraphValueType(infiniopGraph_t graph, infiniopValue_t value,
                                           infiniopDataLayout_t* dt, int64_t* ndim, int64_t* shape);
infiniopStatus_t infiniopCreateSession(infiniopHandle_t handle, infiniopSession_t* session,
                                       infiniopGraph_t graph, uint64_t memory_limit);
infiniopStatus_t infiniopCreateSessionWithOptions(infiniopHandle_t handle,
                                                  infiniopSession_t* session, infiniopGraph_t graph,
                                                  const infiniopSessionOptions_t* options);
uint64_t infiniopGetMachineMemory(void);
infiniopStatus_t infiniopRunSessionUntilStopped(infiniopSession_t session,
                                                const infiniopFeed_t* feeds, uint64_t feed_count,
                                                infiniopAllocateOutput_t allocate,
                                                infiniopReportStep_t report,
                                                int (*should_stop)(void* context), void* context,
                                                void* stream);
infiniopStatus_t infiniopDestroySession(infiniopSession_t session);
infiniopStatus_t infiniopRunSession(infiniopSession_t session, const infiniopFeed_t* feeds,
                                    uint64_t feed_count, infiniopAllocateOutput_t allocate,
                                    infiniopReportStep_t report, void* context, void* stream);
infiniopStatus_t infiniopDrawSession(infiniopSession_t session, const infiniopFeed_t* feeds,
                                     uint64_t feed_count,
                                     void (*write)(void* context, const char* text), void* context);
infiniopStatus_t infiniopCreateOnesLikeDescriptor(infiniopHandle_t handle,
                                                  infiniopOnesLikeDescriptor_t* desc,
                                                  infiniopTensorDescriptor_t y,
                                                  infiniopTensorDescriptor_t x);
infiniopStatus_t infiniopOnesLike(infiniopOnesLikeDescriptor_t desc, void* y, const void* x,
                                  void* stream);
infiniopStatus_t infiniopDestroyOnesLikeDescriptor(infiniopOnesLikeDescriptor_t desc);
infiniopStatus_t infiniopInferReduceShape(uint64_t* ndim, uint64_t* shape,
                                          infiniopTensorDescriptor_t src, const int* axis,
                                          int num_axis, int keepdims);
infiniopStatus_t infiniopCreateReduceMaxDescriptor(infiniopHandle_t handle,
                                                   infiniopReduceMaxDescriptor_t* desc,
                                                   infiniopTensorDescriptor_t dst,
                                                   infiniopTensorDescriptor_t src, const int* axis,
                                                   int num_axis, int keepdims);
infiniopStatus_t infiniopGetReduceMaxWorkspaceSize(infiniopReduceMaxDescriptor_t desc,
                                                   uint64_t* size);
infiniopStatus_t infiniopReduceMax(infiniopReduceMaxDescriptor_t desc, void* workspace,
                                   uint64_t workspace_size, void* dst, const void* src,
                                   void* stream);
infiniopStatus_t infiniopDestroyReduceMaxDescriptor(infiniopReduceMaxDescriptor_t desc);
infiniopStatus_t infiniopCreateReduceMinDescriptor(infiniopHandle_t handle,
                                                   infiniopReduceMinDescriptor_t* desc,
                                                   infiniopTensorDescriptor_t dst,
                                                   infiniopTensorDescriptor_t src, const int* axis,
                                                   int num_axis, int keepdims);
infiniopStatus_t infiniopGetReduceMinWorkspaceSize(infiniopReduceMinDescriptor_t desc,
                                                   uint64_t* size);
infiniopStatus_t infiniopReduceMin(infiniopReduceMinDescriptor_t desc, void* workspace,
                                   uint64_t workspace_size, void* dst, const void* src,
                                   void* stream);
infiniopStatus_t infiniopDestroyReduceMinDescriptor(infiniopReduceMinDescriptor_t desc);
infiniopStatus_t infiniopCreateReduceMeanDescriptor(infiniopHandle_t handle,
                                                    infiniopReduceMeanDescriptor_t* desc,
                                                    infiniopTensorDescriptor_t dst,
                                                    infiniopTensorDescriptor_t src, const int* axis,
                                                    int num_axis, int keepdims);
infiniopStatus_t infiniopGetReduceMeanWorkspaceSize(infiniopReduceMeanDescriptor_t desc,
                                                    uint64_t* size);
infiniopStatus_t infiniopReduceMean(infiniopReduceMeanDescriptor_t desc, void* workspace,
                                    uint64_t workspace_size, void* dst, const void* src,
                                    void* stream);
infiniopStatus_t infiniopDestroyReduceMeanDescriptor(infiniopReduceMeanDescriptor_t desc);
infiniopStatus_t infiniopCreateReduceSumDescriptor(infiniopHandle_t handle,
                                                   infiniopReduceSumDescriptor_t* desc,
                                                   infiniopTensorDescriptor_t dst,
                                                   infiniopTensorDescriptor_t src, const int* axis,
                                                   int num_axis, int keepdims);
infiniopStatus_t infiniopGetReduceSumWorkspaceSize(infiniopReduceSumDescriptor_t desc,
                                                   uint64_t* size);
infiniopStatus_t infiniopReduceSum(infiniopReduceSumDescriptor_t desc, void* workspace,
                                   uint64_t workspace_size, void* dst, const void* src,
                                   void* stream);
infiniopStatus_t infiniopDestroyReduceSumDescriptor(infiniopReduceSumDescriptor_t desc);
infiniopStatus_t infiniopCreateWhereDescriptor(infiniopHandle_t handle,
                                               infiniopWhereDescriptor_t* desc,
                                               infiniopTensorDescriptor_t dst,
                                               infiniopTensorDescriptor_t x,
                                               infiniopTensorDescriptor_t y,
                                               infiniopTensorDescriptor_t condition);
infiniopStatus_t infiniopWhere(infiniopWhereDescriptor_t desc, void* dst, const void* x,
                               const void* y, const void* condition, void* stream);
infiniopStatus_t infiniopDestroyWhereDescriptor(infiniopWhereDescriptor_t desc);
const char* infiniopGetLastErrorCause(void);
int infiniopLastErrorIsBadIndex(void);
const char* infiniopGetActivationName(int32_t activation);
infiniopStatus_t infiniopCreateBlockWeight(infiniopHandle_t handle, infiniopBlockWeight_t* weight,
                                           uint64_t depth, uint64_t bits, uint64_t block_size,
                                           const void* codes, infiniopTensorDescriptor_t scales,
                                           const void* scale_data,
                                           infiniopTensorDescriptor_t zero_points,
                                           const void* zero_point_data);
infiniopStatus_t infiniopCreateBlockWeightFromGguf(infiniopHandle_t handle,
                                                   infiniopBlockWeight_t* weight, int32_t type,
                                                   uint64_t columns, uint64_t depth,
                                                   const void* blocks);
infiniopStatus_t infiniopDestroyBlockWeight(infiniopBlockWeight_t weight);
infiniopStatus_t infiniopCreateBlockMatMulDescriptor(
    infiniopHandle_t handle, infiniopBlockMatMulDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t a, infiniopBlockWeight_t weight, infiniopTensorDescriptor_t bias,
    infiniopTensorDescriptor_t residual, const infiniopBlockMatMulOptions_t* options);
infiniopStatus_t infiniopGetBlockMatMulWorkspaceSize(infiniopBlockMatMulDescriptor_t desc,
                                                     uint64_t* size);
infiniopStatus_t infiniopDestroyBlockMatMulDescriptor(infiniopBlockMatMulDescriptor_t desc);
infiniopStatus_t infiniopBlockMatMul(infiniopBlockMatMulDescriptor_t desc, void* workspace,
                                     uint64_t workspace_size, void* y, const void* a,
                                     const void* bias, const void* residual, void* stream);
infiniopStatus_t infiniopCreateGroupedAttentionDescriptor(
    infiniopHandle_t handle, infiniopGroupedAttentionDescriptor_t* desc,
    infiniopTensorDescriptor_t y, infiniopTensorDescriptor_t q, infiniopTensorDescriptor_t k,
    infiniopTensorDescriptor_t v, infiniopTensorDescriptor_t lengths, float scale, int causal);
infiniopStatus_t infiniopGetGroupedAttentionWorkspaceSize(infiniopGroupedAttentionDescriptor_t desc,
                                                          uint64_t* size);
infiniopStatus_t infiniopGroupedAttention(infiniopGroupedAttentionDescriptor_t desc,
                                          void* workspace, uint64_t workspace_size, void* y,
                                          const void* q, const void* k, const void* v,
                                          const void* lengths, void* stream);
infiniopStatus_t infiniopDestroyGroupedAttentionDescriptor(
    infiniopGroupedAttentionDescriptor_t desc);
infiniopStatus_t infiniopCreateState(infiniopSession_t session, infiniopState_t* state,
                                     const infiniopCarry_t* carries, uint64_t carry_count);
infiniopStatus_t infiniopCopyState(infiniopState_t state, infiniopState_t* copy);
infiniopStatus_t infiniopDestroyState(infiniopState_t state);
infiniopStatus_t infiniopGetStateLength(infiniopState_t state, uint64_t* length);
infiniopStatus_t infiniopTruncateState(infiniopState_t state, uint64_t length);
infiniopStatus_t infiniopRunSessionWithOptions(infiniopSession_t session,
                                               const infiniopFeed_t* feeds, uint64_t feed_count,
                                               infiniopAllocateOutput_t allocate,
                                               const infiniopRunOptions_t* options, void* context,
                                               void* stream);
infiniopStatus_t infiniopGetOverwritableInput(infiniopSession_t session, const char* output,
                                              const char** input);
infiniopStatus_t infiniopInferMatMulShape(uint64_t* ndim, uint64_t* shape,
                                          infiniopTensorDescriptor_t a,
                                          infiniopTensorDescriptor_t b);
infiniopStatus_t infiniopCreateMatMulDescriptor(
    infiniopHandle_t handle, infiniopMatMulDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t a, infiniopTensorDescriptor_t b, infiniopTensorDescriptor_t bias,
    infiniopTensorDescriptor_t residual, const infiniopMatMulOptions_t* options);
infiniopStatus_t infiniopGetMatMulWorkspaceSize(infiniopMatMulDescriptor_t desc, uint64_t* size);
infiniopStatus_t infiniopDestroyMatMulDescriptor(infiniopMatMulDescriptor_t desc);
infiniopStatus_t infiniopMatMul(infiniopMatMulDescriptor_t desc, void* workspace,
                                uint64_t workspace_size, void* y, const void* a, const void* b,
                                const void* bias, const void* residual, void* stream);
infiniopStatus_t infiniopCreateMatMulPackedB(infiniopMatMulDescriptor_t desc,
                                             infiniopMatMulPackedB_t* packed, const void* b,
                                             void* stream);
infiniopStatus_t infiniopDestroyMatMulPackedB(infiniopMatMulPackedB_t packed);
infiniopStatus_t infiniopMatMulPacked(infiniopMatMulDescriptor_t desc, void* workspace,
                                      uint64_t workspace_size, void* y, const void* a,
                                      infiniopMatMulPackedB_t b, const void* bias,
                                      const void* residual, void* stream);
uint64_t infiniopGetOperatorCount(void);
infiniopStatus_t infiniopGetOperator(uint64_t index, infiniopOperatorInfo_t* info);
infiniopStatus_t infiniopGetOperatorInput(const char* op, uint64_t index, infiniopPortInfo_t* info);
infiniopStatus_t infiniopGetOperatorOutput(const char* op, uint64_t index,
                                           infiniopPortInfo_t* info);
infiniopStatus_t infiniopGetOperatorAttribute(const char* op, uint64_t index,
                                              infiniopAttributeInfo_t* info);
infiniopStatus_t infiniopCallOperator(infiniopHandle_t handle, const char* op,
                                      const infiniopFeed_t* feeds, uint64_t feed_count,
                                      const infiniopArgument_t* arguments, uint64_t argument_count,
                                      infiniopAllocateOutput_t allocate, void* context,
                                      void* stream);
infiniopStatus_t infiniopSetParallelFor(void (*parallel_for)(void*, uint64_t,
                                                             void (*)(void*, uint64_t), void*),
                                        void* context);
infiniopStatus_t infiniopSetAllocator(const infiniopAllocator_t* allocator);
infiniopStatus_t infiniopGetGraphParts(infiniopGraph_t graph, const char** parts);
infiniopStatus_t infiniopGetSessionInputCount(infiniopSession_t session, uint64_t* count);
infiniopStatus_t infiniopGetSessionOutputCount(infiniopSession_t session, uint64_t* count);
infiniopStatus_t infiniopGetSessionInput(infiniopSession_t session, uint64_t index,
                                         infiniopTerminalInfo_t* info);
infiniopStatus_t infiniopGetSessionOutput(infiniopSession_t session, uint64_t index,
                                          infiniopTerminalInfo_t* info);
infiniopStatus_t infiniopGetGraphInputCount(infiniopGraph_t graph, uint64_t* count);
infiniopStatus_t infiniopGetGraphOutputCount(infiniopGraph_t graph, uint64_t* count);
infiniopStatus_t infiniopGetGraphInput(infiniopGraph_t graph, uint64_t index,
                                       infiniopTerminalInfo_t* info);
infiniopStatus_t infiniopGetGraphOutput(infiniopGraph_t graph, uint64_t index,
                                        infiniopTerminalInfo_t* info);
infiniopStatus_t infiniopLoadOnnxFile(infiniopGraph_t* graph, const char* path,
                                      uint64_t memory_limit);
infiniopStatus_t infiniopLoadOnnxBytes(infiniopGraph_t* graph, const void* bytes, uint64_t size,
                                       uint64_t memory_limit);
int infiniopLastErrorIsUnsupported(void);
infiniopStatus_t infiniopLoadOnnxFileWithInputs(infiniopGraph_t* graph, const char* path,
                                                uint64_t memory_limit, const char* const* fed,
                                                uint64_t fed_count);
infiniopStatus_t infiniopLoadOnnxBytesWithInputs(infiniopGraph_t* graph, const void* bytes,
                                                 uint64_t size, uint64_t memory_limit,
                                                 const char* const* fed, uint64_t fed_count);
infiniopStatus_t infiniopGetModelDefaultedInput(infiniopGraph_t graph, uint64_t index,
                                                const char** name);
infiniopStatus_t infiniopGetModelListedOutput(infiniopGraph_t graph, uint64_t index,
                                              const char** name);
infiniopStatus_t infiniopGetModelInfo(infiniopGraph_t graph, infiniopModelInfo_t* info);
infiniopStatus_t infiniopGetModelMetadata(infiniopGraph_t graph, uint64_t index, const char** key,
                                          const char** value, uint64_t* value_size);
infiniopStatus_t infiniopCreateRMSNormDescriptor(infiniopHandle_t handle,
                                                 infiniopRMSNormDescriptor_t* desc,
                                                 infiniopTensorDescriptor_t y,
                                                 infiniopTensorDescriptor_t x,
                                                 infiniopTensorDescriptor_t w, float epsilon);
infiniopStatus_t infiniopGetRMSNormWorkspaceSize(infiniopRMSNormDescriptor_t desc, uint64_t* size);
infiniopStatus_t infiniopRMSNorm(infiniopRMSNormDescriptor_t desc, void* workspace,
                                 uint64_t workspace_size, void* y, const void* x, const void* w,
                                 void* stream);
infiniopStatus_t infiniopDestroyRMSNormDescriptor(infiniopRMSNormDescriptor_t desc);
infiniopStatus_t infiniopCreateRoPEDescriptor(infiniopHandle_t handle,
                                              infiniopRoPEDescriptor_t* desc,
                                              infiniopTensorDescriptor_t t,
                                              infiniopTensorDescriptor_t pos_ids,
                                              infiniopTensorDescriptor_t sin_table,
                                              infiniopTensorDescriptor_t cos_table);
infiniopStatus_t infiniopGetRoPEWorkspaceSize(infiniopRoPEDescriptor_t desc, uint64_t* size);
infiniopStatus_t infiniopRoPE(infiniopRoPEDescriptor_t desc, void* workspace,
                              uint64_t workspace_size, void* t, const void* pos_ids,
                              const void* sin_table, const void* cos_table, void* stream);
infiniopStatus_t infiniopDestroyRoPEDescriptor(infiniopRoPEDescriptor_t desc);
infiniopStatus_t infiniopCreateCausalSoftmaxDescriptor(infiniopHandle_t handle,
                                                       infiniopCausalSoftmaxDescriptor_t* desc,
                                                       infiniopTensorDescriptor_t data);
infiniopStatus_t infiniopGetCausalSoftmaxWorkspaceSize(infiniopCausalSoftmaxDescriptor_t desc,
                                                       uint64_t* size);
infiniopStatus_t infiniopCausalSoftmax(infiniopCausalSoftmaxDescriptor_t desc, void* workspace,
                                       uint64_t workspace_size, void* data, void* stream);
infiniopStatus_t infiniopDestroyCausalSoftmaxDescriptor(infiniopCausalSoftmaxDescriptor_t desc);
infiniopStatus_t infiniopCreateAttentionDescriptor(
    infiniopHandle_t handle, infiniopAttentionDescriptor_t* desc, infiniopTensorDescriptor_t out,
    infiniopTensorDescriptor_t q, infiniopTensorDescriptor_t k, infiniopTensorDescriptor_t v,
    infiniopTensorDescriptor_t k_cache, infiniopTensorDescriptor_t v_cache, uint64_t pos);
infiniopStatus_t infiniopGetAttentionWorkspaceSize(infiniopAttentionDescriptor_t desc,
                                                   uint64_t* size);
infiniopStatus_t infiniopAttention(infiniopAttentionDescriptor_t desc, void* workspace,
                                   uint64_t workspace_size, void* out, const void* q, const void* k,
                                   const void* v, void* k_cache, void* v_cache, void* stream);
infiniopStatus_t infiniopDestroyAttentionDescriptor(infiniopAttentionDescriptor_t desc);
infiniopStatus_t infiniopCreateRandomSampleDescriptor(infiniopHandle_t handle,
                                                      infiniopRandomSampleDescriptor_t* desc,
                                                      infiniopTensorDescriptor_t result,
                                                      infiniopTensorDescriptor_t probs);
infiniopStatus_t infiniopGetRandomSampleWorkspaceSize(infiniopRandomSampleDescriptor_t desc,
                                                      uint64_t* size);
infiniopStatus_t infiniopRandomSample(infiniopRandomSampleDescriptor_t desc, void* workspace,
                                      uint64_t workspace_size, void* result, const void* probs,
                                      float random_val, float topp, int topk, float temperature,
                                      void* stream);
infiniopStatus_t infiniopDestroyRandomSampleDescriptor(infiniopRandomSampleDescriptor_t desc);
infiniopStatus_t infiniopCreateAddDescriptor(infiniopHandle_t handle, infiniopAddDescriptor_t* desc,
                                             infiniopTensorDescriptor_t c,
                                             infiniopTensorDescriptor_t a,
                                             infiniopTensorDescriptor_t b);
infiniopStatus_t infiniopAdd(infiniopAddDescriptor_t desc, void* c, const void* a, const void* b,
                             void* stream);
infiniopStatus_t infiniopDestroyAddDescriptor(infiniopAddDescriptor_t desc);
infiniopStatus_t infiniopCreateReluDescriptor(infiniopHandle_t handle,
                                              infiniopReluDescriptor_t* desc,
                                              infiniopTensorDescriptor_t y,
                                              infiniopTensorDescriptor_t x);
infiniopStatus_t infiniopRelu(infiniopReluDescriptor_t desc, void* y, const void* x, void* stream);
infiniopStatus_t infiniopDestroyReluDescriptor(infiniopReluDescriptor_t desc);
infiniopStatus_t infiniopCreateExpandDescriptor(infiniopHandle_t handle,
                                                infiniopExpandDescriptor_t* desc,
                                                infiniopTensorDescriptor_t y,
                                                infiniopTensorDescriptor_t x);
infiniopStatus_t infiniopExpand(infiniopExpandDescriptor_t desc, void* y, const void* x,
                                void* stream);
infiniopStatus_t infiniopDestroyExpandDescriptor(infiniopExpandDescriptor_t desc);
infiniopStatus_t infiniopCreateRearrangeDescriptor(infiniopHandle_t handle,
                                                   infiniopRearrangeDescriptor_t* desc,
                                                   infiniopTensorDescriptor_t dst,
                                                   infiniopTensorDescriptor_t src);
infiniopStatus_t infiniopRearrange(infiniopRearrangeDescriptor_t desc, void* dst, const void* src,
                                   void* stream);
infiniopStatus_t infiniopDestroyRearrangeDescriptor(infiniopRearrangeDescriptor_t desc);
infiniopStatus_t infiniopCreateSwiGLUDescriptor(infiniopHandle_t handle,
                                                infiniopSwiGLUDescriptor_t* desc,
                                                infiniopTensorDescriptor_t c,
                                                infiniopTensorDescriptor_t a,
                                                infiniopTensorDescriptor_t b);
infiniopStatus_t infiniopSwiGLU(infiniopSwiGLUDescriptor_t desc, void* c, const void* a,
                                const void* b, void* stream);
infiniopStatus_t infiniopDestroySwiGLUDescriptor(infiniopSwiGLUDescriptor_t desc);
infiniopStatus_t infiniopCreateConvDescriptor(infiniopHandle_t handle,
                                              infiniopConvDescriptor_t* desc,
                                              infiniopTensorDescriptor_t y,
                                              infiniopTensorDescriptor_t x,
                                              infiniopTensorDescriptor_t w, void* pads,
                                              void* strides, void* dilations, uint64_t n);
infiniopStatus_t infiniopGetConvWorkspaceSize(infiniopConvDescriptor_t desc, uint64_t* size);
infiniopStatus_t infiniopConv(infiniopConvDescriptor_t desc, void* workspace,
                              uint64_t workspace_size, void* y, const void* x, const void* w,
                              void* stream);
infiniopStatus_t infiniopDestroyConvDescriptor(infiniopConvDescriptor_t desc);
infiniopStatus_t infiniopCreateMaxPoolDescriptor(infiniopHandle_t handle,
                                                 infiniopMaxPoolDescriptor_t* desc,
                                                 infiniopTensorDescriptor_t y,
                                                 infiniopTensorDescriptor_t x,
                                                 const uint64_t* kernel_shape, const uint64_t* pads,
                                                 const int64_t* strides, uint64_t n);
infiniopStatus_t infiniopGetMaxPoolWorkspaceSize(infiniopMaxPoolDescriptor_t desc, uint64_t* size);
infiniopStatus_t infiniopMaxPool(infiniopMaxPoolDescriptor_t desc, void* workspace,
                                 uint64_t workspace_size, void* y, const void* x, void* stream);
infiniopStatus_t infiniopDestroyMaxPoolDescriptor(infiniopMaxPoolDescriptor_t desc);
infiniopStatus_t infiniopCreateAvgPoolDescriptor(infiniopHandle_t handle,
                                                 infiniopAvgPoolDescriptor_t* desc,
                                                 infiniopTensorDescriptor_t y,
                                                 infiniopTensorDescriptor_t x,
                                                 const uint64_t* kernel_shape, const uint64_t* pads,
                                                 const int64_t* strides, uint64_t n);
infiniopStatus_t infiniopGetAvgPoolWorkspaceSize(infiniopAvgPoolDescriptor_t desc, uint64_t* size);
infiniopStatus_t infiniopAvgPool(infiniopAvgPoolDescriptor_t desc, void* workspace,
                                 uint64_t workspace_size, void* y, const void* x, void* stream);
infiniopStatus_t infiniopDestroyAvgPoolDescriptor(infiniopAvgPoolDescriptor_t desc);
infiniopStatus_t infiniopCreateGlobalAvgPoolDescriptor(infiniopHandle_t handle,
                                                       infiniopGlobalAvgPoolDescriptor_t* desc,
                                                       infiniopTensorDescriptor_t y,
                                                       infiniopTensorDescriptor_t x);
infiniopStatus_t infiniopGetGlobalAvgPoolWorkspaceSize(infiniopGlobalAvgPoolDescriptor_t desc,
                                                       uint64_t* size);
infiniopStatus_t infiniopGlobalAvgPool(infiniopGlobalAvgPoolDescriptor_t desc, void* workspace,
                                       uint64_t workspace_size, void* y, const void* x,
                                       void* stream);
infiniopStatus_t infiniopDestroyGlobalAvgPoolDescriptor(infiniopGlobalAvgPoolDescriptor_t desc);
infiniopStatus_t infiniopCreateMatmulDescriptor(infiniopHandle_t handle,
                                                infiniopMatmulDescriptor_t* desc,
                                                infiniopTensorDescriptor_t c, float alpha,
                                                infiniopTensorDescriptor_t a,
                                                infiniopTensorDescriptor_t b, float beta);
infiniopStatus_t infiniopGetMatmulWorkspaceSize(infiniopMatmulDescriptor_t desc, uint64_t* size);
infiniopStatus_t infiniopMatmul(infiniopMatmulDescriptor_t desc, void* workspace,
                                uint64_t workspace_size, void* c, const void* a, const void* b,
                                void* stream);
infiniopStatus_t infiniopDestroyMatmulDescriptor(infiniopMatmulDescriptor_t desc);
infiniopStatus_t infiniopCreateGEMMDescriptor(
    infiniopHandle_t handle, infiniopGEMMDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t a, infiniopTensorDescriptor_t b, infiniopTensorDescriptor_t c,
    float alpha, float beta, char transA, char transB);
infiniopStatus_t infiniopGetGEMMWorkspaceSize(infiniopGEMMDescriptor_t desc, uint64_t* size);
infiniopStatus_t infiniopGEMM(infiniopGEMMDescriptor_t desc, void* workspace,
                              uint64_t workspace_size, void* y, const void* a, const void* b,
                              const void* c, void* stream);
infiniopStatus_t infiniopDestroyGEMMDescriptor(infiniopGEMMDescriptor_t desc);
infiniopStatus_t infiniopCreateMLPDescriptor(infiniopHandle_t handle, infiniopMLPDescriptor_t* desc,
                                             infiniopTensorDescriptor_t y,
                                             infiniopTensorDescriptor_t x,
                                             infiniopTensorDescriptor_t w12,
                                             infiniopTensorDescriptor_t w3, float alpha,
                                             char residual);
infiniopStatus_t infiniopGetMLPWorkspaceSize(infiniopMLPDescriptor_t desc, uint64_t* size);
infiniopStatus_t infiniopMLP(infiniopMLPDescriptor_t desc, void* workspace, uint64_t workspace_size,
                             void* y, const void* x, const void* w12, const void* w3, void* stream);
infiniopStatus_t infiniopDestroyMLPDescriptor(infiniopMLPDescriptor_t desc);
infiniopStatus_t infiniopCreateBoundingBoxDecodeDescriptor(
    infiniopHandle_t handle, infiniopBoundingBoxDecodeDescriptor_t* desc,
    infiniopTensorDescriptor_t boxes, infiniopTensorDescriptor_t anchor_box,
    infiniopTensorDescriptor_t deltas, const float* means, const float* stds,
    const int64_t* max_shape, float wh_ratio_clip);
infiniopStatus_t infiniopBoundingBoxDecode(infiniopBoundingBoxDecodeDescriptor_t desc, void* boxes,
                                           const void* anchor_box, const void* deltas,
                                           void* stream);
infiniopStatus_t infiniopDestroyBoundingBoxDecodeDescriptor(
    infiniopBoundingBoxDecodeDescriptor_t desc);
infiniopStatus_t infiniopCreateBoxIoUDescriptor(infiniopHandle_t handle,
                                                infiniopBoxIoUDescriptor_t* desc,
                                                infiniopTensorDescriptor_t iou,
                                                infiniopTensorDescriptor_t boxes1,
                                                infiniopTensorDescriptor_t boxes2);
infiniopStatus_t infiniopGetBoxIoUWorkspaceSize(infiniopBoxIoUDescriptor_t desc, uint64_t* size);
infiniopStatus_t infiniopBoxIoU(infiniopBoxIoUDescriptor_t desc, void* workspace,
                                uint64_t workspace_size, void* iou, const void* boxes1,
                                const void* boxes2, void* stream);
infiniopStatus_t infiniopDestroyBoxIoUDescriptor(infiniopBoxIoUDescriptor_t desc);
infiniopStatus_t infiniopCreateNMSDescriptor(
    infiniopHandle_t handle, infiniopNMSDescriptor_t* desc, infiniopTensorDescriptor_t indices,
    infiniopTensorDescriptor_t count, infiniopTensorDescriptor_t boxes,
    infiniopTensorDescriptor_t scores, infiniopTensorDescriptor_t classes, double iou_threshold);
infiniopStatus_t infiniopGetNMSWorkspaceSize(infiniopNMSDescriptor_t desc, uint64_t* size);
infiniopStatus_t infiniopNMS(infiniopNMSDescriptor_t desc, void* workspace, uint64_t workspace_size,
                             void* indices, void* count, const void* boxes, const void* scores,
                             const void* classes, void* stream);
infiniopStatus_t infiniopDestroyNMSDescriptor(infiniopNMSDescriptor_t desc);
infiniopStatus_t infiniopCreateRoIAlignDescriptor(
    infiniopHandle_t handle, infiniopRoIAlignDescriptor_t* desc, infiniopTensorDescriptor_t y,
    infiniopTensorDescriptor_t x, infiniopTensorDescriptor_t boxes, float spatial_scale,
    int sampling_ratio, int aligned);
infiniopStatus_t infiniopGetRoIAlignWorkspaceSize(infiniopRoIAlignDescriptor_t desc,
                                                  uint64_t* size);
infiniopStatus_t infiniopRoIAlign(infiniopRoIAlignDescriptor_t desc, void* workspace,
                                  uint64_t workspace_size, void* y, const void* x,
                                  const void* boxes, void* stream);
infiniopStatus_t infiniopDestroyRoIAlignDescriptor(infiniopRoIAlignDescriptor_t desc);
infiniopStatus_t infiniopAddGraphLoop(infiniopGraph_t graph, infiniopValue_t* outputs,
                                      const char* name, infiniopGraph_t body,
                                      const infiniopValue_t* turns,
                                      const infiniopValue_t* condition,
                                      const infiniopValue_t* values, uint64_t carried_count,
                                      uint64_t captured_count);
infiniopStatus_t infiniopGetGraphValueKind(infiniopGraph_t graph, infiniopValue_t value,
                                           int32_t* kind);
infiniopStatus_t infiniopLoadOnnxBytesWithReader(infiniopGraph_t* graph, const void* bytes,
                                                 uint64_t size, uint64_t memory_limit,
                                                 infiniopReadExternal_t read, void* context);
infiniopStatus_t infiniopGetModelInputNarrowType(infiniopGraph_t graph, uint64_t index,
                                                 int32_t* type);
infiniopStatus_t infiniopGetModelOutputNarrowType(infiniopGraph_t graph, uint64_t index,
                                                  int32_t* type);
int infiniopGetOnnxOperator(uint64_t index, infiniopOnnxOperator_t* op);

typedef uint64_t infiniopValue_t;
typedef void* (*infiniopAllocateOutput_t)(void*, const char*, infiniopTensorDescriptor_t);
typedef void (*infiniopReportStep_t)(void*, const char*, const char*, const char*, double);

#define VALUE(name, value) _Static_assert((name) == (value), #name)
#define FIELD(owner, name, type, offset)                                                \
  _Static_assert(offsetof(owner, name) == (offset) &&                                   \
                     __builtin_types_compatible_p(__typeof__(((owner*)0)->name), type), \
                 #name)

FIELD(struct infiniopTensorDescriptor, dt, DT, 0);
FIELD(struct infiniopTensorDescriptor, ndim, uint64_t, 8);
FIELD(struct infiniopTensorDescriptor, shape, uint64_t*, 16);
FIELD(struct infiniopTensorDescriptor, strides, int64_t*, 24);
FIELD(infiniopConv2DOptions_t, struct_size, uint64_t, 0);
FIELD(infiniopConv2DOptions_t, strides, int64_t[2], 8);
FIELD(infiniopConv2DOptions_t, pads, int64_t[4], 24);
FIELD(infiniopConv2DOptions_t, dilations, int64_t[2], 56);
FIELD(infiniopConv2DOptions_t, groups, int64_t, 72);
FIELD(infiniopConv2DOptions_t, activation, int32_t, 80);
FIELD(infiniopConv2DOptions_t, clip_min, float, 84);
FIELD(infiniopConv2DOptions_t, clip_max, float, 88);
FIELD(infiniopConv2DOptions_t, algorithm, int32_t, 92);
FIELD(infiniopConv2DOptions_t, packed_filter, int64_t, 96);
FIELD(infiniopSessionOptions_t, struct_size, uint64_t, 0);
FIELD(infiniopSessionOptions_t, memory_limit, uint64_t, 8);
FIELD(infiniopSessionOptions_t, threads, int32_t, 16);
FIELD(infiniopSessionOptions_t, algorithm, int32_t, 20);
FIELD(infiniopArgument_t, name, const char*, 0);
FIELD(infiniopArgument_t, kind, int32_t, 8);
FIELD(infiniopArgument_t, data, const void*, 16);
FIELD(infiniopArgument_t, count, uint64_t, 24);
FIELD(infiniopFeed_t, name, const char*, 0);
FIELD(infiniopFeed_t, tensor, infiniopTensorDescriptor_t, 8);
FIELD(infiniopFeed_t, data, const void*, 16);
FIELD(infiniopConv2DOptions_t, slope, double, 104);
FIELD(infiniopBlockMatMulOptions_t, struct_size, uint64_t, 0);
FIELD(infiniopBlockMatMulOptions_t, int8_activations, int32_t, 8);
FIELD(infiniopBlockMatMulOptions_t, activation, int32_t, 12);
FIELD(infiniopBlockMatMulOptions_t, clip_min, float, 16);
FIELD(infiniopBlockMatMulOptions_t, clip_max, float, 20);
FIELD(infiniopBlockMatMulOptions_t, slope, double, 24);
FIELD(infiniopAllocator_t, allocate, void* (*)(void*, uint64_t, uint64_t), 0);
FIELD(infiniopAllocator_t, release, void (*)(void*, void*, uint64_t), 8);
FIELD(infiniopAllocator_t, context, void*, 16);
FIELD(infiniopCarry_t, output, const char*, 0);
FIELD(infiniopCarry_t, input, const char*, 8);
FIELD(infiniopRunOptions_t, struct_size, uint64_t, 0);
FIELD(infiniopRunOptions_t, report, infiniopReportStep_t, 8);
FIELD(infiniopRunOptions_t, should_stop, infiniopShouldStop_t, 16);
FIELD(infiniopRunOptions_t, state, infiniopState_t, 24);
FIELD(infiniopRunOptions_t, outputs, const char* const*, 32);
FIELD(infiniopRunOptions_t, output_count, uint64_t, 40);
FIELD(infiniopMatMulOptions_t, struct_size, uint64_t, 0);
FIELD(infiniopMatMulOptions_t, scale, float, 8);
FIELD(infiniopMatMulOptions_t, activation, int32_t, 12);
FIELD(infiniopMatMulOptions_t, clip_min, float, 16);
FIELD(infiniopMatMulOptions_t, clip_max, float, 20);
FIELD(infiniopMatMulOptions_t, slope, double, 24);
FIELD(infiniopMatMulOptions_t, packed_b, int64_t, 32);
FIELD(infiniopOperatorInfo_t, name, const char*, 0);
FIELD(infiniopOperatorInfo_t, input_count, uint64_t, 8);
FIELD(infiniopOperatorInfo_t, output_count, uint64_t, 16);
FIELD(infiniopOperatorInfo_t, attribute_count, uint64_t, 24);
FIELD(infiniopOperatorInfo_t, on_cuda, int32_t, 32);
FIELD(infiniopPortInfo_t, name, const char*, 0);
FIELD(infiniopPortInfo_t, flags, uint32_t, 8);
FIELD(infiniopPortInfo_t, same_type_as, int32_t, 12);
FIELD(infiniopPortInfo_t, type_count, uint64_t, 16);
FIELD(infiniopPortInfo_t, types, DT[32], 24);
FIELD(infiniopAttributeInfo_t, name, const char*, 0);
FIELD(infiniopAttributeInfo_t, kind, int32_t, 8);
FIELD(infiniopAttributeInfo_t, default_value, const char*, 16);
FIELD(infiniopTerminalInfo_t, name, const char*, 0);
FIELD(infiniopTerminalInfo_t, value, uint64_t, 8);
FIELD(infiniopTerminalInfo_t, dt, DT, 16);
FIELD(infiniopTerminalInfo_t, ndim, int64_t, 24);
FIELD(infiniopTerminalInfo_t, shape, int64_t[16], 32);
FIELD(infiniopTerminalInfo_t, axis_names, const char* [16], 160);
FIELD(infiniopModelInfo_t, producer, const char*, 0);
FIELD(infiniopModelInfo_t, domain, const char*, 8);
FIELD(infiniopModelInfo_t, description, const char*, 16);
FIELD(infiniopModelInfo_t, graph_name, const char*, 24);
FIELD(infiniopModelInfo_t, graph_description, const char*, 32);
FIELD(infiniopModelInfo_t, version, int64_t, 40);
FIELD(infiniopModelInfo_t, metadata_count, uint64_t, 48);

VALUE(INFINIOP_STATUS_SUCCESS, 0);
VALUE(INFINIOP_STATUS_EXECUTION_FAILED, 1);
VALUE(INFINIOP_STATUS_BAD_PARAM, 2);
VALUE(INFINIOP_STATUS_BAD_TENSOR_DTYPE, 3);
VALUE(INFINIOP_STATUS_BAD_TENSOR_SHAPE, 4);
VALUE(INFINIOP_STATUS_BAD_TENSOR_STRIDES, 5);
VALUE(INFINIOP_STATUS_MEMORY_NOT_ALLOCATED, 6);
VALUE(INFINIOP_STATUS_INSUFFICIENT_WORKSPACE, 7);
VALUE(INFINIOP_STATUS_BAD_DEVICE, 8);
VALUE(INFINIOP_DEVICE_CPU, 0);
VALUE(INFINIOP_DEVICE_NVIDIA_GPU, 1);
VALUE(INFINIOP_DEVICE_CAMBRICON_MLU, 2);
VALUE(INFINIOP_DEVICE_ASCEND_NPU, 3);
VALUE(INFINIOP_DEVICE_METAX_GPU, 4);
VALUE(INFINIOP_DEVICE_MTHREADS_GPU, 5);
VALUE(INFINIOP_ACTIVATION_NONE, 0);
VALUE(INFINIOP_ACTIVATION_RELU, 1);
VALUE(INFINIOP_ACTIVATION_CLIP, 2);
VALUE(INFINIOP_CONV2D_AUTO, 0);
VALUE(INFINIOP_CONV2D_DIRECT, 1);
VALUE(INFINIOP_ARGUMENT_VALUES, 0);
VALUE(INFINIOP_ARGUMENT_INTEGER, 1);
VALUE(INFINIOP_ARGUMENT_INTEGERS, 2);
VALUE(INFINIOP_ARGUMENT_NUMBER, 3);
VALUE(INFINIOP_ARGUMENT_NUMBERS, 4);
VALUE(INFINIOP_ARGUMENT_STRING, 5);
VALUE(INFINIOP_MAX_RANK, 16);
VALUE(INFINIOP_MAX_THREADS, 1024);
VALUE(INFINIOP_UNKNOWN, -1);
VALUE(INFINIOP_DEFAULT_MEMORY_LIMIT, 4294967296);
VALUE(INFINIOP_MACHINE_MEMORY_LIMIT, UINT64_MAX);
VALUE(STATUS_SUCCESS, 0);
VALUE(STATUS_EXECUTION_FAILED, 1);
VALUE(STATUS_BAD_PARAM, 2);
VALUE(STATUS_BAD_TENSOR_DTYPE, 3);
VALUE(STATUS_BAD_TENSOR_SHAPE, 4);
VALUE(STATUS_BAD_TENSOR_STRIDES, 5);
VALUE(STATUS_MEMORY_NOT_ALLOCATED, 6);
VALUE(STATUS_INSUFFICIENT_WORKSPACE, 7);
VALUE(STATUS_BAD_DEVICE, 8);
VALUE(DevCpu, 0);
VALUE(DevNvGpu, 1);
VALUE(DevCambriconMlu, 2);
VALUE(DevAscendNpu, 3);
VALUE(DevMetaxGpu, 4);
VALUE(DevMthreadsGpu, 5);
VALUE(sizeof(infiniopStatus_t), 4);
VALUE(sizeof(Device), 4);
VALUE(sizeof(DataLayout), 4);
VALUE(sizeof(infiniopValue_t), 8);
VALUE(sizeof(infiniopArgument_t), 32);
VALUE(sizeof(infiniopFeed_t), 24);
VALUE(INFINIOP_ACTIVATION_LEAKY_RELU, 3);
VALUE(INFINIOP_ACTIVATION_SILU, 4);
VALUE(INFINIOP_ACTIVATION_GELU, 5);
VALUE(INFINIOP_ACTIVATION_GELU_TANH, 6);
VALUE(INFINIOP_ACTIVATION_HARDSWISH, 7);
VALUE(INFINIOP_ACTIVATION_SIGMOID, 8);
VALUE(INFINIOP_ACTIVATION_TANH, 9);
VALUE(INFINIOP_PORT_OPTIONAL, 1);
VALUE(INFINIOP_PORT_VARIADIC, 2);
VALUE(INFINIOP_PORT_BY_VALUE, 4);
VALUE(INFINIOP_MAX_OUTPUTS, 4096);
VALUE(sizeof(infiniopOperatorInfo_t), 40);
VALUE(sizeof(infiniopPortInfo_t), 152);
VALUE(sizeof(infiniopAttributeInfo_t), 24);
VALUE(sizeof(infiniopTerminalInfo_t), 288);
VALUE(sizeof(infiniopModelInfo_t), 56);
VALUE(INFINIOP_GGUF_Q4_0, 2);
VALUE(INFINIOP_GGUF_Q8_0, 8);
VALUE(sizeof(infiniopCarry_t), 16);
VALUE(INFINIOP_KIND_TENSOR, 0);
VALUE(INFINIOP_KIND_SEQUENCE, 1);
VALUE(INFINIOP_KIND_OPTIONAL_TENSOR, 2);
VALUE(INFINIOP_KIND_OPTIONAL_SEQUENCE, 3);
VALUE(sizeof(infiniopOnnxOperator_t), 24);
