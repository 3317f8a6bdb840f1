"""Operators beside ONNX Runtime's, on tensors that are large enough for vectors and threads."""

import functools

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from helpers import FLOATS, normal, parse

from onnx import helper
from tilework.onnx import load

LINE, IMAGE, VOLUME, TOKENS = (2, 20, 301), (2, 20, 27, 35), (2, 12, 7, 11, 13), (2, 77, 150)


def whole(low, high, *shape):
    return np.random.default_rng(0).integers(low, high, shape)


def case(body, opset=22, **inputs):
    """A tuple is the shape of signed noise, in the type that is tested. A list is a constant."""
    return pytest.param(body, opset, inputs, id=body[:90])


def recurrent(op, gates, attributes, outputs):
    return case(
        f"{outputs} = {op} <hidden_size = 37, {attributes}> (x, w, r, b, n, h)",
        **{"x": (9, 3, 21), "w": (2, gates * 37, 21), "r": (2, gates * 37, 37)},
        **{"b": (2, gates * 74), "n": np.int32([9, 4, 7]), "h": (2, 3, 37)},
    )


def resize(attributes, *sizes):
    return case(f'y = Resize <{attributes}> (x, "", "", s)', x=IMAGE, s=[2, 20, *sizes])


BOXES = np.float32([[1, 2, 30, 20], [-4, -3, 9, 8], [20.5, 11.25, 41, 33], [7, 7, 7.5, 7.5]])
HEADS = {"q": (2, 6, 70, 24), "k": (2, 2, 210, 24), "v": (2, 2, 210, 100)}
CASES = [
    case("y = Conv <pads = [2, 5], strides = [2]> (x, w, b)", x=LINE, w=(33, 20, 7), b=(33,)),
    case("y = Conv <group = 4, dilations = [3]> (x, w)", x=LINE, w=(24, 5, 4)),
    case("y = Conv <pads = [1, 1, 1, 1, 1, 1]> (x, w, b)", x=VOLUME, w=(19, 12, 3, 3, 3), b=(19,)),
    case(
        "y = Conv <pads = [2, 0, 1, 3, 1, 0], strides = [2, 1, 2], dilations = [2, 1, 1],"
        " group = 3> (x, w)",
        x=VOLUME,
        w=(6, 4, 3, 2, 3),
    ),
    case("y = ConvTranspose <strides = [8], pads = [4, 4]> (x, w)", x=LINE, w=(20, 9, 16)),
    case("y = ConvTranspose <strides = [2, 2]> (x, w, b)", x=IMAGE, w=(20, 18, 2, 2), b=(18,)),
    case(
        "y = ConvTranspose <strides = [2, 3], pads = [1, 0, 2, 1], output_padding = [1, 2],"
        " dilations = [2, 1], group = 2> (x, w, b)",
        x=IMAGE,
        w=(20, 7, 3, 2),
        b=(14,),
    ),
    case("y = ConvTranspose <strides = [2, 1, 2]> (x, w)", x=VOLUME, w=(12, 5, 3, 2, 4)),
    case("y, i = MaxPool <kernel_shape = [5], strides = [2], pads = [1, 2]> (x)", x=LINE),
    case("y, i = MaxPool <kernel_shape = [3, 2, 3], strides = [2, 1, 2]> (x)", x=VOLUME),
    case("y = AveragePool <kernel_shape = [3, 2, 3], pads = [1, 0, 1, 2, 1, 0]> (x)", x=VOLUME),
    case("y = GlobalMaxPool (x)", x=VOLUME),
    case('y = Einsum <equation = "bchw,bkc->bkhw"> (x, k)', x=IMAGE, k=(2, 33, 20)),
    case('y = Einsum <equation = "...ij,jk,kk->k...i"> (x, a, b)', x=TOKENS, a=(150, 9), b=(9, 9)),
    case("y = Attention <softcap = 2.0> (q, k, v, m)", 23, **HEADS, m=(70, 210)),
    case("y = Attention (q, k, v, m)", 23, **HEADS, m=whole(0, 2, 2, 1, 70, 210) > 0),
    case(
        "y, a, b = Attention <is_causal = 1, q_num_heads = 4, kv_num_heads = 2>"
        ' (q, k, v, "", c, d)',
        23,
        **{"q": (2, 3, 80), "k": (2, 3, 40), "v": (2, 3, 40)},
        **{"c": (2, 2, 700, 20), "d": (2, 2, 700, 20)},
    ),
    case(
        "y = RotaryEmbedding <interleaved = 1, rotary_embedding_dim = 20> (x, c, s, p)",
        23,
        **{"x": (2, 6, 70, 24), "c": (90, 10), "s": (90, 10), "p": whole(0, 90, 2, 70)},
    ),
    recurrent("LSTM", 4, 'direction = "bidirectional"', "y, y_h, y_c"),
    recurrent("GRU", 3, 'direction = "bidirectional"', "y, a"),
    recurrent("GRU", 3, 'direction = "bidirectional", linear_before_reset = 1', "y, a"),
    recurrent("RNN", 1, 'direction = "bidirectional", clip = 0.75', "y, a"),
    case("y = LayerNormalization (x, s, b)", x=TOKENS, s=(150,), b=(150,)),
    case("y = LayerNormalization <axis = 1> (x, s)", x=IMAGE, s=IMAGE[1:]),
    case("y = RMSNormalization (x, s)", 23, x=TOKENS, s=(150,)),
    case("y = InstanceNormalization (x, s, b)", x=LINE, s=(20,), b=(20,)),
    case("y = GroupNormalization <num_groups = 4> (x, s, b)", x=IMAGE, s=(20,), b=(20,)),
    case("y = LpNormalization <axis = 1> (x) z = LpNormalization <p = 1> (x)", x=IMAGE),
    case("y = LRN <size = 5, alpha = 0.5> (x)", x=IMAGE),
    case("y = Softmax <axis = 1> (x) z = LogSoftmax <axis = 2> (x)", x=IMAGE),
    case("y = Softmax <axis = 1> (x)", 11, x=IMAGE),
    case("y = PRelu (x, s) z = Max (x, s, w) m = Mean (x, s, w)", x=IMAGE, s=(20, 1, 1), w=(35,)),
    case("y = Less (x, s) z = Mod <fmod = 1> (x, s)", x=IMAGE, s=(27, 1)),
    case("y = ArgMax <axis = 1> (x) z = ArgMin <axis = 3, select_last_index = 1> (x)", x=IMAGE),
    case("y, i = TopK <axis = 1, largest = 0> (x, k) z, j = TopK (x, k)", x=LINE, k=[11]),
    case("y = ReduceL1 (x, a) z = ReduceL2 (x, a) w = ReduceLogSumExp (x, a)", x=IMAGE, a=[1, 3]),
    case("y = ReduceProd (x, a) z = ReduceSumSquare (x, a)", x=VOLUME, a=[0, 2]),
    case("y = CumSum <reverse = 1, exclusive = 1> (x, a)", x=IMAGE, a=[1]),
    *(
        case(f'y = Pad <mode = "{mode}"> (x, p)', x=IMAGE, p=[0, 1, 4, 9, 1, 0, 3, 2])
        for mode in ("constant", "edge", "reflect", "wrap")
    ),
    case("y = Tile (x, r) z = Trilu (x, k)", x=IMAGE, r=[1, 2, 1, 3], k=[-3]),
    case('y = DepthToSpace <blocksize = 2, mode = "CRD"> (x)', x=IMAGE),
    case("y = SpaceToDepth <blocksize = 3> (x)", x=(2, 20, 27, 36)),
    case("y = Compress <axis = 2> (x, c)", x=IMAGE, c=whole(0, 2, 27) > 0),
    case("y = GatherElements <axis = 2> (x, i)", x=IMAGE, i=whole(-27, 27, 2, 19, 40, 35)),
    case("y = GatherND <batch_dims = 1> (x, i)", x=IMAGE, i=whole(-20, 20, 2, 50, 2)),
    case(
        'y = ScatterElements <axis = 1, reduction = "max"> (x, i, u)',
        **{"x": IMAGE, "i": whole(-20, 20, 2, 30, 26, 35), "u": (2, 30, 26, 35)},
    ),
    case(
        'y = ScatterND <reduction = "add"> (x, i, u)', x=IMAGE, i=whole(-2, 2, 9, 2), u=(9, 27, 35)
    ),
    resize('mode = "linear"', 54, 70),
    resize('mode = "linear", coordinate_transformation_mode = "align_corners"', 13, 101),
    resize('mode = "cubic", exclude_outside = 1', 40, 16),
    resize('mode = "linear", antialias = 1', 8, 11),
    resize('mode = "cubic", antialias = 1, cubic_coeff_a = -0.5', 9, 50),
    *(
        case(f'y = GridSample <mode = "{mode}", padding_mode = "{padding}"> (x, g)', x=x, g=grid)
        for mode, padding, x, grid in [
            ("linear", "zeros", IMAGE, (2, 19, 23, 2)),
            ("nearest", "border", (2, 3, 27, 35), (2, 19, 23, 2)),
            ("cubic", "reflection", IMAGE, (2, 19, 23, 2)),
            ("linear", "reflection", VOLUME, (2, 5, 6, 7, 3)),
        ]
    ),
    case(
        "y = RoiAlign <output_height = 7, output_width = 5, spatial_scale = 0.8> (x, b, i)",
        **{"x": IMAGE, "b": BOXES, "i": np.int64([1, 0, 0, 1])},
        opset=16,
    ),
    case(
        "y = NonMaxSuppression <center_point_box = 1> (b, s, n, t)",
        **{"b": abs(normal(2, 500, 4)), "s": (2, 3, 500), "n": [40], "t": np.float32([0.3])},
    ),
]


def make_model(body, opset, fed, constants):
    statements = parse(body, opset, "").graph.node
    outputs = ", ".join(name for node in statements for name in node.output)
    model = parse(body, opset, "", outputs, **constants)
    for name, array in fed.items():
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, element, None))
    return model.SerializeToString()


@functools.cache
def plain_options():
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return options


def with_axis_1_innermost(x):
    return np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1) if x.ndim > 2 else x


@pytest.mark.parametrize("dtype", FLOATS, ids=lambda dtype: dtype.__name__)
@pytest.mark.parametrize(("body", "opset", "inputs"), CASES)
def test_matches_onnx_runtime(body, opset, inputs, dtype):
    """In f32 on the same values; we round its result once, whatever the layout and the threads."""
    arrays = {
        name: (normal(*given, seed=seed) / 2).astype(dtype) if isinstance(given, tuple) else given
        for seed, (name, given) in enumerate(inputs.items())
    }
    lists = {name: arrays.pop(name) for name, given in inputs.items() if isinstance(given, list)}
    wide = {name: x.astype(np.float32) if x.dtype == dtype else x for name, x in arrays.items()}
    peer = onnxruntime.InferenceSession(make_model(body, opset, wide, lists), plain_options())
    expected = peer.run(None, wide)

    first, *others = arrays
    turned = {first: with_axis_1_innermost(arrays[first])}
    for fed, constants in [(arrays, {}), (turned, {name: arrays[name] for name in others})]:
        model = make_model(body, opset, fed, lists | constants)
        actual, alone = (load(model, threads=threads).run(fed).values() for threads in (3, 1))
        for y, same, golden in zip(actual, alone, expected, strict=True):
            assert y.tobytes() == same.tobytes()
            if golden.dtype != np.float32:
                np.testing.assert_array_equal(y, golden, strict=True)
                continue
            assert y.dtype == dtype
            limits = ml_dtypes.finfo(dtype)
            rounding = float(limits.eps) / 2
            noise = 2e-5 * abs(golden).max() + float(limits.smallest_subnormal) / 2
            np.testing.assert_allclose(y.astype(np.float32), golden, rounding, noise, strict=True)


@pytest.mark.parametrize(("groups", "rows"), [(2, 7), (3, 1), (5, 4)])
def test_a_shuffle_of_channels_between_convolutions(groups, rows):
    x, w, v = normal(2, 4, rows, 5), normal(30, 4, 1, 1), normal(6, 30, 1, 1)
    body = """a = Conv (x, w)  b = Reshape (a, apart)  c = Transpose <perm = [0, 2, 1, 3, 4]> (b)
              z = Reshape (c, joined)  y = Conv (z, v)"""
    shapes = {"apart": [2, groups, -1, rows, 5], "joined": [2, 30, rows, 5]}
    shuffled = np.einsum("nchw,oc->nohw", x, w[..., 0, 0]).reshape(shapes["apart"]).swapaxes(1, 2)
    z = shuffled.reshape(shapes["joined"])
    expected = {"y": np.einsum("nchw,oc->nohw", z, v[..., 0, 0]), "z": z}
    for outputs in ("float[] y", "float[] y, float[] z"):
        model = parse(body, 17, "float[N, 4, H, W] x", outputs, w=w, v=v, **shapes)
        for name, y in load(model).run({"x": x}).items():
            np.testing.assert_allclose(y, expected[name], atol=1e-4)
