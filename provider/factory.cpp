// What ONNX Runtime loads: a factory, which makes a provider for each session.
#include <algorithm>
#include <charconv>
#include <cstdio>

#include "kernel.h"
#include "partition.h"

namespace provider {
namespace {

// 0 if it is not set.
int read_option(const OrtSessionOptions* options, const std::string& name) {
  const std::string key = "ep.tileworkexecutionprovider." + name;
  int is_set = 0, number = 0;
  check(ort->HasSessionConfigEntry(options, key.c_str(), &is_set));
  if (is_set == 0) return 0;
  size_t size = 0;
  check(ort->GetSessionConfigEntry(options, key.c_str(), nullptr, &size));
  std::string text(size, '\0');
  check(ort->GetSessionConfigEntry(options, key.c_str(), text.data(), &size));
  text.pop_back();
  const char* const end = text.data() + text.size();
  if (const auto [stop, error] = std::from_chars(text.data(), end, number);
      stop != end || error != std::errc() || number < 0 || number > INFINIOP_MAX_THREADS) {
    throw Failure(ORT_INVALID_ARGUMENT, "Tilework's option " + name + " is '" + text +
                                            "'; expected 0 to " +
                                            std::to_string(INFINIOP_MAX_THREADS));
  }
  return number;
}

class Provider : public OrtEp {
 public:
  Provider(const OrtSessionOptions* options, const OrtLogger* logger)
      : OrtEp{kApiVersion},
        logger_(logger),
        threads_(read_option(options, "threads")),
        explains_(read_option(options, "explain") != 0) {
    GetName = [](const OrtEp*) noexcept { return kName; };
    GetCapability = [](OrtEp* self, const OrtGraph* graph,
                       OrtEpGraphSupportInfo* support) noexcept {
      return guard([&] { static_cast<Provider*>(self)->claim(graph, support); });
    };
    Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, size_t count,
                 OrtNodeComputeInfo** kernels, OrtNode**) noexcept {
      return guard([&] { static_cast<Provider*>(self)->compile({graphs, count}, fused, kernels); });
    };
    ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** kernels, size_t count) noexcept {
      for (OrtNodeComputeInfo* kernel : std::span(kernels, count))
        delete static_cast<Kernel*>(kernel);
    };
    OnRunStart = [](OrtEp*, const OrtRunOptions* run) noexcept {
      return guard([&] { Kernel::watch(run); });
    };
    OnRunEnd = [](OrtEp*, const OrtRunOptions*, bool) noexcept {
      return guard([] { Kernel::watch(nullptr); });
    };
  }

 private:
  // ONNX Runtime compiles what it is given for one graph before it offers the next.
  void claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support) {
    enforced_.clear();
    if (get(ort->Graph_GetParentNode, graph) == nullptr) {
      for (const OrtValueInfo* input : list(ort->Graph_GetNumInputs, ort->Graph_GetInputs, graph))
        enforced_.insert(name_of(input));
    }
    const auto [parts, report] = partition(graph, enforced_);
    const OrtNodeFusionOptions options{kApiVersion, /*drop_constant_initializers=*/true};
    for (const Part& part : parts) {
      check(ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, part.nodes.data(),
                                                               part.nodes.size(), &options));
    }
    if (report.empty()) return;
    if (explains_) std::fprintf(stderr, "%s\n", report.c_str());
    check(ort->Logger_LogMessage(logger_, ORT_LOGGING_LEVEL_INFO, report.c_str(), "tilework", 0,
                                 kName));
  }

  void compile(std::span<const OrtGraph*> graphs, const OrtNode** fused,
               OrtNodeComputeInfo** kernels) const {
    std::vector<std::unique_ptr<Kernel>> made;
    for (const OrtGraph* graph : graphs)
      made.push_back(std::make_unique<Kernel>(graph, fused[made.size()], enforced_, threads_));
    for (std::unique_ptr<Kernel>& kernel : made) *kernels++ = kernel.release();
  }

  const OrtLogger* logger_;
  int threads_;
  bool explains_;
  Names enforced_;
};

OrtStatus* list_devices(OrtEpFactory* factory, const OrtHardwareDevice* const* devices,
                        size_t count, OrtEpDevice** ours, size_t room, size_t* found) noexcept {
  *found = 0;
  for (const OrtHardwareDevice* device : std::span(devices, room > 0 ? count : 0)) {
    if (ort->HardwareDevice_Type(device) != OrtHardwareDeviceType_CPU) continue;
    OrtStatus* const status =
        ort->GetEpApi()->CreateEpDevice(factory, device, nullptr, nullptr, ours);
    *found = status == nullptr ? 1 : 0;
    return status;
  }
  return nullptr;
}

// It has no memory, streams or transfers of its own, but ONNX Runtime asks.
template <class Result>
OrtStatus* give_none(Result** result) {
  *result = nullptr;
  return nullptr;
}

OrtEpFactory make_factory() {
  OrtEpFactory factory{kApiVersion};
  factory.GetName = [](const OrtEpFactory*) noexcept { return kName; };
  factory.GetVendor = [](const OrtEpFactory*) noexcept { return "Tilework"; };
  factory.GetVendorId = [](const OrtEpFactory*) noexcept { return 0U; };
  factory.GetVersion = [](const OrtEpFactory*) noexcept { return infiniopGetVersion(); };
  factory.GetSupportedDevices = list_devices;
  factory.CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*,
                        const OrtKeyValuePairs* const*, size_t, const OrtSessionOptions* options,
                        const OrtLogger* logger, OrtEp** made) noexcept {
    return guard([&] { *made = new Provider(options, logger); });
  };
  factory.ReleaseEp = [](OrtEpFactory*, OrtEp* made) noexcept {
    delete static_cast<Provider*>(made);
  };
  factory.CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                               OrtAllocator** made) noexcept { return give_none(made); };
  factory.ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
  factory.CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** made) noexcept {
    return give_none(made);
  };
  factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  return factory;
}

}  // namespace
}  // namespace provider

extern "C" {

[[gnu::visibility("default")]] OrtStatus* CreateEpFactories(  // NOLINT(*-identifier-naming)
    const char* /*name*/, const OrtApiBase* base, const OrtLogger* /*logger*/,
    OrtEpFactory** factories, size_t room, size_t* count) {
  provider::ort = base->GetApi(provider::kApiVersion);
  if (provider::ort == nullptr) {
    const std::string message = std::string("ONNX Runtime is ") + base->GetVersionString() +
                                "; Tilework's provider needs 1.24 or later";
    return base->GetApi(1)->CreateStatus(ORT_FAIL, message.c_str());
  }
  return provider::guard([&] {
    if (room > 0) factories[0] = new OrtEpFactory(provider::make_factory());
    *count = std::min<size_t>(room, 1);
  });
}

[[gnu::visibility("default")]] OrtStatus* ReleaseEpFactory(  // NOLINT(*-identifier-naming)
    OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}

}  // extern "C"
