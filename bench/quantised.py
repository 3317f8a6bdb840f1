"""Models that ONNX Runtime's tools have quantised: their speed, and their distance from floats.

`python -m bench.quantised` prints the distances alone, with those of a pretrained detector.
"""

import functools
import logging
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from skimage import data

import tilework as tw
from bench import engines, models, timing, zoo
from bench.case import Calls, Case, Measure
from bench.engines import Inputs

PEERS = "ONNX Runtime", "OpenVINO"
MEASURES = [
    Measure("Quantised, over the faster of ONNX Runtime and OpenVINO", PEERS, ("Tilework",)),
    Measure("Quantised, over Tilework in f32", ("Tilework f32",), ("Tilework",)),
]
alternate = timing.alternate_models

PRETRAINED = {"resnet50": "timm/resnet50.a1_in1k", "mobilenet_v2": "timm/mobilenetv2_100.ra_in1k"}
ENCODER = "Xenova/all-MiniLM-L6-v2"
NAMES = ("resnet50", "mobilenet_v2", "yolo", "minilm")
SENTENCES = (
    "The ferry leaves at dawn, weather permitting.",
    "Interest rates rose again in the third quarter.",
    "She repaired the bicycle with a borrowed spanner.",
    "Photosynthesis turns light into chemical energy.",
    "Please reset my password, I am locked out!",
    "The defence rested its case on Friday afternoon.",
    "Simmer the lentils for twenty minutes, then add salt.",
    "Nobody expected the underdogs to win the final.",
)


def cases() -> Iterator[Case]:
    for name in NAMES:
        yield Case("quantised", name, name, "int8", 1, 0, 0, functools.partial(_prepare, name))


def _photographs(*names: str) -> list[Inputs]:
    """Four parts of each, normalised as for ImageNet."""
    crops = []
    for name in names:
        image = (getattr(data, name)() / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        for down, across in np.ndindex(2, 2):
            top, left = (image.shape[0] - 224) * down // 2, (image.shape[1] - 224) * across // 2
            crop = image[top : top + 224, left : left + 224].transpose(2, 0, 1)[None]
            crops.append({"x": np.ascontiguousarray(crop, np.float32)})
    return crops


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self) -> None:
        self._inputs = iter(_photographs("astronaut", "rocket", "immunohistochemistry"))

    def get_next(self) -> Inputs | None:
        return next(self._inputs, None)


def make(name: str, folder: Path) -> tuple[Path, Path, list[Inputs]]:
    """The float file, the quantised one, and inputs that it was not calibrated on."""
    if name == "minilm":
        files = (hf_hub_download(ENCODER, f"onnx/{n}.onnx") for n in ("model", "model_quantized"))
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(ENCODER)
        text = " ".join(SENTENCES * 2)
        first = tokenizer([text], return_tensors="np", truncation=True, max_length=128)
        others = [dict(tokenizer([each], return_tensors="np")) for each in SENTENCES]
        return Path(next(files)), Path(next(files)), [dict(first), *others]
    floats, quantised = folder / "float.onnx", folder / "int8.onnx"
    if name == "detr":
        models.export_with(zoo.make(name).model, {"x": models.images(1)}, {}, floats, dynamo=False)
    elif name in PRETRAINED:
        model = timm.create_model(f"hf_hub:{PRETRAINED[name]}", pretrained=True).eval()
        models.export(model, floats, dynamo=False)
    else:
        models.export(models.make_model(name), floats, dynamo=False)
    logging.disable(logging.WARNING)
    unsigned = quantization.QuantType.QUInt8  # which the other engines are fastest with
    quantization.quantize_static(
        floats,
        quantised,
        _Calibration(),
        per_channel=True,
        activation_type=unsigned,
        op_types_to_quantize=["Conv"] if name == "detr" else None,  # its backbone
    )
    logging.disable(logging.NOTSET)
    return floats, quantised, _photographs("chelsea", "coffee")


def distance(run: engines.Run, exact: engines.Run, inputs: list[Inputs]) -> float:
    """The length of the difference of all outputs, over the length of the exact ones."""
    actual, expected = (np.concatenate([f(x)[0].ravel() for x in inputs]) for f in (run, exact))
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def _prepare(name: str) -> Calls:
    threads = tw.get_num_threads()
    with tempfile.TemporaryDirectory() as folder:
        floats, quantised, inputs = make(name, Path(folder))
        stored = Path(folder) / "inputs.npz"
        np.savez(stored, allow_pickle=False, **inputs[0])
        runs = {}
        for engine in ("Tilework", *PEERS):
            # In a process of its own first, since OpenVINO crashes on some quantised models.
            command = sys.executable, "-m", "bench.engines", engine, quantised, stored, str(threads)
            done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
            print(f"{name}, {engine}: {done.stdout.strip() or 'failed'}")
            if done.returncode == 0:
                runs[engine] = engines.load(engine, quantised, inputs[0], threads)
        runs["Tilework f32"] = engines.load("Tilework", floats, inputs[0], threads)
        exact = engines.load("ONNX Runtime", floats, inputs[0], threads)
    ours, theirs = (distance(runs[each], exact, inputs) for each in ("Tilework", "ONNX Runtime"))
    print(f"{name}: Tilework is {ours:.4f} from the float model, and ONNX Runtime {theirs:.4f}")
    if not ours < 1.1 * theirs:
        raise RuntimeError(f"{name}: Tilework is too far from the float model")
    return {engine: functools.partial(run, inputs[0]) for engine, run in runs.items()}


@torch.no_grad()
def main() -> None:
    for name in (*NAMES, "detr"):
        with tempfile.TemporaryDirectory() as folder:
            floats, quantised, inputs = make(name, Path(folder))
            exact = engines.load("ONNX Runtime", floats, inputs[0], 0)
            for engine in ("Tilework", "ONNX Runtime"):
                run = engines.load(engine, quantised, inputs[0], 0)
                print(f"{name}, {engine}: {distance(run, exact, inputs):.4f}")


if __name__ == "__main__":
    main()
