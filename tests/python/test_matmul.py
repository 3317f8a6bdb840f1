"""tw.matmul and tw.Linear, and the activations that they share with Conv2D."""

import copy
import functools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import FLOATS, ROOT, normal, on_each_device

import tilework as tw

pytestmark = on_each_device

X, WEIGHT, BIAS = normal(2, 5, 19), normal(23, 19), normal(23)
ACTIVATIONS = {
    "relu": F.relu,
    (-1, None): lambda y: y.clamp(min=-1),
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": functools.partial(F.gelu, approximate="tanh"),
    "hardswish": F.hardswish,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "leaky_relu": F.leaky_relu,
    ("leaky_relu", 0.3): lambda y: F.leaky_relu(y, 0.3),
}


def assert_multiplies(y, a, b, bias=0):
    a, b, bias = (np.asarray(each, np.float64) for each in (a, b, bias))
    report = tw.precision.compare(
        y, np.asarray(a @ b + bias), np.asarray(abs(a) @ abs(b) + abs(bias))
    )
    assert report.passed, report


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((7, 33), (33, 18)),
        ((33,), (33,)),
        ((33,), (2, 33, 18)),
        ((4, 21, 33), (33,)),
        ((3, 1, 7, 9), (2, 9, 5)),
        ((0, 4), (4, 3)),
        ((3, 0), (0, 2)),
    ],
)
def test_shapes_are_numpys(left, right, dtype):
    a, b = normal(*left, dtype=dtype), normal(*right, dtype=dtype, seed=1)
    y = tw.matmul(a, b)
    assert (y.dtype, y.shape) == (dtype, np.matmul(normal(*left), normal(*right)).shape)
    assert_multiplies(y, a, b)
    assert_multiplies(tw.matmul(np.flip(a), np.asfortranarray(b)), np.flip(a), b)


@pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)
def test_every_call_has_every_activation(activation):
    residual = normal(2, 5, 23)
    sums = X.astype(np.float64) @ WEIGHT.T + BIAS + residual
    expected = ACTIVATIONS[activation](torch.from_numpy(sums)).numpy()
    options = {"activation": activation, "residual": residual}
    image, beside = (each.transpose(2, 0, 1)[None] for each in (X, residual))
    conv = tw.Conv2d(WEIGHT[..., None, None], BIAS, activation=activation)
    for y in (
        tw.matmul(X, WEIGHT.T, BIAS, **options),
        tw.call("MatMul", a=X, b=WEIGHT.T, bias=BIAS, **options),
        copy.deepcopy(tw.Linear(WEIGHT, BIAS, activation=activation))(X, residual=residual),
        copy.deepcopy(conv)(image, residual=beside)[0].transpose(1, 2, 0),
    ):
        np.testing.assert_allclose(y, expected, 1e-5, 1e-5)


@pytest.mark.cpu_only
@pytest.mark.parametrize("activation", ACTIVATIONS, ids=str)
def test_activations_carry_gradients(activation):
    x = torch.from_numpy(X).requires_grad_()
    weight, bias = torch.from_numpy(WEIGHT), torch.from_numpy(BIAS)
    expected = ACTIVATIONS[activation](F.linear(x, weight, bias))
    (gradient,) = torch.autograd.grad(expected.sum(), x)
    conv = tw.Conv2d(WEIGHT[..., None, None], BIAS, activation=activation)
    for y in (
        tw.Linear(WEIGHT, BIAS, activation=activation)(x),
        conv(x.permute(2, 0, 1)[None])[0].permute(1, 2, 0),
    ):
        torch.testing.assert_close(y, expected, rtol=1e-4, atol=1e-4)
        torch.testing.assert_close(
            torch.autograd.grad(y.sum(), x)[0], gradient, rtol=1e-4, atol=1e-4
        )


def test_out_may_be_the_residual():
    a, b, y = normal(9, 9), normal(9, 9, seed=1), normal(9, 9, seed=2)
    expected = a @ b + y
    assert tw.matmul(a, b, residual=y, out=y) is y
    np.testing.assert_allclose(y, expected, 1e-5, 1e-5)


@pytest.mark.cpu_only  # the framework makes the copy, and the tests' GPU arrays have none
def test_out_may_be_an_operand():
    a, b = normal(9, 9), normal(9, 9, seed=1)
    before = a.copy()
    assert_multiplies(tw.matmul(a, b, out=a), before, b)


def test_a_long_sum_passes_the_strict_rule():
    a = np.full(300_001, 0.1, np.float32)
    for b in (a, np.stack([a, a], 1), np.stack([a, a]).T):
        assert tw.precision.compare(tw.matmul(a, b), a.astype(np.float64) @ b).passed


def test_linear_keeps_its_own_weight_and_serves_threads():
    weight = WEIGHT.copy()
    linear = tw.Linear(weight, BIAS)
    weight[:] = 0
    inputs = [normal(rows, 19) for rows in (1, 2, 40, 7)] + [normal(19)]
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, pool.map(linear, inputs), strict=True):
            assert_multiplies(y, x, WEIGHT.T, BIAS)
    assert not linear.weight.flags.writeable
    np.testing.assert_array_equal(linear.bias, BIAS)


def test_a_pickle_of_format_1_opens():
    linear = pickle.loads((ROOT / "tests/python/data/linear_format_1.pickle").read_bytes())
    assert (
        repr(linear) == "Linear(weight=bfloat16[2, 3], bias=True, activation=('leaky_relu', 0.5))"
    )
    assert linear([[1, 2, 3]]).tolist() == [[6.5, -2.5]]
    with pytest.raises(ValueError, match="format 3, from a later Tilework"):
        linear.__setstate__({**linear.__getstate__(), "format": 3})


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: tw.matmul(X, WEIGHT),
            ValueError,
            r"a has shape \[2, 5, 19\] and b has \[23, 19\]",
        ),
        (lambda: tw.matmul(X, WEIGHT.T.astype(np.float16)), TypeError, "b has type f16"),
        (lambda: tw.matmul(X, WEIGHT.T, activation="swish"), ValueError, "expected None, 'relu', "),
        (lambda: tw.matmul(X, WEIGHT.T, activation=("gelu", 1)), TypeError, "activation is 'gelu'"),
        (lambda: tw.Linear(X), ValueError, r"Linear: weight has shape \[2, 5, 19\]"),
        (lambda: tw.Linear(WEIGHT, BIAS[1:]), ValueError, r"bias has shape \[22\]"),
        (lambda: tw.Linear(WEIGHT, activation=("leaky_relu", np.nan)), ValueError, "slope is NaN"),
        (lambda: tw.Linear(WEIGHT)(X[..., 1:]), ValueError, "expected a last axis of 19"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.cpu_only
@pytest.mark.parametrize("name", ["silu", "gelu", "gelu_tanh"])
def test_no_activation_has_a_subnormal_tail(name):
    x = np.linspace(-120, -1, 20001, dtype=np.float32)[:, None]
    y = tw.matmul(x, np.ones((1, 1), np.float32), activation=name)
    assert ((y == 0) | (y < -(2.0**-110))).all()
    np.testing.assert_allclose(y, ACTIVATIONS[name](torch.from_numpy(x).double()), atol=1e-7)


def test_a_subnormal_bf16_product_is_kept_wherever_its_tiny_operand_lies():
    depth = 170  # whole runs of vectors, a single vector and a tail
    b = torch.full((depth, 64), -(2.0**-50), dtype=torch.bfloat16)
    for k in range(depth):
        a = torch.zeros(20, depth, dtype=torch.bfloat16)
        a[3, k] = 2.0**-80
        assert tw.matmul(a, b)[3, 5].item() == -(2.0**-130), k
