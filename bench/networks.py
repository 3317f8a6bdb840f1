"""Whole networks from ONNX files."""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import tilework as tw
from bench import engines, models
from bench.case import Calls, Case, Measure

MEASURES = [
    Measure(f"Tilework over {peer}", (peer,), ("Tilework",)) for peer in list(engines.ENGINES)[1:]
]


def cases() -> Iterator[Case]:
    for name in ("resnet18", "resnet50", "resnext50_32x4d", "mobilenet_v2"):
        yield Case("onnx", name, name, "f32", 1, 0, 0, functools.partial(_prepare, name))


def _prepare(name: str) -> Calls:
    model, x, threads = models.make_model(name), models.images(1).numpy(), tw.get_num_threads()
    expected = model(models.images(1)).numpy()
    calls: Calls = {}
    peaks = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        models.export(model, path, dynamo=True)
        for engine in engines.ENGINES:
            calls[engine] = functools.partial(engines.load(engine, path, x.shape, threads), x)
            error = abs(calls[engine]() - expected).max() / abs(expected).max()
            if not error < 3e-4:
                raise RuntimeError(f"{name}, {engine}: off by {error:.2g} of the largest output")
            command = [sys.executable, "-m", "bench.engines", engine, str(path), str(threads)]
            peaks.append(f"{engine} {subprocess.check_output(command, text=True).strip()}")
    print(f"Peak megabytes for {name}: {', '.join(peaks)}")
    return calls
