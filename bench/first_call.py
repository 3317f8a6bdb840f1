"""What the first call of `tw.conv2d` on a new shape costs beyond a warm one.

It needs a process of its own, in which no shape has been seen: `python -m bench.first_call [cuda]`.
"""

import statistics
import sys

import torch

import tilework as tw
from bench.layers import Layer, read_layers
from bench.timing import first_call_extra


def _extra_seconds(layer: Layer) -> float:
    x, filter = torch.randn(1, *layer.image), torch.randn(layer.filter)
    y = torch.ones(1, *layer.output)

    def call() -> None:
        tw.conv2d(x, filter, None, *layer.attributes, out=y)
        tw.synchronize(y)

    return first_call_extra(call)


def main() -> None:
    torch.set_default_device(sys.argv[1] if len(sys.argv) > 1 else "cpu")
    tw.conv2d(
        torch.randn(1, 64, 32, 32), torch.randn(64, 64, 1, 1)
    )  # starts the threads, or the context
    extras = {layer.name: _extra_seconds(layer) * 1e6 for layer in read_layers()}
    for name, extra in extras.items():
        print(f"{name:20}{extra:8.0f} us")
    print(f"{'median':20}{statistics.median(extras.values()):8.0f} us")


if __name__ == "__main__":
    main()
