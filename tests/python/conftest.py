"""The `device` fixture runs a test as it is written, on NumPy arrays, once for each device."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
from helpers import FLOATS, GPU, from_gpu, needs_gpu, normal, to_gpu
from infiniop import LAYOUTS

import tilework as tw
from tilework import _native

# For each function of the native module: the positions of its arrays, and that of `out`.
PLACES = {
    "conv2d": ({0, 1, 2, 8}, 10),
    "matmul": ({0, 1, 2, 4}, 5),
    "clip": ({0}, 3),
    "where": ({0, 1, 2}, 3),
    "ones_like": ({0}, 1),
    "bounding_box_encode": ({0, 1}, 4),
    "gather": ({0, 1}, 3),
    "data_format_dim_map": ({0}, 3),
    "coordinates_1d_to_2d": ({0, 1}, 2),
    **{f"reduce_{kind}": ({0}, 3) for kind in ("max", "min", "mean", "sum")},
}


def pytest_addoption(parser):
    parser.addoption("--save-models", type=Path, help="a folder for the fuzzer's ONNX seeds")


@pytest.fixture(autouse=True)
def _save_models(request, monkeypatch):
    if (folder := request.config.getoption("--save-models")) is None:
        return
    folder.mkdir(parents=True, exist_ok=True)
    graph = _native.Graph

    def saving(*source):
        if source and not source[1] and len(source[0]) <= 8192:
            (folder / hashlib.sha1(source[0]).hexdigest()).write_bytes(source[0])
        return graph(*source)

    monkeypatch.setattr(_native, "Graph", saving)


@pytest.fixture
def runs(monkeypatch):
    """Each session that runs, with its inputs. Nothing has been compiled, and PyTorch is seeded."""
    import torch

    noted, run = [], tw.Session.run

    def noting(session, inputs, **settings):
        noted.append((session, inputs))
        return run(session, inputs, **settings)

    monkeypatch.setattr(tw.Session, "run", noting)
    torch.compiler.reset()
    torch.manual_seed(0)
    return noted


def as_it_lies(result):
    values = from_gpu(result)
    strides = [stride * values.itemsize for stride in result.strides]
    laid = np.ndarray(values.shape, values.dtype, np.empty(values.nbytes, np.uint8), 0, strides)
    laid[...] = values
    return laid


def through_gpu(function, inputs, out_at):
    def call(*given):
        if not any(isinstance(given[i], np.ndarray) for i in inputs):
            return function(*given)
        copies = {}  # so that a call in place stays one

        def moved(each):
            if isinstance(each, tuple):
                return tuple(map(moved, each))
            if isinstance(each, np.ndarray) and each.dtype.kind != "c":
                return copies.setdefault(id(each), to_gpu(each))
            return each

        result = function(*(moved(a) if i in {*inputs, out_at} else a for i, a in enumerate(given)))
        several, out = isinstance(result, tuple), given[out_at]
        if out is None:
            return tuple(map(as_it_lies, result)) if several else as_it_lies(result)
        for to, each in zip(out, result, strict=True) if several else [(out, result)]:
            to[...] = from_gpu(each)
        return out

    return call


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request, monkeypatch):
    if request.param == "cpu":
        return "cpu"
    if request.node.get_closest_marker("cpu_only"):
        pytest.skip("this is about the CPU")
    if request.node.get_closest_marker("large") and "emulated" in GPU:
        pytest.skip("too large for the emulator")
    for name, places in PLACES.items():
        monkeypatch.setattr(_native, name, through_gpu(getattr(_native, name), *places))
    for name in ("PackedConv2D", "PackedLinear"):
        layer = getattr(_native, name)
        on_gpu = type(name, (layer,), {"call": through_gpu(layer.call, {1, 2}, 3)})
        monkeypatch.setattr(_native, name, on_gpu)
    session = _native.Session
    monkeypatch.setattr(_native, "Session", lambda graph, _, *rest: session(graph, 0, *rest))
    return "cuda"


@pytest.fixture(params=FLOATS, ids=lambda dtype: np.dtype(dtype).name)
def dtype(request):
    return request.param


@pytest.fixture(params=LAYOUTS, ids=lambda layout: layout.__name__)
def make(request, dtype):
    """Gives signed values in one type and layout, and different ones on each call."""
    seeds = iter(range(1000))
    return lambda *shape: request.param(np.asarray(normal(*shape, dtype=dtype, seed=next(seeds))))
