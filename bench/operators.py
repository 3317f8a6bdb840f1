"""The operators of ONNX models one at a time, each as a model of a single node."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import onnx
import tilework as tw
import tilework.onnx
from bench import engines
from bench.case import Calls, Case, Measure

# ONNX Runtime has its images as NCHW in both.
MEASURES = [
    Measure("Tilework over ONNX Runtime", ("ONNX Runtime",), ("Tilework",)),
    Measure("The same with channels-last images", ("ONNX Runtime",), ("channels-last",)),
]
_RANDOM = np.random.default_rng(0)


@dataclass(frozen=True)
class Row:
    """`node` is in ONNX's text form. It reads x, any of `others` and the constants, and gives y."""

    name: str
    node: str
    x: tuple[int, ...]
    constants: dict[str, Any] = field(default_factory=dict)  # a tuple is a shape of random values
    others: dict[str, tuple[int, ...]] = field(default_factory=dict)
    is_image: bool = False


def _image(name: str, node: str, x: tuple[int, ...], **constants: Any) -> Row:
    return Row(name, node, x, constants, is_image=True)


def _pool(op: str, taps: int, stride: int) -> str:
    pads = [(taps - 1) // 2] * 4
    return f"{op}<kernel_shape={[taps] * 2}, strides={[stride] * 2}, pads={pads}>(x)"


_MAP, _PHOTO, _TOKENS = (1, 64, 112, 112), (1, 3, 480, 640), (1, 197, 768)
_CURVES = ("Relu", "Sigmoid", "Tanh", "Gelu", "Erf", "HardSwish", "Mish", "Softplus", "Exp", "Sin")
_CHANNELS = {"s": (64,), "b": (64,)}
_TWICE = np.array([1, 1, 2, 2], np.float32)
ROWS = {
    "elementwise": [
        *(Row(op, f"{op}(x)", _MAP) for op in _CURVES),
        Row("Pow", "Pow(x, p)", _TOKENS, {"p": np.float32(3)}),
        Row("Add", "Add(x, z)", _MAP, others={"z": _MAP}),
        _image("Mul.channels", "Mul(x, s)", _MAP, s=(64, 1, 1)),
        _image("PRelu", "PRelu(x, s)", _MAP, s=(64, 1, 1)),
        Row("Cast", "Cast<to=10>(x)", _MAP),
    ],
    "pools": [
        _image("MaxPool.stem", _pool("MaxPool", 3, 2), _MAP),
        _image("MaxPool.2x2", _pool("MaxPool", 2, 2), _MAP),
        _image("MaxPool.frame", _pool("MaxPool", 3, 1), (1, 1, 1080, 1920)),
        _image("MaxPool.heatmap", _pool("MaxPool", 3, 1), (1, 80, 128, 128)),
        _image("MaxPool.5x5", _pool("MaxPool", 5, 1), (1, 256, 20, 20)),
        _image("AveragePool.heatmap", _pool("AveragePool", 3, 1), (1, 80, 128, 128)),
        _image("AveragePool.2x2", _pool("AveragePool", 2, 2), (1, 128, 56, 56)),
        _image("GlobalAveragePool", "GlobalAveragePool(x)", (1, 2048, 7, 7)),
    ],
    "norms": [
        Row("Softmax.anchors", "Softmax(x)", (8732, 81)),
        Row("Softmax.pairs", "Softmax(x)", (16800, 2)),
        Row("Softmax.scores", "Softmax(x)", (12, 197, 197)),
        Row("Softmax.vocabulary", "Softmax(x)", (8, 50257)),
        _image("Softmax.classes", "Softmax<axis=1>(x)", (1, 21, 256, 256)),
        Row("LogSoftmax", "LogSoftmax(x)", (128, 6625)),
        Row("LayerNorm", "LayerNormalization(x, s, b)", _TOKENS, {"s": (768,), "b": (768,)}),
        Row("LayerNorm.short", "LayerNormalization(x, s, b)", (3136, 64), _CHANNELS),
        Row("RMSNorm", "RMSNormalization(x, s)", _TOKENS, {"s": (768,)}),
        _image("InstanceNorm", "InstanceNormalization(x, s, b)", _MAP, **_CHANNELS),
        _image("GroupNorm", "GroupNormalization<num_groups=8>(x, s, b)", _MAP, **_CHANNELS),
        _image(
            "BatchNorm",
            "BatchNormalization(x, s, b, b, v)",
            _MAP,
            **_CHANNELS,
            v=np.linspace(1, 2, 64, dtype=np.float32),
        ),
        _image("LRN", "LRN<size=5>(x)", (1, 96, 55, 55)),
    ],
    "images": [
        _image("Resize.nearest", "Resize(x, , s)", (1, 128, 40, 40), s=_TWICE),
        _image("Resize.linear", 'Resize<mode="linear">(x, , s)', (1, 128, 40, 40), s=_TWICE),
        _image("Resize.photo", 'Resize<mode="linear">(x, , s)', _PHOTO, s=_TWICE**-0.5),
        _image("Resize.cubic", 'Resize<mode="cubic">(x, , s)', (1, 3, 256, 256), s=_TWICE),
        _image("GridSample", "GridSample(x, g)", (1, 32, 64, 64), g=(1, 64, 64, 2)),
        _image(
            "ConvTranspose",
            "ConvTranspose<strides=[2, 2]>(x, w)",
            (1, 128, 32, 32),
            w=(128, 64, 2, 2),
        ),
    ],
    "movement": [
        Row("Transpose.image", "Transpose<perm=[0, 2, 3, 1]>(x)", _MAP),
        Row("Transpose.heads", "Transpose<perm=[0, 2, 1, 3]>(x)", (1, 197, 12, 64)),
        Row("Concat", "Concat<axis=1>(x, z)", _MAP, others={"z": _MAP}),
        _image("Pad", 'Pad<mode="reflect">(x, p)', _MAP, p=np.array([0, 0, 1, 1] * 2)),
        _image("DepthToSpace", 'DepthToSpace<blocksize=2, mode="CRD">(x)', _MAP),
        Row("Tile", "Tile(x, r)", _TOKENS, {"r": np.array([4, 1, 1])}),
        Row(
            "GatherElements",
            "GatherElements<axis=2>(x, i)",
            _TOKENS,
            {"i": _RANDOM.integers(0, 768, _TOKENS)},
        ),
    ],
    "order": [
        Row("ArgMax.rows", "ArgMax<axis=1>(x)", (8732, 81)),
        _image("ArgMax.classes", "ArgMax<axis=1>(x)", (1, 21, 256, 256)),
        Row("TopK", "TopK(x, k)", (8, 50257), {"k": np.array([50])}),
        Row("CumSum", "CumSum(x, a)", _TOKENS, {"a": np.array(2)}),
        Row("ReduceL2", "ReduceL2(x, a)", _TOKENS, {"a": np.array([2])}),
        Row("ReduceMax.rows", "ReduceMax(x, a)", (8732, 81), {"a": np.array([1])}),
    ],
    "sequences": [
        Row(
            "LSTM",
            "LSTM<hidden_size=256>(x, w, r)",
            (64, 1, 256),
            {"w": (1, 1024, 256), "r": (1, 1024, 256)},
        ),
        Row(
            "GRU",
            "GRU<hidden_size=256>(x, w, r)",
            (64, 1, 256),
            {"w": (1, 768, 256), "r": (1, 768, 256)},
        ),
        Row(
            "Attention",
            "Attention(x, k, v)",
            (1, 12, 197, 64),
            others=dict.fromkeys("kv", (1, 12, 197, 64)),
        ),
    ],
}


def cases() -> Iterator[Case]:
    for kind, rows in ROWS.items():
        for row in rows:
            yield Case("node", row.name, kind, "f32", 1, 0, 0, functools.partial(_prepare, row))


def _normal(shape: tuple[int, ...]) -> NDArray[np.float32]:
    return _RANDOM.standard_normal(shape, np.float32)


def _model(body: str, inputs: engines.Inputs, constants: engines.Inputs) -> bytes:
    declared = ", ".join(f"float{list(x.shape)} {name}" for name, x in inputs.items())
    model = onnx.parser.parse_model(
        f'<ir_version: 11, opset_import: ["" : 23]> g ({declared}) => (out) {{ {body} }}'
    )
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in constants.items()
    )
    return bytes(onnx.shape_inference.infer_shapes(model).SerializeToString())


def _prepare(row: Row) -> Calls:
    inputs = {name: _normal(shape) for name, shape in {"x": row.x, **row.others}.items()}
    constants = {
        name: _normal(each) / 16 if isinstance(each, tuple) else np.asarray(each)
        for name, each in row.constants.items()
    }
    more = ", indices" if row.node.startswith("TopK") else ""
    model = _model(f"out{more} = {row.node}", inputs, constants)
    peer = engines.onnx_runtime_session(model, tw.get_num_threads())
    (expected,) = peer.run(None, inputs)
    variants = {"Tilework": (model, inputs, expected)}
    if row.is_image:  # a Transpose is a view
        last = {"image": np.ascontiguousarray(inputs["x"].transpose(0, 2, 3, 1))}
        body = (
            f"x = Transpose<perm=[0, 3, 1, 2]>(image) y = {row.node} "
            "out = Transpose<perm=[0, 2, 3, 1]>(y)"
        )
        wrapped = _model(body, last, constants)
        variants["channels-last"] = wrapped, last, expected.transpose(0, 2, 3, 1)
    calls: Calls = {"ONNX Runtime": functools.partial(peer.run, None, inputs)}
    for name, (ours, fed, wanted) in variants.items():
        session = tilework.onnx.load(ours)
        np.testing.assert_allclose(session.run(fed)["out"], wanted, 1e-3, 1e-4, err_msg=row.name)
        calls[name] = functools.partial(session.run, fed)
    return calls
