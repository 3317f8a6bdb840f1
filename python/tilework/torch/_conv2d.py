"""An `nn.Conv2d` that runs on Tilework."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import tilework as tw
from tilework._conv2d import Algorithm
from tilework.torch._packing import (
    PackedForms,
    forget,
    is_plain_call,
    is_watchable,
    runs_on_tilework,
)

_layers = PackedForms()


class Conv2d(nn.Conv2d):
    """Takes every option of `nn.Conv2d`, and has its parameters.

    Where no gradient is wanted it keeps its filter packed, and packs it again when a parameter
    changes. It cannot see an edit made through `.data` or NumPy: call `repack()` after one.
    Other types than f32, f16 and bf16, and devices that Tilework does not serve, run on PyTorch.
    Setting `algorithm` to `"direct"` keeps it from using a transform such as Winograd.
    """

    algorithm: Algorithm = "auto"

    def repack(self) -> None:
        """Forgets the packed filter."""
        forget(self.parameters())

    def _apply(self, *arguments: Any, **keywords: Any) -> Any:
        self.repack()
        return super()._apply(*arguments, **keywords)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        # Where Dynamo has given up on the caller, it must not start again in what follows.
        convolve = (
            self._convolve if torch.compiler.is_dynamo_compiling() else self._convolve_untraced
        )
        return convolve(input, weight, bias)

    def _convolve(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        # fx and TorchScript record PyTorch's own operator, which their consumers know.
        if not isinstance(x, Tensor) or not runs_on_tilework(x) or torch.jit.is_tracing():
            return super()._conv_forward(x, weight, bias)
        if x.dim() == 3:
            return self._convolve(x.unsqueeze(0), weight, bias).squeeze(0)
        x = self._padded(x)
        if x.dim() == 4 and weight.stride(1) == 1 < weight.stride(2):
            # As in PyTorch, a channels-last filter gives a channels-last result.
            x = x.contiguous(memory_format=torch.channels_last)
        window = _pair(self.stride), self._pads(), _pair(self.dilation), self.groups
        algorithm = self.algorithm
        y: Tensor
        if is_plain_call(x, weight, bias):
            if is_watchable(weight, bias):
                y = _layers.get(
                    [weight] if bias is None else [weight, bias],
                    (window, algorithm),
                    lambda: tw.Conv2d(weight, bias, *window, algorithm=algorithm),
                    weight.shape,
                )(x)
                return y
        elif not torch.compiler.is_compiling():
            forget([weight])
        y = torch.ops.tilework.conv2d(x, weight, bias, *window, None, None, None, algorithm)
        return y

    _convolve_untraced = torch.compiler.disable(_convolve)

    def _padded(self, x: Tensor) -> Tensor:
        if self.padding_mode == "zeros":
            return x
        return F.pad(x, self._reversed_padding_repeated_twice, mode=self.padding_mode)

    def _pads(self) -> tuple[int, ...]:
        if self.padding_mode != "zeros" or self.padding == "valid":
            return 0, 0, 0, 0
        if self.padding == "same":
            height, width = (
                d * (k - 1) for d, k in zip(self.dilation, self.kernel_size, strict=True)
            )
            return height // 2, height - height // 2, width // 2, width - width // 2
        height, width = _pair(self.padding)
        return height, height, width, width


# Pickles name the class by its public path, which outlives this file's.
Conv2d.__module__ = "tilework.torch"


def _pair(values: Any) -> tuple[int, int]:
    return (values, values) if isinstance(values, int) else (values[0], values[-1])
