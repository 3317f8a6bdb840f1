"""What a run on a new shape costs beyond a warm one: `python -m bench.new_shape`."""

import argparse
import functools
import io
import itertools
import statistics
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
import torchvision
import transformers

import tilework as tw
import tilework.onnx
from bench import decoders
from bench.engines import Inputs
from bench.timing import first_call_extra


def _report(name: str, session: tw.Session, series: Iterable[Inputs]) -> None:
    calls = (functools.partial(session.run, inputs) for inputs in series)
    next(calls)()  # packs the weights, and makes the largest arena
    extras = [first_call_extra(call) * 1e3 for call in calls]
    median, mean = statistics.median(extras), statistics.mean(extras)
    print(f"{name} adds {median:.2f} ms (the mean is {mean:.2f})")


def _mobilenet() -> None:
    model, file = torchvision.models.mobilenet_v2().eval(), io.BytesIO()
    example, axes = torch.randn(1, 3, 224, 224), {"x": {2: "height", 3: "width"}}
    torch.onnx.export(model, example, file, input_names=["x"], dynamic_axes=axes, dynamo=False)
    sizes = [(256, 256), *itertools.product(range(96, 225, 16), repeat=2)]
    random = np.random.default_rng(0)
    images = ({"x": random.standard_normal((1, 3, *size), np.float32)} for size in sizes)
    _report("MobileNetV2: a new size", tilework.onnx.load(file.getvalue()), images)


def _llama(folder: Path) -> None:
    """So narrow that a token takes about as long as planning it."""
    weights = folder / "weights" / "narrow-llama"
    if not weights.exists():
        config = transformers.LlamaConfig(
            vocab_size=1000,
            hidden_size=96,
            intermediate_size=256,
            num_hidden_layers=30,
            num_attention_heads=6,
            num_key_value_heads=2,
        )
        transformers.LlamaForCausalLM(config).save_pretrained(weights)
    session = tilework.onnx.load(
        decoders.export(folder, str(weights), "text-generation", "model.onnx")
    )

    def token(past: int) -> Inputs:
        cache = np.zeros((1, 2, past, 16), np.float32)
        return dict.fromkeys(session.inputs, cache) | {
            "input_ids": np.array([[7]]),
            "position_ids": np.array([[past]]),
            "attention_mask": np.ones((1, past + 1), np.int64),
        }

    _report("A Llama of 30 layers: a new length", session, map(token, [256, *range(16, 144)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=decoders.FOLDER, help="of exports")
    _mobilenet()
    _llama(parser.parse_args().folder)


if __name__ == "__main__":
    main()
