"""The CANN benchmark's Conv2D, which importing this registers as `torch.ops.cann_bench.conv2_d`."""

from collections.abc import Sequence

import tilework.torch  # noqa: F401  # before torch, since it says what to install

import torch  # isort: skip


def conv2_d(
    x: torch.Tensor,
    filter: torch.Tensor,
    bias: torch.Tensor,
    strides: Sequence[int],
    pads: Sequence[int],
    dilations: Sequence[int] = (1, 1),
    groups: int = 1,
) -> torch.Tensor:
    """`pads` are top, bottom, left, right. It uses no transform, so it passes the strict rule."""
    y: torch.Tensor = torch.ops.tilework.conv2d(
        x, filter, bias, strides, pads, dilations, groups, algorithm="direct"
    )
    return y


# The real package keeps the name if it came first.
if not hasattr(torch.ops.cann_bench, "conv2_d"):
    _LIBRARY = torch.library.Library("cann_bench", "FRAGMENT")
    _LIBRARY.define(
        "conv2_d(Tensor x, Tensor filter, Tensor bias, int[] strides, int[] pads, "
        "int[] dilations=[1, 1], int groups=1) -> Tensor"
    )
    _LIBRARY.impl("conv2_d", conv2_d, "CompositeImplicitAutograd")
