"""A BatchNormalization that cannot be folded into a filter runs in the convolution's epilogue."""

import numpy as np
import pytest
from helpers import channels_last, convolve, normal

import tilework as tw

# By the algorithm that takes it, in one layout or the other: x, the filter, and its window.
LAYERS = {
    "winograd": ((2, 40, 21, 18), (37, 40, 3, 3), {"pads": (1, 1, 1, 1)}),
    "1d winograd": ((1, 36, 19, 23), (42, 18, 5, 5), {"groups": 2}),
    "channel gemm": ((2, 700, 5, 3), (45, 700, 1, 1), {}),
    "patch gemm": ((2, 3, 19, 23), (70, 3, 3, 3), {"pads": (1, 1, 1, 1), "strides": (2, 2)}),
    "pixel gemm": ((1, 301, 19, 23), (3, 301, 1, 1), {}),
    "depthwise": ((2, 43, 9, 11), (43, 1, 3, 3), {"groups": 43}),
    "planar depthwise": ((1, 3, 40, 70), (3, 1, 3, 3), {"groups": 3}),
    "flat depthwise": ((1, 3, 30, 70), (3, 1, 9, 11), {"groups": 3}),
    "bias only": ((1, 2, 1, 1), (5, 2, 1, 1), {"pads": (1, 0, 1, 0), "strides": (2, 2)}),
}


@pytest.mark.parametrize("fed", ["filter", "mean"])
@pytest.mark.parametrize("layer", LAYERS)
def test_every_algorithm_applies_the_norm(layer, fed, dtype):
    x_shape, filter_shape, window = LAYERS[layer]
    x, filter = normal(*x_shape, dtype=dtype), normal(*filter_shape, dtype=dtype)
    offset, scale, bias, mean, root = (normal(len(filter), dtype=dtype, seed=i) for i in range(5))
    lists = {"scale": scale, "bias": bias, "mean": mean, "variance": root * root}
    convolved = convolve(x, filter, offset, **window)
    residual = normal(*convolved.shape, dtype=dtype, seed=9)

    g, feeds = tw.Graph(), {"x": x, "residual": residual, fed: {"filter": filter, **lists}[fed]}
    given = {"filter": filter, **lists} | {k: g.input(k, dtype, v.shape) for k, v in feeds.items()}
    y = g.add("Conv2D", x=given["x"], filter=given["filter"], bias=offset, **window)
    y = g.add("BatchNormalization", x=y, **{name: given[name] for name in lists}, epsilon=0.01)
    g.output("y", g.add("Clip", src=g.add("Add", a=y, b=given["residual"]), min=-4, max=60))
    session = tw.Session(g)

    scale, bias, mean, variance = (np.float64(each)[:, None, None] for each in lists.values())
    factor = scale / np.sqrt(variance + 0.01)
    golden = ((convolved - mean) * factor + bias + np.float64(residual)).clip(-4, 60)
    terms = (convolve(abs(x), abs(filter), abs(offset), **window) + abs(mean)) * abs(factor)
    for lay in (np.asarray, channels_last):
        feeds |= {"x": lay(x), "residual": lay(residual)}
        report = tw.precision.compare(session.run(feeds)["y"], golden, terms + abs(bias))
        assert report.passed, report
        (step,) = session.profile(feeds)
        assert step.op == "Conv2DBatchNormalization"


def test_statistics_of_another_length_are_refused():
    g, short = tw.Graph(), normal(3)
    with pytest.raises(ValueError, match=r"scale has shape \[3\]; expected \[4\]"):
        g.add(
            "Conv2DBatchNormalization",
            x=g.input("x", "float32", [1, 2, 5, 5]),
            filter=normal(4, 2, 1, 1),
            **dict.fromkeys(("scale", "shift", "mean", "variance"), short),
        )
