"""The passes that rewrite a graph, seen through the nodes that a session runs."""

import numpy as np
import pytest
from helpers import convolve, normal, on_each_device

import tilework as tw

pytestmark = on_each_device

X, W, B = normal(2, 8, 6, 6), normal(8, 8, 3, 3), normal(8)
CONVOLVED = convolve(X, W, B, pads=(1, 1, 1, 1))


class Network(tw.Graph):
    def __init__(self):
        super().__init__()
        self.x = self.input("x", "float32", [None, 8, 6, 6])

    def conv(self):
        return self.add("Conv2D", x=self.x, filter=W, bias=B, pads=1)

    def check(self, y, expected, ops):
        self.output("y", y)
        session = tw.Session(self)
        np.testing.assert_allclose(session.run({"x": X})["y"], expected, 1e-4, 1e-4)
        assert [node.op for node in session.profile({"x": X})] == ops


def test_constants_and_shapes_are_folded():
    g = Network()
    batch = g.add("Slice", x=g.add("Shape", x=g.x), starts=[0], ends=[1])
    flat = g.add("Reshape", x=g.x, shape=g.add("Concat", inputs=[batch, np.array([-1])], axis=0))
    six = g.add("Mul", a=g.constant(np.float32(2)), b=3)
    g.check(g.add("Add", a=flat, b=six), X.reshape(2, -1) + 6, ["Add"])


def test_dead_nodes_never_run():
    g = Network()
    g.add("Sigmoid", x=g.add("Gather", data=g.x, indices=[99]))
    g.add("ConstantOfShape", shape=[2**40], value=0.0)
    g.check(g.add("Clip", src=g.x, min=0), X.clip(min=0), ["Clip"])


@pytest.mark.parametrize("shared", [False, True])
def test_batch_norm_is_folded_unless_its_input_is_needed(shared):
    g = Network()
    scale, bias, mean, variance = normal(8, seed=1), normal(8, seed=2), normal(8, seed=3), abs(B)
    conv = g.conv()
    y = g.add(
        "BatchNormalization",
        x=conv,
        scale=scale,
        bias=bias,
        mean=mean,
        variance=variance,
        epsilon=0.1,
    )
    if shared:
        g.output("conv", conv)
    expected = (
        ((CONVOLVED.T.swapaxes(2, 3) - mean) / np.sqrt(variance + 0.1) * scale + bias)
        .swapaxes(2, 3)
        .T
    )
    g.check(y, expected, ["Conv2D", "BatchNormalization"] if shared else ["Conv2D"])


def test_residual_and_activation_are_fused():
    g = Network()
    y = g.add("Clip", src=g.add("Add", a=g.x, b=g.conv()), min=0, max=6)
    g.check(y, (X + CONVOLVED).clip(0, 6), ["Conv2D"])


def test_nothing_is_fused_past_an_activation():
    g = Network()
    y = g.add("Add", a=g.add("Clip", src=g.add("Clip", src=g.conv(), min=0), max=1), b=g.x)
    g.check(y, CONVOLVED.clip(0, 1) + X, ["Conv2D", "Clip", "Add"])


def test_a_broadcast_term_and_a_nan_bound_are_not_fused():
    g = Network()
    g.check(g.add("Add", a=g.conv(), b=X[:1]), CONVOLVED + X[:1], ["Conv2D", "Add"])
    g = Network()
    g.check(g.add("Clip", src=g.conv(), max=np.nan), CONVOLVED * np.nan, ["Conv2D", "Clip"])


def test_a_residual_that_is_also_the_input_survives():
    g = Network()
    first = g.add("Sigmoid", x=g.conv())
    y = g.add("Add", a=g.add("Conv2D", x=first, filter=W, pads=1), b=first)
    expected = 1 / (1 + np.exp(-CONVOLVED))
    expected = expected + convolve(expected, W, pads=(1, 1, 1, 1))
    g.check(g.add("Mul", a=y, b=2), expected * 2, ["Conv2D", "Conv2D", "Mul"])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.parametrize("layer", ["Conv2D", "MatMul", "Gemm"])
def test_x_times_its_sigmoid_joins_the_layer(layer, order):
    g = Network()
    weights, offsets = normal(288, 8), g.constant(B)
    flat = g.add("Reshape", x=g.x, shape=[-1, 288])
    y, sums = {
        "Conv2D": (g.conv(), CONVOLVED),
        "MatMul": (g.add("Add", a=offsets, b=g.add("MatMul", a=flat, b=weights)), None),
        "Gemm": (g.add("Gemm", a=flat, b=weights, c=offsets), None),
    }[layer]
    sums = X.reshape(2, -1) @ weights + B if sums is None else sums
    gated = g.add("Mul", **dict(zip(order, (y, g.add("Sigmoid", x=y)), strict=True)))
    g.check(gated, sums * sigmoid(sums), [layer])


@pytest.mark.parametrize(
    ("shared", "ops"), [("sums", ["Conv2D", "Silu"]), ("gate", ["Conv2D", "Sigmoid", "Mul"])]
)
def test_a_value_that_others_read_is_not_fused_away(shared, ops):
    g = Network()
    sums = g.conv()
    gate = g.add("Sigmoid", x=sums)
    g.output("other", {"sums": sums, "gate": gate}[shared])
    g.check(g.add("Mul", a=sums, b=gate), CONVOLVED * sigmoid(CONVOLVED), ops)


@pytest.mark.parametrize(
    ("slope", "ops"), [(1 / 6, ["Conv2D"]), (0.2, ["Conv2D", "HardSigmoid", "Mul"])]
)
def test_only_the_standard_slope_is_hard_swish(slope, ops):
    g = Network()
    sums = g.conv()
    y = g.add("Mul", a=sums, b=g.add("HardSigmoid", x=sums, alpha=slope))
    g.check(y, CONVOLVED * (slope * CONVOLVED + 0.5).clip(0, 1), ops)


def test_nothing_moves_past_an_activation():
    g = Network()
    weights, bias = normal(6, 6), normal(6)
    y = g.add("Add", a=g.add("Add", a=g.add("MatMul", a=g.x, b=weights), b=bias), b=g.x)
    y = g.add("Add", a=g.add("Tanh", x=g.add("LeakyRelu", x=y, alpha=-2)), b=bias)
    sums = X @ weights + bias + X
    g.check(y, np.tanh(np.where(sums < 0, -2 * sums, sums)) + bias, ["MatMul", "Tanh", "Add"])


def test_a_term_that_only_looks_like_a_bias_stays_apart():
    g = Network()
    vector, term = normal(6), normal(6, seed=1)
    y = g.add("Add", a=g.add("MatMul", a=g.x, b=vector), b=term)
    g.check(y, X @ vector + term, ["MatMul", "Add"])
