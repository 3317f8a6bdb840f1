/* Conv2D from plain C: a vertical-edge filter on a 4x6 image, followed by ReLU.
 *
 *   cc conv2d.c $(pkg-config --cflags --libs tilework) */
#include <infini_operators.h>
#include <stdio.h>
#include <stdlib.h>

static void check(infiniopStatus_t status) {
  if (status != STATUS_SUCCESS) {
    fprintf(stderr, "%s\n", infiniopGetLastError());
    exit(1);
  }
}

int main(void) {
  const uint64_t x_shape[4] = {1, 1, 4, 6};
  const float x[4][6] = {
      {0, 0, 0, 1, 1, 1}, {0, 0, 0, 1, 1, 1}, {0, 0, 0, 1, 1, 1}, {0, 0, 0, 1, 1, 1}};
  const uint64_t filter_shape[4] = {1, 1, 3, 3};
  const float filter[3][3] = {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};
  float y[4][6];

  infiniopConv2DOptions_t options = INFINIOP_CONV2D_OPTIONS_INIT;
  for (int side = 0; side < 4; ++side) options.pads[side] = 1;
  options.activation = INFINIOP_ACTIVATION_RELU;

  /* Describe the tensors and plan the operator, once. */
  infiniopHandle_t handle;
  infiniopTensorDescriptor_t x_desc, filter_desc, y_desc;
  infiniopConv2DDescriptor_t conv;
  uint64_t y_shape[4], workspace_size;
  const char* plan;
  check(infiniopCreateHandle(&handle, DevCpu, 0));
  check(infiniopCreateTensorDescriptor(&x_desc, 4, x_shape, NULL, F32));
  check(infiniopCreateTensorDescriptor(&filter_desc, 4, filter_shape, NULL, F32));
  check(infiniopInferConv2DShape(y_shape, x_desc, filter_desc, &options));
  check(infiniopCreateTensorDescriptor(&y_desc, 4, y_shape, NULL, F32));
  check(infiniopCreateConv2DDescriptor(handle, &conv, y_desc, x_desc, filter_desc, NULL, NULL,
                                       &options));
  check(infiniopDestroyTensorDescriptor(x_desc));
  check(infiniopDestroyTensorDescriptor(filter_desc));
  check(infiniopDestroyTensorDescriptor(y_desc));
  check(infiniopDescribePlan(conv, &plan));
  printf("%s\n", plan);

  /* Run it, as often as needed. */
  check(infiniopGetConv2DWorkspaceSize(conv, &workspace_size));
  void* workspace = malloc(workspace_size);
  check(infiniopConv2D(conv, workspace, workspace_size, y, x, filter, NULL, NULL, NULL));
  for (int row = 0; row < 4; ++row) {
    for (int column = 0; column < 6; ++column)
      printf("%g%c", y[row][column], column < 5 ? ' ' : '\n');
  }

  free(workspace);
  check(infiniopDestroyConv2DDescriptor(conv));
  check(infiniopDestroyHandle(handle));
  return y[1][2] == 4 && y[1][5] == 0 ? 0 : 1;
}
