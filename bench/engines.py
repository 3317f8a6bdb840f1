"""The engines that run an ONNX file. Each imports only what it needs, so that its memory shows.

`python -m bench.engines ENGINE MODEL.onnx INPUTS.npz THREADS` prints the time from loading the
model to its first result, and the megabytes by which that raises the peak resident memory.
"""

import functools
import importlib
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Inputs: TypeAlias = dict[str, NDArray[Any]]
Run: TypeAlias = Callable[[Inputs], list[NDArray[Any]]]
ENGINES = {
    "Tilework": "tilework.onnx",
    "ONNX Runtime": "onnxruntime",
    "OpenVINO": "openvino",
    "Provider": "onnxruntime",  # with Tilework inside
}


def import_engine(engine: str) -> ModuleType:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or it reports home
    return importlib.import_module(ENGINES[engine])


def openvino_settings(precision: object, threads: int) -> dict[str, object]:
    return {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": precision,
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,  # it would pin the thread that calls the others too
    }


@functools.cache
def register_provider() -> str:
    ours = import_engine("Tilework")
    import_engine("ONNX Runtime").register_execution_provider_library(
        ours.get_ep_name(), ours.get_library_path()
    )
    return ours.get_ep_name()


def onnx_runtime_session(model: Path | bytes, threads: int, *first: str) -> Any:
    onnxruntime = import_engine("ONNX Runtime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # errors only
    return onnxruntime.InferenceSession(model, options, [*first, "CPUExecutionProvider"])


def load(engine: str, path: Path, example: Inputs, threads: int) -> Run:
    """A call from inputs in the example's shapes to every output."""
    module = import_engine(engine)
    if engine == "Tilework":
        session = module.load(path, threads=threads)
        return lambda inputs: list(session.run(inputs).values())
    if engine in ("ONNX Runtime", "Provider"):
        first = [register_provider()] if engine == "Provider" else []
        session = onnx_runtime_session(path, threads, *first)
        return lambda inputs: session.run(None, inputs)
    core = module.Core()
    model = core.read_model(path)
    model.reshape({name: list(x.shape) for name, x in example.items()})  # open ones are slower
    request = core.compile_model(
        model, "CPU", openvino_settings("f32", threads)
    ).create_infer_request()
    return lambda inputs: list(request.infer(inputs, share_inputs=True).values())


def _peak_megabytes() -> float:
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def main() -> None:
    engine, path, stored, threads = sys.argv[1:]
    import_engine(engine)
    if engine == "Provider":
        register_provider()
    inputs = dict(np.load(stored))
    before, start = _peak_megabytes(), time.perf_counter()
    run = load(engine, Path(path), inputs, int(threads))
    run(inputs)
    seconds = time.perf_counter() - start
    for _ in range(2):
        run(inputs)
    print(f"{seconds * 1e3:.0f} ms to the first result, {_peak_megabytes() - before:.0f} MB")


if __name__ == "__main__":
    main()
