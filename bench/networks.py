"""Whole networks from ONNX files."""

import functools
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tilework as tw
import tilework.onnx
from bench import engines, timing, zoo
from bench.case import Calls, Case, Measure
from bench.machine import Machine

PEERS = "ONNX Runtime", "OpenVINO"
MEASURES = [
    Measure("Tilework over the faster of ONNX Runtime and OpenVINO", PEERS, ("Tilework",)),
    *(Measure(f"Tilework over {peer}", (peer,), ("Tilework",)) for peer in PEERS),
    Measure("The provider over plain ONNX Runtime", ("ONNX Runtime",), ("Provider",)),
    Measure("The provider over Tilework alone", ("Tilework",), ("Provider",)),
    Measure("Tilework's share of its floor", ("floor",), ("Tilework",)),
]
alternate = timing.alternate_models

# By what they spend their time in.
NETWORKS = {
    "convolutions": (
        *("resnet18", "resnet50", "resnext50_32x4d", "mobilenet_v2", "mobilenet_v3_large"),
        *("efficientnet_b0", "shufflenet_v2_x1_0", "densenet121", "yolo", "unet", "deeplab"),
        *("crnn", "video", "ssdlite", "faster_rcnn", "googlenet", "squeezenet1_1", "ghostnet_100"),
    ),
    "products": (
        *("convnext", "swin", "vit", "dinov2", "detr", "distilbert", "wav2vec2", "whisper"),
        *("mobilevit_xxs", "t5"),
    ),
    # Never profile these, or they would no longer stand for the models of users.
    "kept out, convolutions": ("resnest14d", "mnasnet1_0", "nf_regnet_b0"),
    "kept out, products": ("pvt_v2_b0", "poolformer_s12"),
}
FOLDER = Path("build/networks")


def cases() -> Iterator[Case]:
    for kind, names in NETWORKS.items():
        for name in names:
            for batch in (1,) if name in zoo.DETECTORS else (1, 8):
                prepare = functools.partial(_prepare, name, batch)
                yield Case("onnx", name, kind, "f32", batch, 0, 0, prepare)


def exported(name: str) -> Path:
    """The model's file, beside its inputs at batch 1. Exporting takes longer than timing."""
    folder = FOLDER / name
    if not (folder / "inputs.npz").exists():
        folder.mkdir(parents=True, exist_ok=True)
        entry = zoo.make(name)
        entry.export(folder / "model.onnx", dynamo=name not in zoo.DETECTORS)
        inputs = {key: tensor.numpy() for key, tensor in entry.inputs(1, False).items()}
        np.savez(folder / "inputs.npz", allow_pickle=False, **inputs)
    return folder / "model.onnx"


def floor(host: Machine, case: Case) -> float:
    """The sum of its nodes' floors."""
    tensors = zoo.make(case.name).inputs(case.batch, False)
    session = tilework.onnx.load(exported(case.name))
    nodes = session.profile({key: tensor.numpy() for key, tensor in tensors.items()})
    return sum(node.floor(host.peak["f32"], host.streaming) for node in nodes)


def _prepare(name: str, batch: int) -> Calls:
    path, entry, threads = exported(name), zoo.make(name), tw.get_num_threads()
    tensors = entry.inputs(batch, False)
    inputs = {key: tensor.numpy() for key, tensor in tensors.items()}
    expected = zoo.outputs(entry.model(*tensors.values()))
    calls: Calls = {}
    for engine in engines.ENGINES:
        run = engines.load(engine, path, inputs, threads)
        if not (error := zoo.difference(name, run(inputs), expected)) < 1e-3:
            raise RuntimeError(f"{name}, {engine}: off by {error:.2g} of the largest output")
        calls[engine] = functools.partial(run, inputs)
        if batch == 1:
            stored = path.with_name("inputs.npz")
            command = sys.executable, "-m", "bench.engines", engine, path, stored, str(threads)
            print(f"{name}, {engine}: {subprocess.check_output(command, text=True).strip()}")
    return calls
