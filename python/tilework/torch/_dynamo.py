"""What `accelerate` and `explain` need of TorchDynamo beyond `torch.compile`'s public options.

Each item has a test in tests/python/test_torch_fusion.py.
"""

import itertools
import os
import types
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import nn
from torch._dynamo import config
from torch._dynamo.convert_frame import compile_lock

from tilework.torch._compiler.backend import backend
from tilework.torch._subclass import subclass

_EAGER_SETTINGS = {
    # Code that Dynamo fails on runs as it is, and so raises the errors that it would have.
    "suppress_errors": True,
    # A failed `assert` raises AssertionError, and not RuntimeError.
    "rewrite_assert_with_torch_assert": False,
    # A hook that is added after the capture is called.
    "skip_nnmodule_hook_guards": False,
    # Dynamo's own NumPy draws other random numbers.
    "trace_numpy": False,
}
if hasattr(config, "allow_unspec_int_on_nn_module"):  # PyTorch 2.6 lacks it
    # A module that counts its calls would need a capture for each count.
    _EAGER_SETTINGS["allow_unspec_int_on_nn_module"] = True

# A child that is forked during another thread's capture would find this lock held for good.
os.register_at_fork(
    before=compile_lock.acquire,
    after_in_parent=compile_lock.release,
    after_in_child=compile_lock.release,
)


def eager_semantics() -> AbstractContextManager[Any]:
    """Within it, captured code behaves as it does without Dynamo."""
    settings: AbstractContextManager[Any] = config.patch(_EAGER_SETTINGS)
    return settings


def _call(function: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
    return function(*arguments, **keywords)


_numbers = itertools.count()


def compile_apart(*, freeze: bool = False) -> Callable[..., Any]:
    """`_call` with a code object of its own, since Dynamo keeps only a few graphs for each."""
    code = _call.__code__.replace(co_name=f"forward_{next(_numbers)}")
    function = types.FunctionType(code, globals())
    return torch.compile(function, backend=backend, options={"freeze": freeze})


class _Uncaptured(nn.Module):
    """Comes first among the bases of a module that Dynamo is to leave to the interpreter."""

    @torch.compiler.disable
    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        return super().forward(*arguments, **keywords)


def exclude_detector_transforms(model: nn.Module) -> None:
    """Keeps the resizing of torchvision's detectors out of the graphs.

    It scales by a fraction. With open sizes, the formulas that this leaves keep PyTorch's tracing
    busy for many minutes, unless a new graph starts after it. The class is recognised by its name,
    so that torchvision need not be installed, and its instances still pickle as that class.
    """
    for module in model.modules():
        base: Any = type(module)
        names = (each.__name__ for each in base.__mro__)
        if "GeneralizedRCNNTransform" in names and not issubclass(base, _Uncaptured):
            module.__class__ = subclass(base, (_Uncaptured, base), object.__new__, base)
