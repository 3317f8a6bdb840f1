"""The engines that run an ONNX file. Each imports only what it needs, so that its memory shows.

`python -m bench.engines ENGINE MODEL.onnx THREADS` prints the megabytes by which loading the model
and running it raise the peak resident memory of a process.
"""

import importlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

Run: TypeAlias = Callable[[Any], Any]
ENGINES = {"Tilework": "tilework.onnx", "ONNX Runtime": "onnxruntime", "OpenVINO": "openvino"}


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


def onnx_runtime_session(model: Path | bytes, threads: int) -> Any:
    onnxruntime = import_engine("ONNX Runtime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def load(engine: str, path: Path, shape: tuple[int, ...], threads: int) -> Run:
    """A call from the input `x`, of that shape, to the first output."""
    module = import_engine(engine)
    if engine == "Tilework":
        session = module.load(path, threads=threads)
        first = next(iter(session.outputs))
        return lambda x: session.run({"x": x})[first]
    if engine == "ONNX Runtime":
        session = onnx_runtime_session(path, threads)
        return lambda x: session.run(None, {"x": x})[0]
    core = module.Core()
    model = core.read_model(path)
    model.reshape(list(shape))  # it is slower on open shapes
    request = core.compile_model(
        model, "CPU", openvino_settings("f32", threads)
    ).create_infer_request()
    return lambda x: request.infer([x], share_inputs=True)[0]


def _peak_megabytes() -> float:
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def main() -> None:
    engine, path, threads = sys.argv[1:]
    import_engine(engine)
    x = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    before = _peak_megabytes()
    run = load(engine, Path(path), x.shape, int(threads))
    for _ in range(3):
        run(x)
    print(f"{_peak_megabytes() - before:.0f}")


if __name__ == "__main__":
    main()
