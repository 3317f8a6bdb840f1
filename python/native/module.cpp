// tilework._native: the Python package's way into the C ABI.
#include "invoke.h"

NB_MODULE(_native, module) {
  using namespace native;
  // Objects that a daemon thread or a module holds at exit are not leaks.
  nb::set_leak_warnings(false);
  import_numpy();

  module.attr("NeedsAutograd") = nb::handle(needs_autograd());
  module.attr("UnsupportedModelError") = nb::handle(unsupported_model());
  module.def("version", infiniopGetVersion);
  module.def("instruction_set", [] {
    const char* name = nullptr;
    check(infiniopGetInstructionSet(handle_of(kCpu), &name));
    return name;
  });
  module.def("get_num_threads", read_thread_count);
  module.def(
      "set_num_threads",
      [](nb::handle threads) {
        const Argument argument{"SetNumThreads", "threads"};
        constexpr const char* kExpected = "an integer from 0 to 1024";
        const int64_t count = read_integer(threads, argument, kExpected);
        if (count != static_cast<int>(count)) argument.refuse(PyExc_ValueError, threads, kExpected);
        check(infiniopSetNumThreads(static_cast<int>(count)));
        read_thread_count();
      },
      nb::arg().none());
  module.def("last_plan", latest_plan);
  module.def("cached_plans", cached_plans);
  module.def("workspace_size", latest_workspace_size);
  module.def(
      "copy_to_numpy",
      [](nb::handle array, const char* op, const char* name) {
        return copy_to_numpy(array, {op, name});
      },
      nb::arg().none(), nb::arg(), nb::arg());
  bind_conv2d(module);
  bind_devices(module);
  bind_elementwise(module);
  bind_graphs(module);
  bind_indexing(module);
  bind_matmul(module);
  bind_operators(module);
  bind_reductions(module);
}
