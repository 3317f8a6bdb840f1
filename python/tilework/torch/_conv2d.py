"""An `nn.Conv2d` that runs on Tilework."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.common_types import _size_2_t

import tilework as tw
from tilework._conv2d import Algorithm
from tilework.torch._eligibility import is_plain_call, runs_on_tilework
from tilework.torch._packing import PackedForms, check_freeze, forget

_PLAIN = (nn.Parameter, Tensor, type(None))  # no subclass, which must see the call
_layers = PackedForms()


class Conv2d(nn.Conv2d):
    """Takes every option of `nn.Conv2d`, and has its parameters, which each call reads as they are.

    Other types than f32, f16 and bf16, and other devices than the CPU, run on PyTorch.
    Setting `algorithm` to `"direct"` keeps it from using a transform such as Winograd.

    Args:
        freeze: A promise that the parameters change only in ways that PyTorch counts, so that the
            filter can stay packed. Call `repack()` after any other edit, as through `.data`.
    """

    algorithm: Algorithm = "auto"
    _keeps_weights = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _size_2_t,
        stride: _size_2_t = 1,
        padding: str | _size_2_t = 0,
        dilation: _size_2_t = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: Any = "zeros",
        device: Any = None,
        dtype: Any = None,
        *,
        freeze: bool = False,
    ) -> None:
        check_freeze("Conv2d", freeze)
        window = kernel_size, stride, padding, dilation, groups
        super().__init__(in_channels, out_channels, *window, bias, padding_mode, device, dtype)
        self._keeps_weights = freeze

    def repack(self) -> None:
        """Forgets the packed filter of a frozen layer."""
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
            if self._keeps_weights and _count_their_edits(weight, bias):
                y = _layers.get(
                    [weight] if bias is None else [weight, bias],
                    (window, algorithm),
                    lambda: tw.Conv2d(weight, bias, *window, algorithm=algorithm),
                    weight.shape,
                )(x)
                return y
            if type(weight) in _PLAIN and type(bias) in _PLAIN:
                y = tw.conv2d(x, weight, bias, *window, algorithm=algorithm)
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


def _count_their_edits(*parameters: Tensor | None) -> bool:
    """Computed weights do not last from call to call, and inference tensors have no count."""
    return all(t is None or (type(t) is nn.Parameter and not t.is_inference()) for t in parameters)


def _pair(values: Any) -> tuple[int, int]:
    return (values, values) if isinstance(values, int) else (values[0], values[-1])
