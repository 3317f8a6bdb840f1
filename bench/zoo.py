"""Models of many families, each at full size and in a small version with the same operators.

Those that Hugging Face has are pretrained at full size. The others have seeded weights.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import timm
import torch
import torchvision.models as vision
import transformers
from numpy.typing import NDArray
from torch import Tensor, nn
from torchvision.models import detection
from torchvision.models.convnext import CNBlockConfig
from torchvision.models.segmentation.deeplabv3 import DeepLabHead, DeepLabV3
from torchvision.models.video import resnet as video

from bench import models
from bench.own_networks import Crnn, UNet

Inputs: TypeAlias = dict[str, Tensor]
BATCH = {0: "batch"}
IMAGE = {**BATCH, 2: "height", 3: "width"}


@dataclass(frozen=True)
class Entry:
    """`inputs(batch, other)` has the usual sizes, or with `other` different ones where it can."""

    model: nn.Module
    inputs: Callable[[int, bool], Inputs]
    open_axes: dict[int, str]

    def export(self, path: Path, *, dynamo: bool) -> None:
        example = self.inputs(2 if 0 in self.open_axes else 1, False)
        axes = dict.fromkeys(example, self.open_axes)
        models.export_with(self.model, example, axes, path, dynamo=dynamo)


def _images(height: int, width: int, more: int = 0) -> Callable[[int, bool], Inputs]:
    def make(batch: int, other: bool) -> Inputs:
        rows, columns = height + more * other, width + 2 * more * other
        x = models.images(batch, batch + other, max(rows, columns))
        return {"x": x[..., :rows, :columns].contiguous()}

    return make


def _seeded(model: nn.Module, inputs: Callable[[int, bool], Inputs], axes: dict[int, str]) -> Entry:
    return Entry(models.calibrate(model, *inputs(4, False).values()), inputs, axes)


class _Fields(nn.Module):
    """Gives some fields of a model's result as its outputs."""

    def __init__(self, model: nn.Module, *fields: str) -> None:
        super().__init__()
        self.model, self.fields = model, fields

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return tuple(map(self.model(x).__getitem__, self.fields))


class _Masked(_Fields):
    def forward(self, x: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        return tuple(map(self.model(x, attention_mask=mask).__getitem__, self.fields))


class _Detections(_Fields):
    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        (found,) = self.model([(x[0] / 4 + 0.5).clamp(0, 1)])
        return found["boxes"], found["scores"], found["labels"]


def _hub(kind: str, name: str, small: bool, **settings: Any) -> nn.Module:
    """`settings` make the small version."""
    model_class = getattr(transformers, kind)
    if not small:
        return model_class.from_pretrained(name).eval()
    return model_class(model_class.config_class(**settings)).eval()


_LAYERS = {"hidden_size": 48, "num_hidden_layers": 1, "num_attention_heads": 3}
_ENCODER = {"d_model": 48, "encoder_layers": 1, "encoder_attention_heads": 3, "encoder_ffn_dim": 64}
_DECODER = {"decoder_layers": 1, "decoder_attention_heads": 3, "decoder_ffn_dim": 64}


def _convnext(small: bool) -> Entry:
    stages = [CNBlockConfig(16, 40, 1), CNBlockConfig(40, None, 1)]
    model = vision.ConvNeXt(stages) if small else vision.convnext_tiny()
    return _seeded(model, _images(*[32 if small else 224] * 2, 32), IMAGE)


def _swin(small: bool) -> Entry:
    model = vision.SwinTransformer([4, 4], 16, [2, 1], [2, 2], [4, 4]) if small else vision.swin_t()
    return _seeded(model, _images(*[40 if small else 224] * 2), BATCH)


def _vit(small: bool) -> Entry:
    settings = {**_LAYERS, "intermediate_size": 64, "image_size": 64}
    model = _hub("ViTForImageClassification", "google/vit-base-patch16-224", small, **settings)
    return Entry(_Fields(model, "logits").eval(), _images(*[64 if small else 224] * 2), BATCH)


def _dinov2(small: bool) -> Entry:
    model = _hub("Dinov2Model", "facebook/dinov2-small", small, **_LAYERS)
    inputs = _images(*[56 if small else 224] * 2, 14)
    return Entry(_Fields(model, "last_hidden_state").eval(), inputs, IMAGE)


def _detr(small: bool) -> Entry:
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[16, 32], depths=[1, 1], out_features=["stage2"]
    )
    settings = {**_ENCODER, **_DECODER, "num_queries": 10, "backbone_config": backbone}
    model = _hub("DetrForObjectDetection", "facebook/detr-resnet-50", small, **settings)
    inputs = _images(48, 64, 16) if small else _images(480, 640, 16)
    return Entry(_Fields(model, "logits", "pred_boxes").eval(), inputs, IMAGE)


def _distilbert(small: bool) -> Entry:
    settings = {"dim": 48, "n_layers": 1, "n_heads": 3, "hidden_dim": 64, "vocab_size": 2000}
    model = _hub("DistilBertModel", "distilbert/distilbert-base-uncased", small, **settings)
    return Entry(_Masked(model, "last_hidden_state").eval(), _tokens, {**BATCH, 1: "tokens"})


def _wav2vec2(small: bool) -> Entry:
    def inputs(batch: int, other: bool) -> Inputs:
        samples = (4000 if small else 48000) + 3210 * other
        return {"x": torch.randn(batch, samples, generator=torch.Generator().manual_seed(batch))}

    settings = {**_LAYERS, "intermediate_size": 64, "conv_dim": [24] * 7}
    model = _hub("Wav2Vec2ForCTC", "facebook/wav2vec2-base-960h", small, **settings)
    return Entry(_Fields(model, "logits").eval(), inputs, {**BATCH, 1: "samples"})


def _whisper(small: bool) -> Entry:
    def inputs(batch: int, other: bool) -> Inputs:
        random = torch.Generator().manual_seed(batch + other)
        return {"x": torch.randn(batch, 80, 600 if small else 3000, generator=random) / 2}

    settings = {**_ENCODER, **_DECODER, "max_source_positions": 300}
    model = _hub("WhisperModel", "openai/whisper-tiny", small, **settings)
    return Entry(_Fields(model.encoder, "last_hidden_state").eval(), inputs, BATCH)


def _unet(small: bool) -> Entry:
    model, size = (UNet(8, 2), 32) if small else (UNet(32, 4), 256)
    return _seeded(model, _images(size, size, 16), IMAGE)


def _deeplab(small: bool) -> Entry:
    if small:
        stem = nn.Sequential(nn.Conv2d(3, 16, 5, 4), nn.ReLU())
        backbone = vision._utils.IntermediateLayerGetter(stem, {"1": "out"})
        model = DeepLabV3(backbone, DeepLabHead(16, 5))
    else:
        model = vision.segmentation.deeplabv3_resnet50(weights_backbone=None)
    return _seeded(_Fields(model, "out"), _images(*[65 if small else 257] * 2, 9), IMAGE)


def _crnn(small: bool) -> Entry:
    def inputs(batch: int, other: bool) -> Inputs:
        return _images(32, (40 if small else 256) + 28 * other)(batch, False)

    return _seeded(Crnn(6 if small else 64), inputs, {**BATCH, 3: "width"})


def _video(small: bool) -> Entry:
    def inputs(batch: int, other: bool) -> Inputs:
        frames, size = (4, 24) if small else (16, 112)
        clips = models.images(batch * (frames + other), batch, size).unflatten(0, (batch, -1))
        return {"x": clips.transpose(1, 2).contiguous()}

    model = video.r3d_18()
    if small:
        model = nn.Sequential(model.stem, model.layer2[0], nn.MaxPool3d(2), model.avgpool)
    return _seeded(model, inputs, {**BATCH, 2: "frames"})


def _detector(model: nn.Module, size: int, more: int) -> Entry:
    """Its layers start out so close to constant that the boxes would tie."""
    for module in model.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            module.reset_parameters()
    models.calibrate(model, list((models.images(4, 100, size) / 4 + 0.5).clamp(0, 1)))
    return Entry(_Detections(model).eval(), _images(size, size, more), {2: "height", 3: "width"})


def _ssdlite(small: bool) -> Entry:
    settings = {"num_classes": 4, "width_mult": 0.25} if small else {}
    model = detection.ssdlite320_mobilenet_v3_large(weights_backbone=None, **settings)
    return _detector(model, 320, 20)


def _faster_rcnn(small: bool) -> Entry:
    settings = {"weights_backbone": None, "box_score_thresh": 0.012}
    if small:
        settings |= {"num_classes": 4, "min_size": 128, "rpn_post_nms_top_n_test": 30}
        return _detector(detection.fasterrcnn_mobilenet_v3_large_320_fpn(**settings), 128, 16)
    return _detector(detection.fasterrcnn_resnet50_fpn(min_size=480, **settings), 480, 16)


BUILDERS = {
    builder.__name__[1:]: builder
    for builder in (
        *(_convnext, _swin, _vit, _dinov2, _detr, _distilbert, _wav2vec2, _whisper),
        *(_unet, _deeplab, _crnn, _video, _ssdlite, _faster_rcnn),
    )
}
# PyTorch's newer exporter fails on their suppression of boxes, and they take one image at a time.
DETECTORS = ("ssdlite", "faster_rcnn")

# These two kinds come at full size only.
TIMM = (
    *("mobilevit_xxs", "pvt_v2_b0", "deit_tiny_patch16_224", "convnextv2_atto", "ghostnet_100"),
    *("tf_efficientnet_lite0", "nf_regnet_b0", "poolformer_s12", "levit_128s", "resnest14d"),
    "edgenext_xx_small",
)
TEXT = {
    "gpt2": "distilbert/distilgpt2",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "t5": "google-t5/t5-small",
}


def _tokens(batch: int, other: bool) -> Inputs:
    count, random = 37 if other else 128, torch.Generator().manual_seed(batch)
    mask = torch.arange(count) < count - 9 * torch.arange(batch)[:, None]
    return {"x": torch.randint(1000, 2000, mask.shape, generator=random), "mask": mask.long()}


def _text(name: str) -> Entry:
    model = transformers.AutoModel.from_pretrained(TEXT[name])
    model = model.encoder if model.config.is_encoder_decoder else model
    return Entry(_Masked(model, "last_hidden_state").eval(), _tokens, {**BATCH, 1: "tokens"})


@functools.lru_cache(1)
def make(name: str, *, small: bool = False) -> Entry:
    """Any name of `models.make_model` serves too, at full size."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        if name in BUILDERS:
            return BUILDERS[name](small)
        if name in TIMM:
            return _seeded(timm.create_model(name), _images(224, 224), BATCH)
    if name in TEXT:
        return _text(name)
    return Entry(models.make_model(name), _images(224, 224), BATCH)


def outputs(result: Tensor | tuple[Tensor, ...]) -> list[NDArray[Any]]:
    return [each.detach().numpy() for each in (result if isinstance(result, tuple) else [result])]


def difference(name: str, actual: list[NDArray[Any]], expected: list[NDArray[Any]]) -> float:
    """The largest, as a share of its output's largest value."""
    if [y.shape for y in actual] != [y.shape for y in expected]:
        return math.inf
    if name in DETECTORS:
        # Detections whose scores all but tie may change places, or swap with one past the last.
        found, wanted = (np.column_stack(each) for each in (actual, expected))
        wanted = wanted[: len(wanted) * 9 // 10]
        apart = abs(found[:, None] - wanted) / abs(wanted).max(0)
        return float(apart.max(2).min(0).max())
    shares = [abs(a - e).max() / abs(e).max() for a, e in zip(actual, expected, strict=True)]
    return float(np.max(shares))
