"""Where ONNX Runtime and ONNX's reference agree, where they do not, and what only one can run."""

import numpy as np
import onnxruntime
import pytest
from helpers import normal, on_each_device, parse
from onnx.reference import ReferenceEvaluator

import onnx
from onnx import helper, numpy_helper
from tilework.onnx import InferenceSession, UnsupportedModelError, load


def runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options).run(None, feeds)


def reference(model, feeds):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feeds)


def assert_follows(peers, model, **feeds):
    ours = InferenceSession(model).run(None, feeds)
    for peer in peers:
        for actual, expected in zip(ours, peer(model, feeds), strict=True):
            np.testing.assert_allclose(actual, expected, 1e-5, 1e-6, strict=True)
    return ours


BOTH = (runtime, reference)


def with_empty_list(model, name):
    empty = helper.make_attribute(name, [], attr_type=onnx.AttributeProto.INTS)
    model.graph.node[0].attribute.append(empty)
    return model


@pytest.mark.parametrize("mask", [normal(5, 1), np.ones((2, 1, 5, 1), bool), normal(5, 3)])
def test_a_short_mask_hides_the_other_keys(mask):
    weights = {"k": normal(2, 3, 7, 4), "v": normal(2, 3, 7, 4, seed=1), "m": mask}
    for opset, peers in ((25, BOTH), (24, [reference])):
        model = parse("y = Attention (x, k, v, m)", opset, "float[] x", **weights)
        assert_follows(peers, model, x=normal(2, 3, 5, 4))


def test_a_mask_of_width_1_broadcasts_in_opset_23():
    x, k, mask = normal(1, 2, 5, 4), normal(1, 2, 7, 4), normal(5, 1)
    narrow, wide = (
        parse("y = Attention (x, k, k, m)", 23, "float[] x", k=k, m=m)
        for m in (mask, mask.repeat(7, 1))
    )
    np.testing.assert_allclose(
        load(narrow).run({"x": x})["y"], runtime(wide, {"x": x})[0], 1e-5, 1e-6
    )


@pytest.mark.parametrize("opset", [1, 11])
def test_squeeze_with_an_empty_attribute_drops_every_axis_of_size_1(opset):
    model = with_empty_list(parse("y = Squeeze (x)", opset, "float[] x"), "axes")
    assert assert_follows(BOTH, model, x=normal(1, 3, 1, 2))[0].shape == (3, 2)


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("y = Conv (x, w)", "pads"),
        ("y = Conv (x, w)", "strides"),
        ("y = Conv (x, w)", "dilations"),
        ("y = ConvTranspose (x, w)", "output_padding"),
        ("y = MaxPool <kernel_shape = [2, 3]> (x)", "pads"),
        ("y, z = Split <axis = 1> (x)", "split"),
    ],
)
def test_other_empty_lists_are_defaults(body, name):
    model = with_empty_list(parse(body, 11, "float[] x", w=normal(4, 4, 3, 2)), name)
    assert_follows([runtime], model, x=normal(2, 4, 9, 8))


@pytest.mark.parametrize("op", ["Conv (x, w)", "ConvTranspose (x, w)", "AveragePool (x)"])
def test_an_empty_auto_pad_is_not_set(op):
    window = ' <auto_pad = "", kernel_shape = [3, 2], pads = [2, 0, 1, 1]> '
    model = parse("y = " + op.replace(" ", window, 1), 17, "float[] x", w=normal(4, 4, 3, 2))
    assert_follows([runtime], model, x=normal(2, 4, 9, 8))


@on_each_device
@pytest.mark.parametrize(
    ("opset", "body"),
    [(6, "Clip (x)"), (10, "Clip (x)"), (10, "Clip <min = -1.5> (x)"), (11, "Clip (x)")],
)
def test_an_early_clip_keeps_the_infinities_of_f16(opset, body):
    model = parse(f"y = {body}", opset, "float16[] x", "float16[] y")
    assert assert_follows(BOTH, model, x=np.float16([-np.inf, -2, 7, np.inf]))[0][3] == np.inf


@on_each_device
@pytest.mark.parametrize("shape", [(2, 3, 1, 50), (1, 20, 2, 1), (1, 2, 2, 7)])
@pytest.mark.parametrize("op", ["MaxPool <", "AveragePool <", "AveragePool <count_include_pad=1,"])
@pytest.mark.parametrize(
    "window",
    [
        "kernel_shape = [2, 2], strides = [2, 2]",
        "kernel_shape = [3, 2], strides = [3, 2]",
        "kernel_shape = [4, 3], strides = [3, 4], pads = [1, 0, 0, 1]",
        "kernel_shape = [2, 2], strides = [4, 3], dilations = [2, 1]",
    ],
)
def test_a_pool_whose_window_exceeds_the_image(shape, op, window):
    model = parse(f"y = {op} {window}> (x)", 19, "float[] x")
    assert assert_follows([runtime], model, x=normal(*shape) - 1)[0].size > 0


def test_a_window_that_exceeds_the_image_by_a_stride_or_more():
    model = parse("y = MaxPool <kernel_shape = [3, 2]> (x)", 17, "float[] x")
    assert assert_follows([runtime], model, x=normal(1, 2, 2, 5))[0].shape == (1, 2, 0, 4)
    with pytest.raises(ValueError, match=r"height 3 .* to fit x's padded size of 1"):
        load(model).run({"x": normal(1, 2, 1, 5)})


def test_oversized_windows_in_3d_and_with_indices():
    body = "y, i = MaxPool <kernel_shape = [3, 2, 2], strides = [2, 2, 2]> (x)"
    model = parse(body, 17, "float[] x", "float[] y, int64[] i")
    assert_follows([runtime], model, x=normal(2, 3, 2, 1, 5))


@pytest.mark.parametrize("opset", [1, 11, 16])
def test_layer_normalization_before_onnx_defined_it(opset):
    body = "y, m, d = LayerNormalization <axis = 2, epsilon = 0.01> (x, s, b)"
    outputs = "float[] y, float[] m, float[] d"
    model = parse(body, opset, outputs=outputs, s=normal(9, 8), b=normal(9, 8, seed=1))
    assert_follows(BOTH, model, x=normal(2, 4, 9, 8) + 2)


def test_what_no_output_needs_is_not_read():
    body = """a = Cast <to = 8> (x) b = StringNormalizer (a) c = Identity (words) y = If (t) <
        then_branch = p () => (float[] r) { unused = StringNormalizer (a) r = Neg (x) },
        else_branch = q () => (float[] r) { r = Abs (x) }>"""
    model = parse(body, inputs="float[] x", words=np.array(["a", "b"], object), t=True)
    assert_follows([runtime], model, x=normal(3))
    model.graph.initializer.add(name="huge", data_type=onnx.TensorProto.FLOAT, dims=[2**40])
    assert load(model, memory_limit=10_000).run({"x": [2]})["y"] == -2
    model.graph.output.add(name="a")
    with pytest.raises(UnsupportedModelError, match=r"these:\n  the type STRING: [^\n]*\nThat is"):
        load(model)


def sparse(indices, values=(3, -4), shape=(2, 3)):
    values = numpy_helper.from_array(np.float32(values), "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(indices), shape)


@pytest.mark.parametrize("as_node", [False, True])
@pytest.mark.parametrize(
    "tensor",
    [
        sparse(np.int64([1, 5])),
        sparse(np.int32([0, 4])),
        sparse(np.int64([[0, 2], [1, 1]])),
        sparse(np.int64([]), ()),
    ],
    ids=["flat", "narrow", "by axis", "zeros"],
)
def test_sparse_tensors(tensor, as_node):
    model = parse("w = Constant () " * as_node + "y = Add (x, w)", inputs="float[] x")
    if as_node:
        model.graph.node[0].attribute.append(helper.make_attribute("sparse_value", tensor))
    else:
        model.graph.sparse_initializer.append(tensor)
    assert_follows([runtime], model, x=normal(2, 3))


@pytest.mark.parametrize(
    ("tensor", "error", "message"),
    [
        (
            sparse(np.int64([1, 6])),
            ValueError,
            r"'w' has the index 6; expected one within \[2, 3\]",
        ),
        (sparse(np.int64([[0, 1], [0, 3]])), ValueError, "has the index 3"),
        (sparse(np.int64([-1, 2])), ValueError, "has the index -1"),
        (sparse(np.int64([1, 2, 3])), ValueError, r"indices of i64\[3\]; expected integers for 2"),
        (sparse(np.float32([1, 2])), ValueError, "indices of f32"),
        (sparse(np.int64([1, 2]), shape=(2**25, 2**25)), MemoryError, "memory limit"),
    ],
)
def test_bad_sparse_tensors(tensor, error, message):
    model = parse("y = Identity (w)", inputs="")
    model.graph.sparse_initializer.append(tensor)
    with pytest.raises(error, match=message):
        load(model)


def test_external_data_whose_length_is_given_as_0(tmp_path):
    path, model = tmp_path / "m.onnx", parse("y = Conv (x, w)", w=normal(6, 4, 3, 2))
    onnx.save(model, path, save_as_external_data=True, location="w.bin", size_threshold=0)
    model = onnx.load(path, load_external_data=False)
    next(e for e in model.graph.initializer[0].external_data if e.key == "length").value = "0"
    path.write_bytes(model.SerializeToString())
    assert_follows([runtime], path, x=normal(1, 4, 9, 8))


# The manual's table of disputes.


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_a_recurrence_of_length_0_keeps_its_initial_state(op, gates):
    start, x = normal(1, 2, 3), normal(4, 2, 3)
    body = f'y, h = {op} <hidden_size = 3> (x, w, w, "", n, s)'
    weights = {"w": normal(1, 3 * gates, 3), "n": np.int32([0, 3]), "s": start}
    model = parse(body, 14, "float[] x", "float[] y, float[] h", **weights)
    (y, h), expected = InferenceSession(model).run(None, {"x": x}), runtime(model, {"x": x})
    np.testing.assert_allclose(y, expected[0], 1e-5, 1e-6)
    np.testing.assert_allclose(h[0], [start[0, 0], expected[1][0, 1]], 1e-5, 1e-6)


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER"])
def test_same_padding_is_never_negative(mode):
    x, window = normal(1, 1, 8, 7), f'auto_pad = "{mode}", strides = [4, 4]'
    model = parse(f"y = Conv <{window}> (x, w)", 17, "float[] x", w=np.float32([[[[1]]]]))
    pool = parse(f"y = MaxPool <{window}, kernel_shape = [1, 1]> (x)", 17, "float[] x")
    for y in (*assert_follows([reference], model, x=x), load(pool).run({"x": x})["y"]):
        np.testing.assert_array_equal(y, x[..., ::4, ::4])


def test_linear_resize_rounds_integers_to_nearest():
    body, scales = 'y = Resize <mode = "linear"> (x, "", s)', np.float32([1, 1, 1, 2])
    model = parse(body, 19, "uint8[] x", "uint8[] y", s=scales)
    (y,) = assert_follows([reference], model, x=np.uint8([[[[0, 3, 10, 255]]]]))
    assert y.ravel().tolist() == [0, 1, 2, 5, 8, 71, 194, 255]


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_a_resize_that_keeps_the_size_still_applies_its_scale(mode):
    body, scales = f'y = Resize <mode = "{mode}"> (x, "", s)', np.float32([1, 1, 1, 1.2])
    x = normal(1, 1, 2, 4)
    (y,) = assert_follows([reference], parse(body, 19, "float[] x", s=scales), x=x)
    assert y.shape == x.shape
    assert (y != x).any()
