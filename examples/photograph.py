"""An edge filter and a blur on a photograph, saved beside the original.

pip install scikit-image
python examples/photograph.py filtered.png
"""

import argparse

import numpy as np
from skimage import data, io

import tilework as tw

parser = argparse.ArgumentParser(description="Filters a photograph with Conv2D.")
parser.add_argument("output", nargs="?", default="filtered.png")
output = parser.parse_args().output

photograph = data.astronaut().astype(np.float32) / 255  # [H, W, 3]
x = photograph.transpose(2, 0, 1)[None]  # a channels-last view, [1, 3, H, W]

# Sobel's two gradients of the luminance: three channels in, two out.
sobel = np.outer([1, 2, 1], [-1, 0, 1])
luminance = np.array([0.2126, 0.7152, 0.0722])[:, None, None]
gradients = tw.conv2d(x, np.float32([luminance * sobel, luminance * sobel.T]), pads="same")
edges = np.hypot(gradients[0, 0], gradients[0, 1])[..., None].repeat(3, axis=2)

# A Gaussian on each channel by itself: a depthwise convolution.
bell = np.exp(-(np.arange(-7, 8) ** 2) / 18)
gaussian = np.float32([[np.outer(bell, bell) / bell.sum() ** 2]] * 3)
blur = tw.Conv2d(gaussian, pads="same", groups=3)
blurred = blur(x)[0].transpose(1, 2, 0)

picture = np.concatenate([photograph, edges, blurred], axis=1)
io.imsave(output, (picture.clip(0, 1) * 255).round().astype(np.uint8))
print(f"Saved {output}")
