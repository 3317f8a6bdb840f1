import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx.parser
import onnxruntime
import pytest
import torch

import tilework as tw
import tilework.onnx
from tilework import _native

ROOT = Path(__file__).parents[2]
FLOATS = [np.float32, np.float16, ml_dtypes.bfloat16]
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
NUMBERS = [*FLOATS, np.float64, *INTEGERS]

GPU = tw.devices().get("cuda:0")
needs_gpu = pytest.mark.skipif(GPU is None, reason="there is no GPU")
on_each_device = pytest.mark.usefixtures("device")


def to_gpu(array):
    """A copy with the same strides, in the library's own memory."""
    return _native.copy_to_gpu(array, 0)


def from_gpu(array):
    return _native.copy_to_numpy(array, "Test", "array")


def run(*command, cwd=None, status=0, **environment):
    """Runs a program and returns what it printed on both streams."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def example(name):
    """A C or C++ example, as `make test-cpp` has built it."""
    if not (program := ROOT / f"build/test/tests/cpp/example_{name}").exists():
        pytest.skip("needs the build of `make test-cpp`")
    return program


def python(code, **options):
    return run(sys.executable, "-c", code, **options)


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def parse(body, opset=17, inputs="float[N, 4, 9, 8] x", outputs="float[] y", **weights):
    domain = ', "com.microsoft" : 1' if "com.microsoft" in body else ""
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : {opset}{domain}]>'
        f" g ({inputs}) => ({outputs}) {{ {body} }}"
    )
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def model_of(body, outputs="y", opset=21, *, feeds, **weights):
    """Its inputs have the types and ranks of `feeds`, and open sizes."""
    model = parse(body, opset, "", "", **weights)
    model.ir_version = 10
    for name, array in feeds.items():
        kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(
            onnx.helper.make_tensor_value_info(name, kind, [None] * array.ndim)
        )
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs.split())
    return model


def beside_onnx_runtime(model, feeds, atol=2e-5):
    """Asserts that both give the same types, shapes and values, and returns ours."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    ours = tilework.onnx.InferenceSession(model).run(None, feeds)
    theirs = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    for a, b in zip(ours, theirs, strict=True):
        assert type(a) is type(b)
        for x, y in zip(a, b, strict=True) if isinstance(a, list) else [(a, b)] * (a is not None):
            assert (x.dtype, x.shape) == (y.dtype, y.shape)
            np.testing.assert_allclose(x.astype(float), y.astype(float), rtol=2e-5, atol=atol)
    return ours


def to_torch(array):
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def channels_last(x):
    return np.ascontiguousarray(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)


def convolve(x, filter, bias=None, strides=(1, 1), pads=(0, 0, 0, 0), dilations=(1, 1), groups=1):
    """The float64 reference: a matrix product for each tap."""
    x = np.pad(np.asarray(x, np.float64), ((0, 0), (0, 0), pads[:2], pads[2:]))
    outputs, inputs, *kernel = filter.shape
    reach = [(taps - 1) * dilation + 1 for taps, dilation in zip(kernel, dilations, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, reach, axis=(2, 3))
    windows = windows[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]
    batch, _, height, width = windows.shape[:4]
    y = np.zeros((batch, groups, outputs // groups, height * width))
    for row, column in np.ndindex(*kernel):
        weights = np.asarray(filter[..., row, column], np.float64).reshape(groups, -1, inputs)
        y += weights @ windows[..., row, column].reshape(batch, groups, inputs, height * width)
    y = y.reshape(batch, outputs, height, width)
    return y if bias is None else y + np.asarray(bias, np.float64)[:, None, None]


def assert_convolves(y, x, filter, bias=None, **attributes):
    scale = convolve(abs(x), abs(filter), None if bias is None else abs(bias), **attributes)
    report = tw.precision.compare(y, convolve(x, filter, bias, **attributes), scale)
    assert report.passed, report


def steps_of(runs):
    """The nodes that did work in each of the `runs` fixture's runs."""
    with torch.no_grad():  # the inputs include parameters
        return [[step.op for step in session.profile(inputs)] for session, inputs in runs]
