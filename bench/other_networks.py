"""Conv2D on layers from outside the main table, as a check that its speed is general."""

from collections.abc import Iterator

from bench import conv2d
from bench.case import Case
from bench.layers import read_layers

MEASURES = conv2d.MEASURES


def cases() -> Iterator[Case]:
    for layer in read_layers("other_networks"):
        yield conv2d.case("conv2d-other", layer, "f32", 1)
