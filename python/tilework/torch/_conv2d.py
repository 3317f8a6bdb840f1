"""An `nn.Conv2d` that runs on Tilework."""

from typing import Any, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import tilework as tw
from tilework.torch._packing import Packed, is_plain_call, is_watchable, runs_on_tilework

Bounds: TypeAlias = tuple[float | None, float | None]


class Conv2d(nn.Conv2d):
    """Takes every option of `nn.Conv2d`, and has its parameters.

    Where no gradient is wanted it keeps its filter packed, and packs it again when a parameter
    changes. It cannot see an edit made through `.data` or NumPy: call `repack()` after one.
    Other types than f32, f16 and bf16, and devices that Tilework does not serve, run on PyTorch.
    """

    def repack(self) -> None:
        """Forgets the packed filter."""
        self.__dict__.pop("_packed", None)

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        return {name: value for name, value in state.items() if name != "_packed"}

    def _apply(self, *arguments: Any, **keywords: Any) -> Any:
        self.repack()
        return super()._apply(*arguments, **keywords)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        # fx and TorchScript record PyTorch's own operator, which their consumers know.
        if not isinstance(input, Tensor) or not runs_on_tilework(input) or torch.jit.is_tracing():
            return super()._conv_forward(input, weight, bias)
        if input.dim() == 3:
            return self._conv_forward(input.unsqueeze(0), weight, bias).squeeze(0)
        if is_plain_call(input, weight, bias):
            if is_watchable(weight, bias):
                return self._run_packed(input, weight, bias)
        elif not torch.compiler.is_compiling():
            self.repack()
        y: Tensor = torch.ops.tilework.conv2d(
            self._padded(input), weight, bias, *self._window(), self.groups
        )
        return y

    def _padded(self, x: Tensor) -> Tensor:
        if self.padding_mode == "zeros":
            return x
        return F.pad(x, self._reversed_padding_repeated_twice, mode=self.padding_mode)

    def _window(self) -> tuple[tuple[int, int], list[int], tuple[int, int]]:
        return _pair(self.stride), self._pads(), _pair(self.dilation)

    def _pads(self) -> list[int]:
        if self.padding_mode != "zeros" or self.padding == "valid":
            return [0] * 4
        if self.padding == "same":
            totals = [d * (k - 1) for d, k in zip(self.dilation, self.kernel_size, strict=True)]
            return [pad for total in totals for pad in (total // 2, total - total // 2)]
        height, width = _pair(self.padding)
        return [height, height, width, width]

    def _run_packed(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        norm: nn.BatchNorm2d | None = None,
        bounds: Bounds | None = None,
        residual: Tensor | None = None,
    ) -> Tensor:
        def make() -> tw.Conv2d:
            tensors = (weight, bias) if norm is None else _folded(weight, bias, norm)
            return tw.Conv2d(*tensors, *self._window(), self.groups, activation=bounds)

        window = self.stride, self.padding, self.padding_mode, self.dilation, self.groups
        settings = weight.shape, window, norm and norm.eps
        # A convolution that is called in several places may absorb other nodes in each.
        packed = self.__dict__.setdefault("_packed", {}).setdefault((norm, bounds), Packed())
        conv = packed.get((weight, bias, *statistics_of(norm)), settings, make)
        y: Tensor = conv(self._padded(x), residual=residual)
        return y


# Pickles name the class by its public path, which outlives this file's.
Conv2d.__module__ = "tilework.torch"


def _pair(values: Any) -> tuple[int, int]:
    return (values, values) if isinstance(values, int) else (values[0], values[-1])


def statistics_of(norm: nn.BatchNorm2d | None) -> tuple[Tensor | None, ...]:
    if norm is None:
        return ()
    # Training counts no edit of the mean and variance, but does of the number of batches.
    buffers, parameters = norm._buffers, norm._parameters
    return (
        *(parameters["weight"], parameters["bias"]),
        *(buffers["running_mean"], buffers["running_var"], buffers["num_batches_tracked"]),
    )


def _folded(weight: Tensor, bias: Tensor | None, norm: Any) -> tuple[Tensor, Tensor]:
    factor = (norm.running_var.double() + norm.eps).rsqrt()
    if norm.weight is not None:
        factor = factor * norm.weight
    shift = ((0 if bias is None else bias.double()) - norm.running_mean.double()) * factor
    if norm.bias is not None:
        shift = shift + norm.bias
    return (weight * factor.view(-1, 1, 1, 1)).to(weight.dtype), shift.to(weight.dtype)
