"""Whole networks, from both of PyTorch's exporters and with a dynamic batch."""

import functools

import numpy as np
import pytest
from helpers import on_each_device

import tilework.onnx
from bench import engines, models

pytestmark = [on_each_device, pytest.mark.large]

TOLERANCE = 3e-4  # of the largest output
make_model = functools.lru_cache(1)(models.make_model)


@pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])
@pytest.mark.parametrize(
    "name",
    [
        *("resnet18", "resnet50", "resnext50_32x4d", "mobilenet_v2", "mobilenet_v3_large"),
        *("efficientnet_b0", "retinanet", "shufflenet_v2_x1_0", "yolo"),
    ],
)
def test_matches_onnx_runtime(name, dynamo, tmp_path):
    path = tmp_path / "model.onnx"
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
    for file in tmp_path.iterdir():
        file.unlink()
