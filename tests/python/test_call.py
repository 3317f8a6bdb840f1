"""tw.operators and tw.call."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import FLOATS, ROOT, from_gpu, needs_gpu, normal, to_gpu

import tilework as tw

X = normal(3, 5)


def test_prototypes():
    operators = tw.operators()
    split = operators["Split"]
    assert split.inputs[1] == tw.Port("sizes", (np.dtype("int32"), np.dtype("int64")), True, False)
    assert split.outputs[0].variadic
    assert split.attributes == {"axis": 0, "num_outputs": 0}
    assert operators["MaxPool"].attributes["kernel_shape"] is None
    assert operators["Conv2D"].attributes["activation"] == (-np.inf, np.inf)
    assert (operators["Split"].on_cuda, operators["NonZero"].on_cuda) == (True, False)


def test_the_manual_lists_every_node():
    page = (ROOT / "docs/graphs.md").read_text()
    assert [name for name in tw.operators() if name not in page] == []


def test_arrays_lists_numbers_and_several_outputs():
    np.testing.assert_array_equal(tw.call("Mul", a=X, b=-2), X * -2)
    np.testing.assert_array_equal(
        tw.call("Concat", inputs=[X, -X[:1], X], axis=0), np.r_[X, -X[:1], X]
    )
    for sizes in ([1, 4], np.array([2, 2, 1]), np.array([5, 0])):
        parts = tw.call("Split", x=X, sizes=sizes, axis=1)
        assert [part.tolist() for part in parts] == [
            p.tolist() for p in np.split(X, np.cumsum(sizes)[:-1], 1)
        ]
    found = tw.call("NonZero", x=torch.from_numpy(X) > 0)
    assert torch.equal(found, torch.from_numpy(X > 0).nonzero().T)


def test_calls_that_differ_in_one_attribute_or_type_share_no_plan():
    def leak(case):
        slope, dtype = case
        y = tw.call("LeakyRelu", x=np.array([-4, 4], dtype), alpha=slope)
        return y.dtype, y.tolist()

    cases = [(slope, dtype) for slope in range(50) for dtype in (np.float32, np.float16)] * 2
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(leak, cases)) == [(dtype, [-4 * slope, 4]) for slope, dtype in cases]


@pytest.mark.parametrize(
    ("op", "arguments", "error", "cause"),
    [
        ("Nothing", {}, ValueError, 'there is no operator "Nothing"'),
        ("Tanh", {"x": X, "y": X}, ValueError, 'there is no input or attribute "y"'),
        ("Tanh", {}, ValueError, "the input x is missing"),
        ("Tanh", {"x": [X, X]}, ValueError, "x has 2 values"),
        ("Tanh", {"x": X > 0}, TypeError, "x has type bool"),
        ("Gather", {"data": X, "indices": [3]}, IndexError, "indices[0] is 3"),
        ("Split", {"x": X}, ValueError, "expected num_outputs, or sizes"),
        ("Split", {"x": X, "sizes": [4, -1]}, ValueError, "sizes are [4, -1]"),
        (
            "Split",
            {"x": X, "num_outputs": 4, "axis": 1},
            ValueError,
            "num_outputs is 4 for an axis of 5",
        ),
    ],
)
def test_a_failure_has_its_cause(op, arguments, error, cause):
    with pytest.raises(error) as raised:
        tw.call(op, **arguments)
    assert raised.value.cause.startswith(cause)


@needs_gpu
def test_on_cuda_what_has_no_kernel_is_refused_by_name():
    np.testing.assert_allclose(from_gpu(tw.call("Tanh", x=to_gpu(X))), np.tanh(X), 1e-6)
    with pytest.raises(ValueError, match="NonZero: the operator has no CUDA kernel"):
        tw.call("NonZero", x=to_gpu(X))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_of_long_rows_keeps_ties_in_order_and_nan_largest(dtype, largest):
    x = np.round(normal(4, 3001) * 4).astype(dtype)
    x[1, [700, 2999]], x[2], x[3, 5:] = np.nan, np.sort(x[2]), np.nan
    keys = np.nan_to_num(x.astype(np.float32), nan=1e9)
    expected = np.argsort(-keys if largest else keys, kind="stable")[:, :9]
    assert tw.call("TopK", x=x, k=[9], largest=largest)[1].tolist() == expected.tolist()


@pytest.mark.parametrize("shape", [(2, 301, 67), (3, 130, 500), (2, 3, 5000)])
@pytest.mark.parametrize("axes", [(1,), (2,), (0, 1)])
def test_an_operand_that_is_broadcast_over_many_tiles(shape, axes):
    a, b = normal(*shape), normal(*[1 if i in axes else size for i, size in enumerate(shape)])
    np.testing.assert_array_equal(tw.call("Sub", a=a, b=b), a - b)
