"""Which calls Tilework takes from PyTorch."""

import torch
from torch import Tensor
from torch.autograd import forward_ad

_TYPES = (torch.float32, torch.float16, torch.bfloat16)


def runs_on_tilework(x: Tensor) -> bool:
    """CUDA tensors stay with PyTorch, as long as our kernels are not measured ahead of cuDNN."""
    return x.is_cpu and x.dtype in _TYPES and x.layout == torch.strided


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
