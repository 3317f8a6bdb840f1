"""A second way through `forward`, captured by TorchDynamo, with fused convolutions.

Dynamo replays Python's side effects, guards the values that `forward` reads, and leaves what it
cannot capture to the interpreter. The captured graphs read the model's own parameters, so the model
still trains, loads and pickles as it did. They are never stored.
"""

import itertools
import os
import types
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch._dynamo.convert_frame import compile_lock
from torch.utils._pytree import tree_leaves

from tilework.torch._packing import forget, is_plain_call, runs_on_tilework
from tilework.torch._rewriting import rewrite

_SETTINGS = {
    # Code that Dynamo fails on runs as it is, and so raises the errors that it would have.
    "suppress_errors": True,
    "rewrite_assert_with_torch_assert": False,
    "skip_nnmodule_hook_guards": False,
    "trace_numpy": False,  # its NumPy has other random numbers
}
if hasattr(torch._dynamo.config, "allow_unspec_int_on_nn_module"):  # not in PyTorch 2.6
    _SETTINGS["allow_unspec_int_on_nn_module"] = True  # or a counter needs a capture for each value

os.register_at_fork(
    before=compile_lock.acquire,
    after_in_parent=compile_lock.release,
    after_in_child=compile_lock.release,
)


class Fusing(nn.Module):
    """Comes before the model's own class among the bases of its new one."""

    _captured: "_Captured | None" = None

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        if not self.training and _is_inference(arguments, keywords):
            captured = self._captured
            if captured is None or not captured.has_the_modules():
                captured = self.__dict__["_captured"] = _Captured(self)
            if captured.is_undisturbed():
                return captured(self, arguments, keywords)
        return super().forward(*arguments, **keywords)

    def retrace(self) -> None:
        """Forgets the captured graphs, and every packed filter."""
        self.__dict__.pop("_captured", None)
        forget(self.parameters())

    def _apply(self, *arguments: Any, **keywords: Any) -> Any:
        forget(self.parameters())
        return super()._apply(*arguments, **keywords)

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        return {name: value for name, value in state.items() if name != "_captured"}


def _is_inference(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    if torch.is_grad_enabled() or torch.compiler.is_compiling() or torch.jit.is_tracing():
        return False
    tensors = [each for each in tree_leaves((arguments, keywords)) if isinstance(each, Tensor)]
    return any(map(runs_on_tilework, tensors)) and all(map(is_plain_call, tensors))


def _call(forward: Callable[..., Any], model: nn.Module, arguments: Any, keywords: Any) -> Any:
    return forward(model, *arguments, **keywords)


class _Captured:
    _numbers = itertools.count()

    def __init__(self, model: Fusing) -> None:
        self._forward = super(Fusing, type(model)).forward
        # Dynamo guards the modules too; these lists only keep track of the BatchNorms.
        self._children = [m._modules for m in model.modules()]
        self._known_children = [dict(each) for each in self._children]
        self._norms = [m for m in model.modules() if "num_batches_tracked" in m._buffers]
        self._batches: list[int] = []
        # Dynamo keeps a few graphs for each code object, which models should not have to share.
        code = _call.__code__.replace(co_name=f"forward_{next(self._numbers)}")
        self._compiled = torch.compile(types.FunctionType(code, globals()), backend=rewrite)

    def __call__(self, model: Fusing, arguments: Any, keywords: Any) -> Any:
        # Training counts no edit of a BatchNorm's mean and variance, but does of its batches.
        counters = [norm._buffers["num_batches_tracked"] for norm in self._norms]
        batches = [t._version for t in counters if t is not None and not t.is_inference()]
        if batches != self._batches:
            forget(model.parameters())
            self._batches = batches
        with torch._dynamo.config.patch(_SETTINGS):
            return self._compiled(self._forward, model, arguments, keywords)

    def has_the_modules(self) -> bool:
        return self._children == self._known_children

    def is_undisturbed(self) -> bool:
        """Whether no BatchNorm is training, and no tool is watching every module."""
        everywhere = nn.modules.module
        if everywhere._global_forward_hooks or everywhere._global_forward_pre_hooks:
            return False
        return not any(norm.training for norm in self._norms)
