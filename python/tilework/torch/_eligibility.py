"""Which calls Tilework takes from PyTorch."""

import torch
from torch import Tensor
from torch.autograd import forward_ad

from tilework._runtime import serves

_TYPES = (torch.float32, torch.float16, torch.bfloat16)


def has_kernels(x: Tensor) -> bool:
    """Whether Tilework's layers take tensors of this device, type and layout."""
    is_reachable = x.is_cpu or (x.is_cuda and serves(x.get_device()))
    return is_reachable and x.dtype in _TYPES and x.layout == torch.strided


def runs_on_tilework(x: Tensor) -> bool:
    """Modules leave CUDA tensors to PyTorch, since our kernels are not measured ahead of cuDNN."""
    return x.is_cpu and has_kernels(x)


def is_plain_call(x: Tensor, *others: Tensor | None) -> bool:
    """Whether nothing needs to see the call: no autograd, autocast, compiler or tensor subclass."""
    return not (
        torch.compiler.is_compiling()
        or type(x) is not Tensor
        or torch.is_autocast_enabled("cpu")
        or forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
        or (
            torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in (x, *others))
        )
    )
