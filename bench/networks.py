"""Whole networks from ONNX files."""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tilework as tw
from bench import engines, timing, zoo
from bench.case import Calls, Case, Measure

PEERS = "ONNX Runtime", "OpenVINO"
MEASURES = [
    Measure("Tilework over the faster of ONNX Runtime and OpenVINO", PEERS, ("Tilework",)),
    *(Measure(f"Tilework over {peer}", (peer,), ("Tilework",)) for peer in PEERS),
    Measure("The provider over plain ONNX Runtime", ("ONNX Runtime",), ("Provider",)),
    Measure("The provider over Tilework alone", ("Tilework",), ("Provider",)),
]
alternate = timing.alternate_models

# By what they spend their time in.
NETWORKS = {
    "convolutions": (
        *("resnet18", "resnet50", "resnext50_32x4d", "mobilenet_v2", "mobilenet_v3_large"),
        *("efficientnet_b0", "shufflenet_v2_x1_0", "densenet121", "yolo", "unet", "deeplab"),
        *("crnn", "video", "ssdlite", "faster_rcnn"),
    ),
    "products": ("convnext", "swin", "vit", "dinov2", "detr", "distilbert", "wav2vec2", "whisper"),
}


def cases() -> Iterator[Case]:
    for kind, names in NETWORKS.items():
        for name in names:
            for batch in (1,) if name in zoo.DETECTORS else (1, 8):
                prepare = functools.partial(_prepare, name, batch)
                yield Case("onnx", name, kind, "f32", batch, 0, 0, prepare)


def _prepare(name: str, batch: int) -> Calls:
    entry, threads = zoo.make(name), tw.get_num_threads()
    tensors = entry.inputs(batch, False)
    inputs = {key: tensor.numpy() for key, tensor in tensors.items()}
    expected = zoo.outputs(entry.model(*tensors.values()))
    calls: Calls = {}
    with tempfile.TemporaryDirectory() as folder:
        path, stored = Path(folder) / "model.onnx", Path(folder) / "inputs.npz"
        entry.export(path, dynamo=name not in zoo.DETECTORS)
        np.savez(stored, allow_pickle=False, **inputs)
        for engine in engines.ENGINES:
            run = engines.load(engine, path, inputs, threads)
            if not (error := zoo.difference(name, run(inputs), expected)) < 1e-3:
                raise RuntimeError(f"{name}, {engine}: off by {error:.2g} of the largest output")
            calls[engine] = functools.partial(run, inputs)
            if batch == 1:
                command = sys.executable, "-m", "bench.engines", engine, path, stored, str(threads)
                print(f"{name}, {engine}: {subprocess.check_output(command, text=True).strip()}")
    return calls
