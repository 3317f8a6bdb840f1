"""ONNX's operators in terms of the graph's."""

import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
import onnx

from tilework._graph import Graph, Value
from tilework.onnx import _files
from tilework.onnx._files import Unsupported

_FLOATS = tuple(map(np.dtype, (np.float32, np.float16, ml_dtypes.bfloat16)))


@dataclass
class Node:
    proto: onnx.NodeProto
    name: str
    opset: int
    graph: Graph
    path: Path | None  # of the model
    tensors: dict[str, onnx.TensorProto]  # the initializers, and the Constant nodes so far
    inputs: list[Value | None] = field(default_factory=list)

    @functools.cached_property
    def attributes(self) -> dict[str, Any]:
        values = {a.name: onnx.helper.get_attribute_value(a) for a in self.proto.attribute}
        return {
            name: value.decode(errors="replace") if isinstance(value, bytes) else value
            for name, value in values.items()
        }

    def __getitem__(self, index: int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def required(self, index: int) -> Value:
        if (value := self[index]) is None:
            raise ValueError(f"node {self.name!r}: input {index} is missing")
        return value

    def get(self, attribute: str, default: object = None) -> Any:
        return self.attributes.get(attribute, default)

    def moved(self, attribute: str, index: int) -> Any:
        """An attribute that later opsets made an input."""
        return self.get(attribute, self[index])

    def wants(self, output: int) -> bool:
        return any(self.proto.output[output:])

    def add(self, op: str, **arguments: Any) -> Any:
        return self.graph.add(op, name=self.name, **arguments)

    def cast(self, x: Value, dtype: np.dtype[Any]) -> Value:
        y: Value = x if x.dtype == dtype else self.add("Cast", x=x, to=dtype.name)
        return y

    def widened(self, values: Sequence[Value]) -> Sequence[Value]:
        """In f32, for an operator of several steps, which must round to 16 bits only once."""
        dtype = values[0].dtype
        # Mixed types are left for the steps to refuse.
        if dtype not in _FLOATS or any(value.dtype != dtype for value in values):
            return values
        return [self.cast(value, _FLOATS[0]) for value in values]


Convert: TypeAlias = Callable[[Node], Value | Sequence[Value]]
ANY = None


@dataclass(frozen=True)
class Converter:
    function: Convert
    attributes: dict[str, Collection[object] | None]  # the values that each may have
    outputs: int | None  # the most, if there is a limit

    def problems(self, node: Node) -> Iterator[str]:
        op = node.proto.op_type
        for name, value in node.attributes.items():
            if name not in self.attributes:
                yield f"{op} with the attribute {name!r}"
            elif (allowed := self.attributes[name]) is not None and value not in allowed:
                yield f"{op} with {name}={value!r}"
        if "kernel_shape" in self.attributes and np.size(node.get("kernel_shape", [1, 1])) != 2:
            yield f"{op} that is not 2-D"
        if self.outputs is not None and node.wants(self.outputs):
            yield f"{op} with {len(node.proto.output)} outputs"

    def convert(self, node: Node) -> Sequence[Value]:
        result = self.function(node)
        return [result] if isinstance(result, Value) else result


CONVERTERS: dict[str, Converter] = {}


def _converts(
    *ops: str, outputs: int | None = 1, **attributes: Collection[object] | None
) -> Callable[[Convert], Convert]:
    def register(function: Convert) -> Convert:
        CONVERTERS.update(dict.fromkeys(ops, Converter(function, attributes, outputs)))
        return function

    return register


def _direct(op: str, *ports: str, **attributes: str) -> None:
    """An operator of the same name and defaults; `attributes` gives our names for ONNX's."""

    def convert(node: Node) -> Any:
        given = {ours: node.get(theirs) for theirs, ours in attributes.items()}
        return node.add(op, **{port: node[i] for i, port in enumerate(ports)}, **given)

    CONVERTERS[op] = Converter(convert, dict.fromkeys(attributes), 1)


for _op in ("Add", "Sub", "Mul", "Div", "MatMul"):
    _direct(_op, "a", "b")
for _op in ("Sigmoid", "Tanh", "HardSwish", "GlobalAveragePool", "Identity", "NonZero"):
    _direct(_op, "x")
_direct("HardSigmoid", "x", alpha="alpha", beta="beta")
_direct("LeakyRelu", "x", alpha="alpha")
_direct("Where", "condition", "x", "y")
_direct("Gather", "data", "indices", axis="axis")
_direct("Reshape", "x", "shape", allowzero="allow_zero")
_direct("Flatten", "x", axis="axis")
_direct("Transpose", "x", perm="perm")
_direct("Shape", "x", start="start", end="end")

_AUTO_PAD = {"NOTSET": None, "VALID": None, "SAME_UPPER": "same_upper", "SAME_LOWER": "same_lower"}
_WINDOW: dict[str, Any] = {
    "auto_pad": tuple(_AUTO_PAD),
    **dict.fromkeys(("dilations", "kernel_shape", "pads", "strides"), ANY),
}


def _window(node: Node) -> dict[str, Any]:
    x = node.required(0)
    if x.shape is not None and len(x.shape) != 4:
        raise Unsupported(f"{node.proto.op_type} that is not 2-D")
    for name, count in (("strides", 2), ("dilations", 2), ("pads", 4)):
        if np.shape(node.get(name, [1] * count)) != (count,):
            raise ValueError(f"node {node.name!r}: {name} are {node.get(name)}; expected {count}")
    auto_pad = node.get("auto_pad", "NOTSET")
    top, left, bottom, right = node.get("pads", [0] * 4)
    return {
        "x": x,
        "strides": node.get("strides"),
        "dilations": node.get("dilations"),
        "pads": [top, bottom, left, right] if auto_pad == "NOTSET" else None,
        "auto_pad": _AUTO_PAD[auto_pad],
    }


def _pool(node: Node) -> dict[str, Any]:
    return {**_window(node), **{name: node.get(name) for name in ("kernel_shape", "ceil_mode")}}


@_converts("Conv", group=ANY, **_WINDOW)
def _conv(node: Node) -> Any:
    window, shape, taps = _window(node), node.required(1).shape, node.get("kernel_shape")
    if taps and shape and None not in shape[2:] and list(shape[2:]) != taps:
        raise ValueError(
            f"node {node.name!r}: kernel_shape is {taps}, but the filter has shape {list(shape)}"
        )
    return node.add("Conv2D", filter=node[1], bias=node[2], groups=node.get("group"), **window)


@_converts("MaxPool", outputs=2, ceil_mode=ANY, storage_order=ANY, **_WINDOW)
def _max_pool(node: Node) -> Any:
    if node.wants(1):
        return node.add("MaxPoolWithIndices", column_major=node.get("storage_order"), **_pool(node))
    return node.add("MaxPool", **_pool(node))


@_converts("AveragePool", ceil_mode=ANY, count_include_pad=ANY, **_WINDOW)
def _average_pool(node: Node) -> Any:
    return node.add("AveragePool", count_include_pad=node.get("count_include_pad"), **_pool(node))


@_converts("Relu")
def _relu(node: Node) -> Any:
    return node.add("Clip", src=node[0], min=0)


@_converts("Gelu", approximate=["none", "tanh"])
def _gelu(node: Node) -> Any:
    return node.add("GeluTanh" if node.get("approximate") == "tanh" else "Gelu", x=node[0])


@_converts("Swish", alpha=ANY)
def _swish(node: Node) -> Any:
    if (alpha := node.get("alpha", 1)) == 1:
        return node.add("Silu", x=node[0])
    (x,) = node.widened([node.required(0)])
    gate = node.add("Sigmoid", x=node.add("Mul", a=x, b=alpha))
    return node.cast(node.add("Mul", a=x, b=gate), node.required(0).dtype)


@_converts("Clip", min=ANY, max=ANY)
def _clip(node: Node) -> Any:
    x, low, high = node.required(0), node.moved("min", 1), node.moved("max", 2)
    if x.dtype.kind not in "iub":
        # A missing bound is the largest number: that of f32 at most, while bounds were attributes.
        largest = float(ml_dtypes.finfo(x.dtype).max)  # type: ignore[no-untyped-call]
        if node.opset < 11:
            largest = min(largest, float(np.finfo(np.float32).max))
        low, high = -largest if low is None else low, largest if high is None else high
    return node.add("Clip", src=x, min=low, max=high)


@_converts("Sum")
def _sum(node: Node) -> Value:
    terms = [node.required(i) for i in range(max(len(node.inputs), 1))]
    wide = node.widened(terms) if len(terms) > 2 else terms
    return node.cast(functools.reduce(lambda a, b: node.add("Add", a=a, b=b), wide), terms[0].dtype)


@_converts(
    *("ReduceMax", "ReduceMin", "ReduceMean", "ReduceSum"),
    axes=ANY,
    keepdims=ANY,
    noop_with_empty_axes=ANY,
)
def _reduce(node: Node) -> Any:
    axes = node.moved("axes", 1)
    return node.add(
        node.proto.op_type,
        src=node[0],
        axes=[] if axes is None else axes,
        keepdims=node.get("keepdims", 1),
        empty_means_all=not node.get("noop_with_empty_axes", 0),
    )


@_converts(
    "BatchNormalization", epsilon=ANY, momentum=ANY, is_test=[1], spatial=[1], training_mode=[0]
)
def _batch_norm(node: Node) -> Any:
    ports = {port: node[i] for i, port in enumerate(("x", "scale", "bias", "mean", "variance"))}
    return node.add("BatchNormalization", epsilon=node.get("epsilon"), **ports)


@_converts("Gemm", alpha=ANY, beta=ANY, transA=ANY, transB=ANY, broadcast=ANY)
def _gemm(node: Node) -> Any:
    alpha, beta = node.get("alpha", 1), node.get("beta", 1)
    attributes = {f"transpose_{m.lower()}": bool(node.get(f"trans{m}")) for m in "AB"}
    operands = [node.required(i) for i in range(2 if node[2] is None or beta == 0 else 3)]
    if beta == 1 or len(operands) == 2:
        return node.add(
            "Gemm", **dict(zip("abc", operands, strict=False)), alpha=alpha, **attributes
        )
    # In 16 bits, beta times c could overflow or vanish where the result does not.
    a, b, c = node.widened(operands)
    y = node.add("Gemm", a=a, b=b, c=node.add("Mul", a=c, b=beta), alpha=alpha, **attributes)
    return node.cast(y, operands[0].dtype)


@_converts("Softmax", axis=ANY)
def _softmax(node: Node) -> Any:
    old = node.opset < 13
    return node.add(
        "Softmax", x=node[0], axis=node.get("axis", 1 if old else -1), with_later_axes=old
    )


@_converts("Concat", axis=ANY)
def _concat(node: Node) -> Any:
    inputs = [node.required(i) for i in range(max(len(node.inputs), 1))]
    return node.add("Concat", inputs=inputs, axis=node.get("axis", 1 if node.opset < 4 else None))


@_converts("Split", outputs=None, axis=ANY, split=ANY, num_outputs=ANY)
def _split(node: Node) -> Any:
    count = len(node.proto.output)
    if node.get("num_outputs", count) != count:
        raise ValueError(
            f"node {node.name!r}: num_outputs is {node.get('num_outputs')}; expected {count}"
        )
    return node.add(
        "Split", x=node[0], sizes=node.moved("split", 1), axis=node.get("axis"), num_outputs=count
    )


@_converts("Squeeze", "Unsqueeze", axes=ANY)
def _squeeze(node: Node) -> Any:
    return node.add(node.proto.op_type, x=node[0], axes=node.moved("axes", 1))


@_converts("Slice", starts=ANY, ends=ANY, axes=ANY)
def _slice(node: Node) -> Any:
    lists = {name: node.moved(name, i) for i, name in enumerate(("starts", "ends", "axes"), 1)}
    return node.add("Slice", x=node[0], steps=node[4], **lists)


@_converts(
    "Resize",
    "Upsample",
    mode=["nearest"],
    coordinate_transformation_mode=[
        *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel"),
        *("align_corners", "asymmetric", "tf_half_pixel_for_nn"),
    ],
    axes=ANY,
    keep_aspect_ratio_policy=ANY,
    nearest_mode=ANY,
    scales=ANY,
    # These matter to other modes only.
    antialias=ANY,
    cubic_coeff_a=ANY,
    exclude_outside=ANY,
    extrapolation_value=ANY,
)
def _resize(node: Node) -> Any:
    if node.opset < 11 or node.proto.op_type == "Upsample":
        scales = node.moved("scales", 1)
        return node.add(
            "Resize",
            x=node[0],
            scales=scales,
            coordinates="asymmetric",
            rounding="ceil_if_shrinking",
        )
    return node.add(
        "Resize",
        x=node[0],
        scales=node[2],
        sizes=node[3],
        axes=node.get("axes"),
        coordinates=node.get("coordinate_transformation_mode"),
        rounding=node.get("nearest_mode"),
        aspect_ratio=node.get("keep_aspect_ratio_policy"),
    )


@_converts("Constant", value=ANY, value_float=ANY, value_floats=ANY, value_int=ANY, value_ints=ANY)
def _constant(node: Node) -> Value:
    if len(node.attributes) != 1:
        raise ValueError(f"node {node.name!r} has {len(node.attributes)} values; expected one")
    ((name, value),) = node.attributes.items()
    if name != "value":
        return node.graph.constant(np.array(value, np.int64 if "int" in name else np.float32))
    node.tensors.update(dict.fromkeys(node.proto.output, _tensor(node)))
    return node.graph.constant(_files.read_tensor(value, node.path))


def _tensor(node: Node) -> onnx.TensorProto:
    if not isinstance(value := node.get("value"), onnx.TensorProto):
        raise ValueError(f"node {node.name!r}: value is not a tensor")
    return value


@_converts("ConstantOfShape", value=ANY)
def _constant_of_shape(node: Node) -> Any:
    value = 0.0 if node.get("value") is None else _files.read_tensor(_tensor(node), node.path)
    return node.add("ConstantOfShape", shape=node[0], value=value)


@_converts("Dropout", outputs=2, ratio=ANY, seed=ANY, is_test=[1])
def _dropout(node: Node) -> list[Value]:
    x = node.required(0)
    if node[2] is not None:
        training = node.tensors.get(node.proto.input[2])
        if training is None or _files.read_tensor(training, node.path).any():
            raise Unsupported("Dropout that may be training")
    if not node.wants(1):
        return [x]
    kept = np.ones((), bool if node.opset >= 10 else x.dtype)
    return [x, node.add("ConstantOfShape", shape=node.add("Shape", x=x), value=kept)]


@_converts("Cast", to=ANY, saturate=ANY, round_mode=ANY)
def _cast(node: Node) -> Value:
    return node.cast(node.required(0), _files.dtype_of(node.get("to")))
