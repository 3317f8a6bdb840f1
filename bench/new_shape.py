"""What a run on a new input size costs beyond a warm one: `python -m bench.new_shape`."""

import io
import itertools
import statistics
import time

import numpy as np
import torch
import torchvision

import tilework as tw
import tilework.onnx


def _extra_seconds(session: tw.Session, height: int, width: int) -> float:
    x = np.random.default_rng(0).standard_normal((1, 3, height, width), np.float32)
    times = []
    for _ in range(6):
        start = time.perf_counter()
        session.run({"x": x})
        times.append(time.perf_counter() - start)
    return times[0] - statistics.median(times[1:])


def main() -> None:
    model, file = torchvision.models.mobilenet_v2().eval(), io.BytesIO()
    example, axes = torch.randn(1, 3, 224, 224), {"x": {2: "height", 3: "width"}}
    torch.onnx.export(model, example, file, input_names=["x"], dynamic_axes=axes, dynamo=False)
    session = tilework.onnx.load(file.getvalue())
    _extra_seconds(session, 256, 256)  # packs the filters, and makes the largest arena
    sizes = itertools.product(range(96, 225, 16), repeat=2)
    extra = statistics.median(_extra_seconds(session, *size) for size in sizes)
    print(f"MobileNetV2: a new size adds {extra * 1e3:.2f} ms")


if __name__ == "__main__":
    main()
