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
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        own = {"retinanet": _RetinaNet, "yolo": Detector}
        model = own[name]() if name in own else torchvision.models.get_model(name)
        model.eval()
        for module in model.modules():
            if isinstance(module, nn.BatchNorm2d):
                nn.init.uniform_(module.weight, 0.5, 1)
                nn.init.uniform_(module.bias, 0, 1)
                module.momentum = 1
                module.train()
            if hasattr(module, "layer_scale"):  # ConvNeXt's blocks start out switched off
                module.layer_scale.fill_(0.3)
        model(images(8, seed=100, size=128))
    return model.eval()


def export(model: nn.Module, path: Path, *, dynamo: bool, size: int = 224) -> None:
    """With the input `x`, of any batch. The newer exporter puts the weights in a second file."""
    dynamic = (
        {"dynamic_shapes": ({0: torch.export.Dim.DYNAMIC},)}
        if dynamo
        else {"dynamic_axes": {"x": {0: "batch"}}}
    )
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        example = (images(2, size=size),)
        torch.onnx.export(model, example, path, input_names=["x"], dynamo=dynamo, **dynamic)
