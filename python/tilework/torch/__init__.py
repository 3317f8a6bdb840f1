"""Tilework in PyTorch models. Importing it registers `torch.ops.tilework.*`."""

import importlib.util

if importlib.util.find_spec("torch") is None:
    raise ModuleNotFoundError(
        "tilework.torch needs PyTorch 2.6 or later: pip install torch", name="torch"
    )

from tilework.torch import _gradients, _operators  # noqa: F401  # they register the operators
from tilework.torch._accelerate import accelerate
from tilework.torch._conv2d import Conv2d
from tilework.torch._explain import explain

__all__ = ["Conv2d", "accelerate", "explain"]
