"""Classifies a photograph with a pretrained ResNet-18, before and after `accelerate`.

    pip install timm scikit-image
    python examples/classify.py [PHOTOGRAPH]

The weights come from Hugging Face. The default photograph is scikit-image's cat, by Stefan van der
Walt (CC0).
"""

import argparse
import statistics
import time
from pathlib import Path

import timm
import torch
from PIL import Image
from skimage import data

from tilework.torch import accelerate


def report(title: str, model: torch.nn.Module, x: torch.Tensor) -> None:
    times = []
    for _ in range(20):
        start = time.perf_counter()
        scores = model(x)
        times.append(time.perf_counter() - start)
    probability, index = scores.softmax(1)[0].max(0)
    label = timm.data.ImageNetInfo().index_to_description(int(index))
    print(f"{title:9}{statistics.median(times) * 1e3:6.1f} ms  {label} ({probability:.2%})")


def main() -> None:
    parser = argparse.ArgumentParser(description="A ResNet-18 before and after accelerate().")
    parser.add_argument("photograph", type=Path, nargs="?")
    path = parser.parse_args().photograph
    try:
        image = Image.open(path).convert("RGB") if path else Image.fromarray(data.chelsea())
    except OSError as error:
        parser.error(str(error))
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    x = transform(image)[None]
    with torch.no_grad():
        report("PyTorch", model, x)
        report("Tilework", accelerate(model, fuse=True), x)


if __name__ == "__main__":
    main()
