"""Models of many families under `torch.compile(backend="tilework")`, against eager PyTorch."""

import pickle

import pytest
import torch
from torchvision.models.detection.transform import GeneralizedRCNNTransform

from bench import zoo
from tilework.torch import accelerate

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
    for module in entry.model.modules():
        if isinstance(module, GeneralizedRCNNTransform):  # as the manual advises
            module.forward = torch.compiler.disable(module.forward)
    compiled = torch.compile(entry.model, backend="tilework")
    for batch, other in ((1, False), (3 if 0 in entry.open_axes else 1, True)):
        inputs = entry.inputs(batch, other).values()
        runs.clear()
        actual, expected = (zoo.outputs(model(*inputs)) for model in (compiled, entry.model))
        assert zoo.difference(name, actual, expected) < TOLERANCE
        assert expected[0].std() > 30 * TOLERANCE * abs(expected[0]).max()
        assert runs


@pytest.mark.slow
@torch.no_grad()
def test_a_fused_detector_takes_other_sizes_and_still_pickles(runs):
    entry = zoo.make("faster_rcnn", small=True)
    fast = accelerate(entry.model, fuse=True)
    for other in (False, True):
        inputs = entry.inputs(1, other).values()
        runs.clear()
        actual, expected = (zoo.outputs(model(*inputs)) for model in (fast, entry.model))
        assert zoo.difference("faster_rcnn", actual, expected) < TOLERANCE
        assert runs
    restored = pickle.loads(pickle.dumps(fast))
    assert GeneralizedRCNNTransform in map(type, restored.modules())
