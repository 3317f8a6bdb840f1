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


@pytest.mark.parametrize(
    ("shape", "folds"), [((), True), ((8, 1, 1), True), ((1, 8, 1, 1), True), ((6,), False)]
)
def test_constant_factors_and_terms_are_folded_by_channel(shape, folds):
    g = Network()
    factor, term = np.asarray(normal(*shape, seed=1)), np.asarray(normal(*shape, seed=2))
    y = g.add("Clip", src=g.add("Add", a=term, b=g.add("Mul", a=g.conv(), b=factor)), min=0)
    ops = ["Conv2D"] if folds else ["Conv2D", "Mul", "Add", "Clip"]
    g.check(y, (CONVOLVED * factor + term).clip(min=0), ops)


@pytest.mark.parametrize("factor", [3e38, 2e-38])
def test_a_factor_that_the_filter_cannot_hold_stays_apart(factor):
    g = Network()
    y = g.add("Mul", a=g.conv(), b=factor)
    g.output("y", y)
    assert [node.op for node in tw.Session(g).profile({"x": X})] == ["Conv2D", "Mul"]


@pytest.mark.parametrize(
    ("settings", "reference", "folds"),
    [
        ({}, {}, True),
        ({"value": 2}, {"constant_values": 2}, False),
        ({"mode": "edge"},) * 2 + (False,),
    ],
)
def test_zeros_around_an_image_become_the_layers_padding(settings, reference, folds):
    g = Network()
    padded = g.add("Pad", x=g.x, pads=[0, 0, 1, 0, 0, 0, 2, 3], **settings)
    g.output("y", g.add("Conv2D", x=padded, filter=W, pads=(0, 1), strides=2))
    session = tw.Session(g)
    wide = np.pad(X, ((0, 0), (0, 0), (1, 2), (0, 3)), **reference)
    expected = convolve(wide, W, strides=(2, 2), pads=(0, 0, 1, 1))
    np.testing.assert_allclose(session.run({"x": X})["y"], expected, 1e-4, 1e-4)
    assert ("Pad" not in [node.op for node in session.profile({"x": X})]) == folds


@pytest.mark.cpu_only
def test_layers_write_into_their_concat():
    g = Network()
    first = g.conv()
    pooled = g.add("MaxPool", x=first, kernel_shape=1)
    inner = g.add("Concat", inputs=[first, pooled], axis=1)
    last = g.add("Conv2D", x=inner, filter=np.ones((3, 16, 1, 1), np.float32))
    y = g.add("ReduceMax", src=g.add("Concat", inputs=[first, pooled, last], axis=1), axes=[2])
    sums = 2 * CONVOLVED.sum(1, keepdims=True)
    expected = np.concatenate([CONVOLVED, CONVOLVED, sums, sums, sums], 1).max(2)
    g.check(y, expected, ["Conv2D", "MaxPool", "Conv2D", "ReduceMax"])


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_of_concats(seed):
    """Parts are shared, repeated, nested, sliced, in either layout, and outputs themselves."""
    random, g = np.random.default_rng(seed), Network()
    values = [(g.x, X.astype(np.float64))]
    for _ in range(14):
        value, array = values[-1 - random.integers(min(len(values), 4))]
        kind, axis = random.integers(6), int(random.integers(-1, 3))
        if kind == 0:
            filter = normal(int(random.integers(1, 20)), array.shape[1], 1, 1) / 3
            values.append((g.add("Conv2D", x=value, filter=filter), convolve(array, filter)))
        elif kind == 1:
            values.append((g.add("Neg", x=value), -array))
        elif kind == 2:
            cut = g.add("Slice", x=value, starts=[0], ends=[5], axes=[axis])
            values.append((cut, array.take(range(min(5, array.shape[axis])), axis)))
        else:
            others = np.delete(array.shape, axis)
            fitting = [v for v in values if (np.delete(v[1].shape, axis) == others).all()]
            parts = [fitting[i] for i in random.integers(len(fitting), size=kind - 2)]
            nodes, arrays = zip(*parts, (value, array), strict=True)
            if sum(each.size for each in arrays) < 20000:
                values.append(
                    (g.add("Concat", inputs=list(nodes), axis=axis), np.concatenate(arrays, axis))
                )
    wanted = {f"y{i}": values[i] for i in (-1, -2, random.integers(len(values)))}
    for name, (value, _) in wanted.items():
        g.output(name, value if random.integers(2) else g.add("Mul", a=value, b=1))
    for name, y in tw.Session(g).run({"x": X}).items():
        np.testing.assert_allclose(y, wanted[name][1], 1e-4, 1e-4)


def test_a_window_on_the_whole_image_is_a_linear_layer():
    g = Network()
    filter, bias = normal(21, 8, 6, 6), normal(21)
    g.output("y", g.add("Conv2D", x=g.conv(), filter=filter, bias=bias, activation="relu"))
    session = tw.Session(g)
    y = session.run({"x": X})["y"]
    np.testing.assert_allclose(y, convolve(CONVOLVED, filter, bias).clip(min=0), 1e-4, 1e-3)


@pytest.mark.parametrize("source", ["input", "conv"])
@pytest.mark.parametrize("form", ["node", "attribute"])
def test_batch_norm_takes_a_clip(source, form):
    g = Network()
    scale, bias, mean, variance = normal(8, seed=1), normal(8, seed=2), normal(8, seed=3), abs(B)
    x, values = (g.x, X) if source == "input" else (g.conv(), CONVOLVED)
    clip = {"activation": (-0.5, 2)} if form == "attribute" else {}
    y = g.add(
        "BatchNormalization", x=x, scale=scale, bias=bias, mean=mean, variance=variance, **clip
    )
    if form == "node":
        y = g.add("Clip", src=y, min=-0.5, max=2)
    normalised = (np.moveaxis(values, 1, 3) - mean) / np.sqrt(variance + 1e-5) * scale + bias
    ops = ["BatchNormalization" if source == "input" else "Conv2D"]
    g.check(y, np.moveaxis(normalised, 3, 1).clip(-0.5, 2), ops)


def test_batch_norm_refuses_a_curve():
    g = Network()
    with pytest.raises(ValueError, match=r"activation.*gelu.*relu"):
        g.add("BatchNormalization", x=g.x, scale=B, bias=B, mean=B, variance=B, activation="gelu")


@pytest.mark.parametrize("perm", [(0, 2, 3, 1), (0, -2, -1, 1), (2, 0, 3, 1)])
def test_a_layer_writes_through_the_transpose_before_an_output(perm):
    g = Network()
    conv = g.conv()
    g.output("negated", g.add("Neg", x=conv))
    copies = ["Identity"] if perm[0] else []
    g.check(
        g.add("Transpose", x=conv, perm=perm), CONVOLVED.transpose(perm), ["Conv2D", "Neg", *copies]
    )
