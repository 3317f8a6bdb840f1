"""Two common networks that torchvision lacks."""

import torch
from torch import Tensor, nn


def _conv(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class UNet(nn.Module):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        widths = [width << level for level in range(depth + 1)]
        self.down = nn.ModuleList(
            nn.Sequential(_conv(a, b), _conv(b, b))
            for a, b in zip([3, *widths], widths, strict=False)
        )
        self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, 2) for n in widths[-2::-1])
        self.up = nn.ModuleList(nn.Sequential(_conv(2 * n, n), _conv(n, n)) for n in widths[-2::-1])
        self.head = nn.Conv2d(width, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for level, block in enumerate(self.down):
            x = block(nn.functional.max_pool2d(x, 2) if level else x)
            skips.append(x)
        for grow, block, skip in zip(self.grow, self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([skip, grow(x)], 1))
        return self.head(x)


class Crnn(nn.Module):
    """Reads a line of text, 32 pixels high, as one distribution over characters for each column."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(_conv(3, width), nn.MaxPool2d(2), _conv(width, 2 * width), nn.MaxPool2d(2)),
            *(_conv(2 * width, 4 * width), _conv(4 * width, 4 * width), nn.MaxPool2d((2, 1))),
            *(_conv(4 * width, 8 * width), _conv(8 * width, 8 * width), nn.MaxPool2d((2, 1))),
            nn.Conv2d(8 * width, 8 * width, 2),
        )
        self.lstm = nn.LSTM(8 * width, 4 * width, 2, bidirectional=True)
        self.head = nn.Linear(8 * width, 37)

    def forward(self, x: Tensor) -> Tensor:
        columns = self.features(x).squeeze(2).permute(2, 0, 1)
        return self.head(self.lstm(columns)[0]).log_softmax(-1)
