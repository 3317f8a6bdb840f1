"""Models of many families under `torch.compile(backend="tilework")`, against eager PyTorch."""

import pytest
import torch

from bench import zoo

TOLERANCE = 3e-4  # of the largest output
SMALL = ("swin", "distilbert", "unet", "crnn")
FULL = (
    *zoo.BUILDERS,
    *zoo.TIMM,
    *zoo.TEXT,
    *("resnet50", "resnext50_32x4d", "mobilenet_v2", "mobilenet_v3_large", "efficientnet_b0"),
    *("shufflenet_v2_x1_0", "densenet121", "squeezenet1_1", "regnet_y_400mf", "googlenet"),
    *("swin_v2_t", "retinanet", "yolo"),
)


@pytest.mark.parametrize(
    ("name", "small"),
    [
        *((name, True) for name in SMALL),
        *(pytest.param(name, False, marks=pytest.mark.slow) for name in FULL),
    ],
)
@torch.no_grad()
def test_a_model_matches_eager(name, small, runs):
    entry = zoo.make(name, small=small)
    compiled = torch.compile(entry.model, backend="tilework")
    for batch, other in ((1, False), (3 if 0 in entry.open_axes else 1, True)):
        inputs = entry.inputs(batch, other).values()
        runs.clear()
        actual, expected = (zoo.outputs(model(*inputs)) for model in (compiled, entry.model))
        assert zoo.difference(name, actual, expected) < TOLERANCE
        assert expected[0].std() > 30 * TOLERANCE * abs(expected[0]).max()
        assert runs
