/* A program on ONNX Runtime's own C API. Only use_tilework() knows of the provider.
 *
 *   onnxruntime_provider libtilework_provider.so model.onnx
 *
 * The model takes floats "x" of shape [1, 4], and gives floats "y". */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const OrtApi* ort;

static void check(OrtStatus* status) {
  if (status == NULL) return;
  fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
  exit(1);
}

static void use_tilework(OrtEnv* env, OrtSessionOptions* options, const char* library) {
  const char* const name = "TileworkExecutionProvider";
  const char *const keys[] = {"explain"}, *const values[] = {"1"};
  const OrtEpDevice* const* devices = NULL;
  size_t count = 0;
  check(ort->RegisterExecutionProviderLibrary(env, name, library));
  check(ort->GetEpDevices(env, &devices, &count));
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(ort->EpDevice_EpName(devices[i]), name) == 0)
      check(ort->SessionOptionsAppendExecutionProvider_V2(options, env, &devices[i], 1, keys,
                                                          values, 1));
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
  OrtEnv* env = NULL;
  OrtSessionOptions* options = NULL;
  OrtSession* session = NULL;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "example", &env));
  check(ort->CreateSessionOptions(&options));
  use_tilework(env, options, argv[1]);
  check(ort->CreateSession(env, argv[2], options, &session));

  float numbers[] = {1, -2, 3, -4};
  const int64_t shape[] = {1, 4};
  const char *const input = "x", *const output = "y";
  OrtMemoryInfo* host = NULL;
  OrtValue *x = NULL, *y = NULL;
  check(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &host));
  check(ort->CreateTensorWithDataAsOrtValue(host, numbers, sizeof numbers, shape, 2,
                                            ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &x));
  check(ort->Run(session, NULL, &input, (const OrtValue* const*)&x, 1, &output, 1, &y));

  const float* results = NULL;
  size_t bytes = 0;
  check(ort->GetTensorData(y, (const void**)&results));
  check(ort->GetTensorSizeInBytes(y, &bytes));
  for (size_t i = 0; i < bytes / sizeof *results; ++i) printf("%g\n", results[i]);

  ort->ReleaseValue(y);
  ort->ReleaseValue(x);
  ort->ReleaseMemoryInfo(host);
  ort->ReleaseSession(session);
  ort->ReleaseSessionOptions(options);
  ort->ReleaseEnv(env);
  return 0;
}
