"""torchvision's networks and a detector, with seeded weights, which the tests use too."""

import contextlib
import io
import warnings
from pathlib import Path

import torch
import torch.nn.functional as F
import torchvision
from torch import nn
from torchvision.models.detection import retinanet_resnet50_fpn

from bench.detector import Detector


class _RetinaNet(nn.Module):
    """The backbone and the head, without anchors or the suppression of boxes."""

    def __init__(self) -> None:
        super().__init__()
        whole = retinanet_resnet50_fpn(weights=None, weights_backbone=None, num_classes=4)
        self.backbone, self.head = whole.backbone, whole.head
        # The head starts out so close to constant that its outputs would prove nothing.
        for module in self.head.modules():
            if isinstance(module, nn.Conv2d):
                module.reset_parameters()

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        outputs = self.head(list(self.backbone(x).values()))
        return outputs["cls_logits"], outputs["bbox_regression"]


def images(batch: int, seed: int = 0, size: int = 224) -> torch.Tensor:
    """Noise at several scales, so that images differ in more than a network averages away."""
    random = torch.Generator().manual_seed(seed)
    layers = (torch.randn(batch, 3, n, n, generator=random) for n in (1, 4, 16, size))
    return torch.stack([F.interpolate(x, size, mode="bilinear") for x in layers]).sum(0) / 2


def make_model(name: str) -> nn.Module:
    """In eval mode, with the normalisation statistics of some images."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        own = {"retinanet": _RetinaNet, "yolo": Detector}
        model = own[name]() if name in own else torchvision.models.get_model(name)
        return calibrate(model, images(8, seed=100, size=128))


@torch.no_grad()
def calibrate(model: nn.Module, *inputs: object) -> nn.Module:
    """Makes every layer of a fresh model count, and takes its statistics from `inputs`."""
    model.eval()
    for module in model.modules():
        if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d):
            nn.init.uniform_(module.weight, 0.5, 1)
            nn.init.uniform_(module.bias, 0, 1)
            module.momentum = 1
            module.train()
        if isinstance(getattr(module, "layer_scale", None), torch.Tensor):
            module.layer_scale.fill_(0.3)  # ConvNeXt's blocks start out switched off
    model(*inputs)
    return model.eval()


def export(model: nn.Module, path: Path, *, dynamo: bool, size: int = 224) -> None:
    """With the input `x`, of any batch."""
    export_with(model, {"x": images(2, size=size)}, {"x": {0: "batch"}}, path, dynamo=dynamo)


def export_with(
    model: nn.Module,
    inputs: dict[str, torch.Tensor],
    open_axes: dict[str, dict[int, str]],
    path: Path,
    *,
    dynamo: bool,
) -> None:
    """The newer exporter puts the weights in a second file."""
    shapes = tuple(dict.fromkeys(open_axes.get(name, ()), torch.export.Dim.AUTO) for name in inputs)
    dynamic = {"dynamic_shapes": shapes} if dynamo else {"dynamic_axes": open_axes}
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        example = tuple(inputs.values())
        torch.onnx.export(model, example, path, input_names=list(inputs), dynamo=dynamo, **dynamic)
