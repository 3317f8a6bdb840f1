"""Building graphs and running sessions."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import channels_last, normal, on_each_device

import tilework as tw

pytestmark = on_each_device


def single(op, inputs, known=True, **arguments):
    """A session of one node, whose inputs have their shapes declared or not even their ranks."""
    graph = tw.Graph()
    values = {n: graph.input(n, a.dtype, a.shape if known else None) for n, a in inputs.items()}
    results = graph.add(op, **values, **arguments)
    for index, value in enumerate(results if isinstance(results, tuple) else [results]):
        graph.output(f"y{index}", value)
    return tw.Session(graph)


X = normal(2, 3, 6, 4)
BOXES = np.sort(abs(normal(2, 5, 4)) * 50)
INDICES = np.array([[3, -4], [0, 2]])
CASES = [
    ("Conv2D", tw.conv2d, {"x": X, "filter": normal(5, 3, 3, 2)}, {"pads": (1, 0), "strides": 2}),
    ("Clip", tw.clip, {"src": X}, {"min": -0.5, "max": 1}),
    ("Where", tw.where, {"condition": X[0, 0] > 0, "x": X, "y": X[:, :1] * 2}, {}),
    ("OnesLike", tw.ones_like, {"x": X}, {}),
    ("Gather", tw.gather, {"data": X, "indices": INDICES}, {"axis": -1}),
    ("ReduceMax", tw.reduce_max, {"src": X}, {"axes": (0, -1)}),
    ("ReduceMin", tw.reduce_min, {"src": X}, {}),
    ("ReduceMean", tw.reduce_mean, {"src": X}, {"axes": 1, "keepdims": True}),
    ("ReduceSum", tw.reduce_sum, {"src": X}, {"axes": ()}),
    (
        "BoundingBoxEncode",
        tw.bounding_box_encode,
        {"anchor_box": BOXES[0], "ground_truth_box": BOXES[1]},
        {"stds": (1, 2, 0.5, 4)},
    ),
    ("DataFormatDimMap", tw.data_format_dim_map, {"x": INDICES}, {"dst_format": "CHWN"}),
    ("Coordinates1DTo2D", tw.coordinates_1d_to_2d, {"x": abs(INDICES)}, {"shape": [1, 1, 2, 2]}),
]


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(
    ("op", "function", "inputs", "arguments"), CASES, ids=[c[0] for c in CASES]
)
def test_a_node_is_the_direct_call(op, function, inputs, arguments, known):
    expected = function(*inputs.values(), **arguments)
    expected = expected if isinstance(expected, tuple) else [expected]
    session = single(op, inputs, known, **arguments)
    for (name, actual), wanted in zip(session.run(inputs).items(), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, 1e-6, 1e-6, strict=True)
        assert session.outputs[name] == tw.TensorType(wanted.dtype, wanted.shape if known else None)


def test_outputs_have_names():
    boxes = {"anchor_box": BOXES[0], "ground_truth_box": BOXES[1]}
    for name in ("delats", "deltas"):
        y = single("BoundingBoxEncode", boxes, output=name).run(boxes)["y0"]
        np.testing.assert_array_equal(y, tw.bounding_box_encode(*BOXES))
    x = {"x": np.array([7])}
    assert single("Coordinates1DTo2D", x, shape=[1, 1, 1, 5], output="output_col").run(x)["y0"] == [
        2
    ]
    with pytest.raises(ValueError, match='no output "z"; expected row, col or n'):
        single("Coordinates1DTo2D", x, shape=[1, 1, 1, 5], output="z")


def test_inference_keeps_what_it_knows():
    graph = tw.Graph()
    x = graph.input("x", "float16", [None, 3, 32, None])
    y = graph.add("Conv2D", x=x, filter=normal(8, 3, 3, 3, dtype=np.float16), strides=2)
    assert str(y) == "float16[?, 8, 15, ?]"
    assert graph.add("Add", a=y, b=graph.input("b", np.float16, [7])).shape == (None, 8, 15, 7)
    assert graph.add("Concat", inputs=[y, y], axis=1).shape == (None, 16, 15, None)
    assert graph.add("Reshape", x=y, shape=[0, 0, -1]).shape == (None, 8, None)
    assert graph.add("Squeeze", x=y).shape is None
    assert str(graph.add("Shape", x=y)) == "int64[4]"


def test_many_shapes_and_strides_go_through_one_session():
    session = single("Conv2D", {"x": X}, known=False, filter=(w := normal(4, 3, 3, 3)), pads=1)
    for size in [*range(1, 40), 1, 20]:
        x = normal(size % 3, 3, size, 5)
        for view in (x, channels_last(x), x[:, ::-1]):
            y = session.run({"x": view})["y0"]
            assert y.flags.c_contiguous
            np.testing.assert_allclose(y, tw.conv2d(view, w, pads=1), atol=1e-5)


def test_an_input_may_decide_a_shape():
    session = single("Reshape", {"x": X, "shape": np.array([2, -1])})
    for shape in ([2, -1], [-1, 2], [2, -1]):
        assert session.run({"x": X, "shape": shape})["y0"].shape == X.reshape(shape).shape


def test_tensors_give_tensors():
    y = single("Clip", {"src": X}, min=0).run({"src": torch.from_numpy(X)})["y0"]
    assert torch.equal(y, torch.from_numpy(X).relu())


def test_outputs_never_share_memory():
    graph = tw.Graph()
    x = graph.input("x", "float32", X.shape)
    y = graph.add("Clip", src=x, min=0)
    values = {
        "x": x,
        "y": y,
        "again": y,
        "view": graph.add("Transpose", x=y),
        "c": graph.constant(X),
    }
    for name, value in values.items():
        graph.output(name, value)
    session = tw.Session(graph)
    for _ in range(2):
        outputs = session.run({"x": X})
        relu = X.clip(min=0)
        for actual, expected in zip(outputs.values(), [X, relu, relu, relu.T, X], strict=True):
            np.testing.assert_array_equal(actual, expected)
            actual[...] = 7


@pytest.mark.parametrize(
    ("op", "arguments", "error", "message"),
    [
        ("Clip", {}, ValueError, "the input src is missing"),
        ("Clip", {"x": "X"}, ValueError, 'no input or attribute "x"; expected src, min or max'),
        ("Clip", {"src": ["X", "X"]}, ValueError, "src has 2 values"),
        ("Clip", {"src": "X", "min": [1, 2]}, ValueError, "min has shape"),
        ("Clip", {"src": INDICES, "min": 0.5}, TypeError, "expected integers"),
        ("Add", {"a": "X", "b": INDICES}, TypeError, "b has type i64; expected f32"),
        ("Add", {"a": "X", "b": normal(5)}, ValueError, r"b has shape \[5\]"),
        ("Conv2D", {"x": "X", "filter": normal(2, 4, 1, 1)}, ValueError, "filter has shape"),
        ("Conv2D", {"x": "X", "filter": X, "strides": 0}, ValueError, r"strides are \[0\]"),
        ("Gather", {"data": "X", "indices": 0, "axis": "1"}, TypeError, "axis is a string"),
        ("Concat", {"inputs": ["X"]}, ValueError, "the attribute axis is missing"),
        ("Reshape", {"x": "X", "shape": [5, -1]}, ValueError, r"shape is \[5, -1\]"),
        ("Transpose", {"x": "X", "perm": [0, 0, 1, 2]}, ValueError, "repeat axis 0"),
        ("MaxPool", {"x": "X", "kernel_shape": 7}, ValueError, "expected it to fit"),
        ("DataFormatDimMap", {"x": INDICES, "src_format": "NN"}, ValueError, "src_format is"),
    ],
)
def test_a_bad_node_is_named_and_leaves_the_graph_whole(op, arguments, error, message):
    graph = tw.Graph()
    x = graph.input("x", "float32", X.shape)

    def resolve(given):
        if isinstance(given, list):
            return [resolve(item) for item in given]
        return x if isinstance(given, str) and given == "X" else given

    with pytest.raises(error, match=rf'node "mine" \({op}\): .*{message}'):
        graph.add(op, name="mine", **{key: resolve(given) for key, given in arguments.items()})
    graph.output("y", graph.add("Identity", x=x))
    np.testing.assert_array_equal(tw.Session(graph).run({"x": X})["y"], X)


def test_bad_graphs():
    graph = tw.Graph()
    x = graph.input("x", "int32", [None])
    for call, error, message in [
        (lambda: graph.add("Conv3D"), ValueError, 'no operator "Conv3D"; expected Abs, Acos, '),
        (lambda: graph.input("x", "int32"), ValueError, 'already an input named "x"'),
        (lambda: graph.input("z", "complex64"), TypeError, "dtype is 'complex64'"),
        (lambda: graph.input("z", "int8", [1] * 17), ValueError, "at most 16"),
        (lambda: graph.input("a\0b", "int8"), ValueError, "null character"),
        (lambda: tw.Graph().output("y", x), ValueError, "another graph"),
        (lambda: tw.Session(graph), ValueError, "no outputs"),
        (lambda: tw.Session(graph, device="npu"), ValueError, "no back end"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_a_session_outlives_failed_runs():
    graph = tw.Graph()
    data, indices = graph.input("data", "float32", [None, 2]), graph.input("i", "int64")
    picked = graph.add("Gather", name="pick", data=data, indices=indices)
    graph.output("y", graph.add("Add", name="sum", a=picked, b=data))
    session = tw.Session(graph, memory_limit=100_000)
    good = {"data": normal(3, 2), "i": [2, 1, 0]}
    for change, error, message in [
        ({"i": [3, 0, 0]}, IndexError, r'node "pick" \(Gather\): .*3'),
        ({"i": [0, 0]}, ValueError, r'node "sum" \(Add\): b has shape'),
        ({"data": normal(3, 3)}, ValueError, r'"data" has shape \[3, 3\]; expected f32\[\?, 2\]'),
        ({"data": np.zeros((3, 2))}, TypeError, '"data" has type f64; expected f32'),
        ({"j": [0]}, ValueError, 'no input "j"; expected "data" or "i"'),
        ({"i": np.broadcast_to(0, (2**40, 3))}, MemoryError, "memory limit of 100000"),
    ]:
        with pytest.raises(error, match=message):
            session.run(good | change)
        np.testing.assert_array_equal(session.run(good)["y"], good["data"] + good["data"][::-1])
    with pytest.raises(ValueError, match='input "i" is missing'):
        session.run({"data": good["data"]})


def test_threads_share_a_session():
    graph = tw.Graph()
    y = graph.input("x", "float32", [None, 16, None, None])
    for seed in range(3):
        y = graph.add(
            "Add", a=y, b=graph.add("Conv2D", x=y, filter=normal(16, 16, 3, 3, seed=seed), pads=1)
        )
    graph.output("y", y)
    inputs = [{"x": normal(1, 16, 4 + i % 20, 9, seed=i)} for i in range(200)]
    alone, shared = tw.Session(graph), tw.Session(graph)
    with ThreadPoolExecutor(8) as pool:
        for given, actual in zip(inputs, pool.map(shared.run, inputs), strict=True):
            np.testing.assert_array_equal(actual["y"], alone.run(given)["y"])


def test_graphviz_keeps_names_as_text():
    graph = tw.Graph()
    x = graph.input('"]; evil [label="', "float32", [None])
    graph.output("é", graph.add("Sigmoid", name="a\\N&lt;\nb\\", x=x))
    assert tw.Session(graph).to_graphviz().splitlines()[2:-1] == [
        r'  input0 [label="\"]; evil [label=\"", shape=ellipse];',
        r'  node0 [label="Sigmoid\na\\N&amp;lt;\\012b\\"];',
        r'  input0 -> node0 [label="x: f32[?]"];',
        r'  output0 [label="é", shape=ellipse];',
        r'  node0 -> output0 [label="f32[?]"];',
    ]
