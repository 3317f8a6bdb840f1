"""The matrix product alone: linear layers of transformers and classifiers."""

import csv
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

import onnx
import tilework as tw
from bench import engines
from bench.case import TYPES, Calls, Case, Measure

# With both operands given at run time, b lies as [in, out] or as the transpose of [out, in].
MEASURES = [
    Measure("tw.Linear over the faster peer", ("torch linear", "ORT constant"), ("Linear",)),
    Measure("tw.matmul over the faster peer", ("torch plain", "ORT plain"), ("matmul plain",)),
    Measure(
        "The same with b transposed", ("torch linear", "ORT transposed"), ("matmul transposed",)
    ),
    Measure("tw.Linear, floor over time", ("floor",), ("Linear",)),
]


def cases() -> Iterator[Case]:
    with (Path(__file__).parent / "workloads/matmul.csv").open() as file:
        lines = list(csv.DictReader(file))
    for dtype in ("f32", "bf16"):
        for line in lines:
            m, k, n = (int(line[name]) for name in ("rows", "inputs", "outputs"))
            size = (m * k + k * n + m * n) * TYPES[dtype].itemsize
            prepare = functools.partial(_prepare, m, k, n, TYPES[dtype])
            yield Case("matmul", line["name"], line["kind"], dtype, 1, 2 * m * k * n, size, prepare)


def _onnx_runtime(
    fed: dict[str, Any], constant: dict[str, Any], transposed: bool
) -> Callable[[], Any]:
    make = onnx.helper
    graph = make.make_graph(
        [make.make_node("Gemm", ["a", "b", "c"], ["y"], transB=transposed)],
        "product",
        [
            make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, t.shape)
            for name, t in fed.items()
        ],
        [make.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(t, name) for name, t in constant.items()],
    )
    model = make.make_model_gen_version(graph, opset_imports=[make.make_opsetid("", 17)])
    session = engines.onnx_runtime_session(model.SerializeToString(), tw.get_num_threads())
    return lambda: session.run(None, fed)[0]


def _prepare(m: int, k: int, n: int, dtype: torch.dtype) -> Calls:
    random = torch.Generator().manual_seed(0)
    x, weight, bias = (
        torch.randn(size, generator=random).to(dtype) for size in ((m, k), (n, k), (n,))
    )
    plain = weight.T.contiguous()
    calls: Calls = {
        "Linear": functools.partial(tw.Linear(weight, bias), x),
        "matmul plain": functools.partial(tw.matmul, x, plain, bias),
        "matmul transposed": functools.partial(tw.matmul, x, weight.T, bias),
    }
    exact = [t.double() for t in (x[-8:], weight, bias)]
    golden, scale = F.linear(*exact), F.linear(*(t.abs() for t in exact))
    for name, call in calls.items():
        if not (report := tw.precision.compare(torch.as_tensor(call())[-8:], golden, scale)):
            raise RuntimeError(f"{m} x {k} x {n}, {name}: {report}")
    calls["torch linear"] = functools.partial(F.linear, x, weight, bias)
    calls["torch plain"] = functools.partial(torch.addmm, bias, x, plain)
    if dtype == torch.float32:
        a, c = {"a": x.numpy()}, {"c": bias.numpy()}
        calls["ORT constant"] = _onnx_runtime(a, {"b": weight.numpy(), **c}, True)
        calls["ORT plain"] = _onnx_runtime({**a, "b": plain.numpy()}, c, False)
        calls["ORT transposed"] = _onnx_runtime({**a, "b": weight.numpy()}, c, True)
    return calls
