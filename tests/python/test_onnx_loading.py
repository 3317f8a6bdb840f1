"""Opsets, external weights and bad models."""

import numpy as np
import pytest
from helpers import normal, parse, python

import onnx
from bench import engines
from tilework import _native
from tilework.onnx import Backend, UnsupportedModelError, load

W = normal(6, 4, 3, 2)


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (9, "y = Conv <pads = [0, 1, 2, 3], strides = [2, 1], dilations = [1, 2]> (x, w)"),
        (11, 'y = Conv <auto_pad = "SAME_LOWER", strides = [2, 3]> (x, w)'),
        (11, 'y = Conv <auto_pad = "SAME_UPPER", strides = [1, 2]> (x, w)'),
        (11, 'y = Conv <auto_pad = "VALID"> (x, w)'),
        (9, "y = Clip <min = -0.5> (x)"),
        (9, "y = Slice <starts = [1, -3], ends = [3, 100], axes = [1, 3]> (x)"),
        (9, "y = Softmax <axis = 2> (x)"),
        (9, "y = Softmax (x)"),
        (13, "y = Softmax <axis = 2> (x)"),
        (9, "m = ReduceMean <axes = [1]> (x) y = Squeeze <axes = [1]> (m)"),
        (9, "y = Unsqueeze <axes = [0, 3]> (x)"),
        (17, "y = ReduceMax <axes = [-1, 1], keepdims = 0> (x)"),
        (18, "y = ReduceMax <keepdims = 0> (x, axes)"),
        (12, "y = ReduceSum (x)"),
        (9, "y = Upsample (x, scales)"),
        (10, "y = Resize (x, scales)"),
        (13, 'y = Resize (x, "", scales)'),
        (12, "y = MaxPool <kernel_shape = [3, 2], pads = [2, 0, 1, 1], ceil_mode = 1> (x)"),
        (11, "s = Shape (x) c = Cast <to = 7> (s) y = Reshape (x, c)"),
    ],
)
def test_matches_onnx_runtime(opset, body):
    model = parse(body, opset, w=W, axes=[-1, 1], scales=np.float32([1, 1, 2, 1.5]))
    x = normal(2, 4, 9, 8)
    (expected,) = engines.onnx_runtime_session(model.SerializeToString(), 1).run(None, {"x": x})
    np.testing.assert_allclose(load(model).run({"x": x})["y"], expected, 1e-5, 1e-5, strict=True)


def test_nodes_may_come_in_any_order():
    session = load(parse("y = Add (a, a) a = Relu (x)", inputs="float[2] x"))
    assert session.run({"x": [-1, 2]})["y"].tolist() == [0, 4]


def test_backend_runs_one_node():
    (y,) = Backend.run_node(onnx.helper.make_node("Relu", ["x"], ["y"]), [np.float32([-1, 2])])
    assert y.tolist() == [0, 2]


def test_one_message_lists_everything_unsupported():
    model = parse(
        """a = Odd (x) b = Odd (a) c = Resize <mode = "area"> (b, "", s) d = Relu <q = 1> (c)
           e = MaxPool <kernel_shape = [2]> (x) f = my.Relu (e) h = Cast <to = 14> (x)
           y = Conv (z, z)""",
        inputs="float[N] x, double[N, 1, 1, 1] z, string[N] t",
        outputs="float[] d, float[] f, float[] h, float[] y",
        s=np.float32([2]),
    )
    with pytest.raises(UnsupportedModelError) as caught:
        load(model)
    assert str(caught.value).splitlines()[1:] == [
        "  the type STRING: input 't'",
        "  the operator 'Odd': node 'Odd_0' and 1 more",
        "  Resize with mode='area': node 'Resize_2'",
        "  Relu with the attribute 'q': node 'Relu_3'",
        "  MaxPool that is not 1-D, 2-D or 3-D: node 'MaxPool_4'",
        "  the operator 'my.Relu': node 'Relu_5'",
        "  the type COMPLEX64: node 'Cast_6'",
        "  x has type f64; expected f16, bf16 or f32: node 'Conv_7'",
        "That is all that it lacks for this model, as far as types can be told without those.",
    ]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a = Add (x, b) b = Relu (a) y = Relu (b)", "cycle through the nodes 'Add_0' -> 'Relu_1'"),
        ("y = Add (x, q)", "node 'Add_0' reads 'q', which nothing makes"),
        ("y = Relu (x) y = Relu (x)", "node 'Relu_1' makes 'y' a second time"),
        ("z = Relu (x)", "nothing in the model makes the output 'y'"),
        ("y = Add (x)", 'node "Add_0" .* the input b is missing'),
        ("y = Add (x, w)", 'node "Add_0" .* b has shape'),
        ("y = Conv <pads = [1, 1]> (x, w)", r"node 'Conv_0': pads are \[1, 1\]"),
        ("y = Conv <kernel_shape = [3, 3]> (x, w)", "node 'Conv_0': kernel_shape is"),
    ],
)
def test_a_bad_graph_names_the_node(body, message):
    with pytest.raises(ValueError, match=message):
        load(parse(body, w=W))


def test_every_truncation_says_so():
    data = parse("y = Conv (x, w)", w=W[:1]).SerializeToString()
    for size in range(len(data)):
        with pytest.raises(ValueError, match="is truncated"):
            load(data[:size])


@pytest.fixture
def external(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    settings = {"save_as_external_data": True, "location": "w.bin", "size_threshold": 0}
    onnx.save(parse("y = Conv (x, w)", w=W), folder / "m.onnx", **settings)
    return folder / "m.onnx"


def test_external_weights(external):
    x = {"x": normal(1, 4, 9, 8)}
    expected = load(parse("y = Conv (x, w)", w=W)).run(x)["y"]
    np.testing.assert_array_equal(load(external).run(x)["y"], expected)
    with pytest.raises(ValueError, match="by its path"):
        load(external.read_bytes())
    weights = external.with_name("w.bin")
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(ValueError, match=r"'w\.bin', which is truncated"):
        load(external)
    weights.unlink()
    with pytest.raises(ValueError, match="is missing"):
        load(external)


@pytest.mark.parametrize("location", ["../outside.bin", "ABSOLUTE", "link.bin"])
def test_weights_outside_the_folder_are_refused(external, location):
    outside = external.with_name("w.bin").rename(external.parent.parent / "outside.bin")
    external.with_name("link.bin").symlink_to(outside)
    model = onnx.load(external, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.replace("ABSOLUTE", str(outside))
    external.write_bytes(model.SerializeToString())
    with pytest.raises(ValueError, match="outside the model's folder"):
        load(external)


def test_a_model_in_hugging_faces_cache(external, tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main/onnx"
    for folder in (blobs, snapshot, tmp_path / "other/blobs"):
        folder.mkdir(parents=True)
    for name, blob in (("m.onnx", "1f"), ("w.bin", "2e")):
        external.with_name(name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../../blobs/{blob}")
    assert load(snapshot / "m.onnx").run({"x": normal(1, 4, 9, 8)})["y"].shape == (1, 6, 7, 7)

    (snapshot / "w.bin").unlink()
    (snapshot / "w.bin").symlink_to((blobs / "2e").rename(tmp_path / "other/blobs/2e"))
    with pytest.raises(ValueError, match="outside the model's folder"):
        load(snapshot / "m.onnx")


def test_the_memory_limit_comes_before_any_allocation(external):
    model = onnx.load(external, load_external_data=False)
    model.graph.initializer[0].dims[0] = 2**40
    with pytest.raises(MemoryError, match=f"memory limit of {_native.machine_memory()}"):
        load(model)
    with pytest.raises(MemoryError, match=r"ConstantOfShape_0.*memory limit"):
        load(parse("y = ConstantOfShape (s)", s=[2**20, 2**20]))
    with pytest.raises(MemoryError, match="memory limit of 500"):
        load(external, memory_limit=500)


def test_without_the_onnx_package(external):
    code = f"""import sys; sys.modules['onnx'] = sys.modules['google'] = None
import tilework.onnx; print(tilework.onnx.load({str(external)!r}).outputs['y'])"""
    assert python(code) == "float32[?, 6, 7, 7]\n"


def test_a_path_that_is_no_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "none.onnx")
    with pytest.raises(IsADirectoryError):
        load(tmp_path)
