"""Whole networks, from both of PyTorch's exporters and with open sizes."""

import functools
import shutil

import numpy as np
import pytest
from helpers import on_each_device

import tilework.onnx
from bench import engines, models, zoo

pytestmark = pytest.mark.large

TOLERANCE = 3e-4  # of the largest output
make_model = functools.lru_cache(1)(models.make_model)
both_exporters = pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])


def slow(*values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


@pytest.fixture
def path(tmp_path):
    yield tmp_path / "model.onnx"
    shutil.rmtree(tmp_path)


@on_each_device
@both_exporters
@pytest.mark.parametrize(
    "name",
    [
        *("resnet18", "mobilenet_v3_large", "shufflenet_v2_x1_0", "yolo"),
        *slow("resnet50", "resnext50_32x4d", "mobilenet_v2", "efficientnet_b0", "retinanet"),
    ],
)
def test_convolutional_networks(name, dynamo, path):
    models.export(make_model(name), path, dynamo=dynamo)
    session, peer = tilework.onnx.load(path), engines.onnx_runtime_session(path, 2)
    assert session.inputs["x"].shape[0] is None
    for batch in (1, 3):
        x = models.images(batch, seed=batch).numpy()
        pairs = zip(session.run({"x": x}).values(), peer.run(None, {"x": x}), strict=True)
        for actual, expected in pairs:
            allowed = TOLERANCE * abs(expected).max()
            np.testing.assert_allclose(actual, expected, rtol=0, atol=allowed, strict=True)
            assert batch == 1 or abs(expected[0] - expected[1]).max() > 30 * allowed


@both_exporters
@pytest.mark.parametrize("name", zoo.BUILDERS)
@pytest.mark.parametrize("size", ["small", *slow("full")])
def test_other_families(size, name, dynamo, path):
    if dynamo and name in zoo.DETECTORS:
        pytest.skip("the exporter fails")
    entry = zoo.make(name, small=size == "small")
    entry.export(path, dynamo=dynamo)
    session, peer = tilework.onnx.InferenceSession(path), engines.onnx_runtime_session(path, 2)
    for batch, other in ((1, False), (3 if 0 in entry.open_axes else 1, True)):
        inputs = {key: x.numpy() for key, x in entry.inputs(batch, other).items()}
        expected = peer.run(None, inputs)
        assert zoo.difference(name, session.run(None, inputs), expected) < TOLERANCE
        assert expected[0].std() > 30 * TOLERANCE * abs(expected[0]).max()
