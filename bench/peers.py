"""The Conv2D engines that pack a filter once, each at its best.

Each gets its input in the layouts that it likes, prepared beforehand, and may leave its output in
them. Unlike Tilework's calls, ONNX Runtime's and OpenVINO's write into an output that exists.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import ncnn
import numpy as np
import torch
import torch.nn.functional as F

import onnx
import tilework as tw
from bench import engines
from bench.layers import Layer

ov = engines.import_engine("OpenVINO")
ops = ov.opset13

NAMES = ("oneDNN packed", "ONNX Runtime", "OpenVINO nchw", "OpenVINO nhwc", "ncnn packed")


@dataclass(frozen=True)
class Peer:
    name: str
    call: Callable[[], object]
    result: Callable[[], torch.Tensor]  # calls, and gives the last sample as [1, C, H, W]


def has_native(dtype: torch.dtype) -> bool:
    """Whether oneDNN has kernels for the type on this processor."""
    return dtype == torch.float32 or (
        dtype == torch.bfloat16 and bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    )


def peers(layer: Layer, x: torch.Tensor, w: torch.Tensor, b: torch.Tensor) -> Iterator[Peer]:
    if has_native(x.dtype):
        yield _onednn(layer, x, w, b)
    if x.dtype == torch.float32:
        yield _onnx_runtime(layer, x, w, b)
    if x.dtype != torch.float16:
        yield _openvino(layer, x, w, b, "nchw")
        yield _openvino(layer, x, w, b, "nhwc")
        yield _ncnn(layer, x, w, b)


def _onednn(layer: Layer, x: torch.Tensor, w: torch.Tensor, b: torch.Tensor) -> Peer:
    top, bottom, left, right = layer.pads
    if (top, left) != (bottom, right):
        x, top, left = F.pad(x, (left, right, top, bottom)), 0, 0
    x = x.contiguous(memory_format=torch.channels_last)
    attributes = [top, left], layer.strides, layer.dilations, layer.groups
    packed = torch.ops.mkldnn._reorder_convolution_weight(w, *attributes, x.shape)
    operator = torch.ops.mkldnn._convolution_pointwise.default
    call = functools.partial(operator, x, packed, b, *attributes, "none", [], "")
    return Peer("oneDNN packed", call, lambda: call()[-1:])


def _onnx_runtime(layer: Layer, x: torch.Tensor, w: torch.Tensor, b: torch.Tensor) -> Peer:
    y = torch.empty(len(x), *layer.output)
    top, bottom, left, right = layer.pads
    node = onnx.helper.make_node(
        "Conv",
        ["x", "w", "b"],
        ["y"],
        strides=layer.strides,
        pads=(top, left, bottom, right),
        dilations=layer.dilations,
        group=layer.groups,
    )
    graph = onnx.helper.make_graph(
        [node],
        layer.name,
        [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, x.shape)],
        [onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, y.shape)],
        [onnx.numpy_helper.from_array(t.numpy(), name) for name, t in (("w", w), ("b", b))],
    )
    model = onnx.helper.make_model_gen_version(
        graph, opset_imports=[onnx.helper.make_opsetid("", 17)]
    )
    session = engines.onnx_runtime_session(model.SerializeToString(), tw.get_num_threads())
    binding = session.io_binding()
    binding.bind_cpu_input("x", x.numpy())
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.data_ptr())

    def call() -> torch.Tensor:
        session.run_with_iobinding(binding)
        return y

    return Peer("ONNX Runtime", call, lambda: call()[-1:])


@functools.cache
def _openvino_core() -> Any:
    return ov.Core()


def _openvino(layer: Layer, x: torch.Tensor, w: torch.Tensor, b: torch.Tensor, layout: str) -> Peer:
    element = ov.Type.f32 if x.dtype == torch.float32 else ov.Type.bf16
    order, back = ((0, 1, 2, 3),) * 2 if layout == "nchw" else ((0, 2, 3, 1), (0, 3, 1, 2))
    x = x.permute(order).contiguous()
    top, bottom, left, right = layer.pads
    attributes = layer.strides, (top, left), (bottom, right), layer.dilations
    weights, bias = w.float().numpy(), b.float().numpy().reshape(1, -1, 1, 1)
    parameter = ops.parameter(list(x.shape), element)
    node = ops.convert(ops.transpose(parameter, np.array(back)), ov.Type.f32)
    if layer.groups == 1:
        node = ops.convolution(node, weights, *attributes)
    else:
        grouped = weights.reshape(layer.groups, -1, *weights.shape[1:])
        node = ops.group_convolution(node, grouped, *attributes)
    node = ops.transpose(ops.convert(ops.add(node, bias), element), np.array(order))
    settings = engines.openvino_settings(element, tw.get_num_threads())
    compiled = _openvino_core().compile_model(ov.Model([node], [parameter]), "CPU", settings)
    request = compiled.create_infer_request()
    request.get_input_tensor().data.ravel().view(np.uint8)[:] = x.ravel().view(torch.uint8).numpy()
    y = request.get_output_tensor()
    # The Python wrapper's own infer() spends tens of microseconds on dictionaries.
    call = functools.partial(ov._pyopenvino.InferRequest.infer, request, {}, True, False)

    def result() -> torch.Tensor:
        call()
        values = torch.from_numpy(y.data.flatten().view(np.uint8)).view(x.dtype).view(y.data.shape)
        return values.permute(back)[-1:]

    return Peer(f"OpenVINO {layout}", call, result)


@functools.cache
def _ncnn_pool() -> Any:
    return ncnn.PoolAllocator()


def _ncnn(layer: Layer, x: torch.Tensor, w: torch.Tensor, b: torch.Tensor) -> Peer:
    top, bottom, left, right = layer.pads
    fields = {0: w.shape[0], 1: w.shape[3], 11: w.shape[2], 5: 1, 6: w.numel(), 7: layer.groups}
    fields |= {2: layer.dilations[1], 12: layer.dilations[0], 3: layer.strides[1]}
    fields |= {13: layer.strides[0], 4: left, 15: right, 14: top, 16: bottom}
    kind = "Convolution" if layer.groups == 1 else "ConvolutionDepthWise"
    net = ncnn.Net()
    net.opt.num_threads = tw.get_num_threads()
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_storage = x.dtype == torch.bfloat16
    net.opt.blob_allocator = _ncnn_pool()  # outputs from a net's own pool are copied
    # The Split hands back the input in ncnn's own packing and type.
    net.load_param_mem(
        f"7767517\n3 3\nInput input 0 1 plain\nSplit pack 1 1 plain x\n{kind} conv 1 1 x y "
        + " ".join(f"{key}={value}" for key, value in fields.items())
    )
    weights = bytes(4) + w.float().numpy().tobytes() + b.float().numpy().tobytes()
    net.load_model_mem(weights)

    def extract(source: str, value: Any, target: str, native: bool) -> Any:
        extractor, output = net.create_extractor(), ncnn.Mat()
        extractor.input(source, value)
        extractor.extract(target, output, int(native))
        return output

    widened = x.float().numpy()
    samples = [extract("plain", ncnn.Mat(sample), "x", True).clone() for sample in widened]

    def call(_weights: bytes = weights) -> None:  # ncnn keeps pointers into them
        for sample in samples:
            extract("x", sample, "y", True)

    def result() -> torch.Tensor:
        output = extract("x", samples[-1], "y", False)
        return torch.from_numpy(np.array(output))[None]

    return Peer("ncnn packed", call, result)
