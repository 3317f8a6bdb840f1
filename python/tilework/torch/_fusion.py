"""A second way through `forward`, captured by TorchDynamo for Tilework's back end.

Dynamo replays Python's side effects, guards the values that `forward` reads, and leaves what it
cannot capture to the interpreter. The captured graphs read the model's own parameters, so the model
still trains, loads and pickles as it did. They are never stored.
"""

import dataclasses
import functools
import itertools
import os
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch._dynamo.convert_frame import compile_lock
from torch.utils._pytree import tree_leaves

from tilework.torch._compiler.backend import backend
from tilework.torch._eligibility import is_plain_call, runs_on_tilework
from tilework.torch._packing import forget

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

    _captured: Callable[..., Any] | None = None
    _keeps_weights = False

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        if not self.training and _is_inference(arguments, keywords):
            captured = self._captured or self.__dict__.setdefault("_captured", _capture(self))
            with torch._dynamo.config.patch(_SETTINGS):
                return captured(super(Fusing, type(self)).forward, (self, *arguments), keywords)
        return super().forward(*arguments, **keywords)

    def retrace(self) -> None:
        """Forgets the captured graphs, and what was packed from frozen weights."""
        self.__dict__.pop("_captured", None)
        forget([*self.parameters(), *self.buffers()])

    def _apply(self, *arguments: Any, **keywords: Any) -> Any:
        forget([*self.parameters(), *self.buffers()])
        return super()._apply(*arguments, **keywords)

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        return {name: value for name, value in state.items() if name != "_captured"}


def _is_inference(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    if torch.is_grad_enabled() or torch.compiler.is_compiling() or torch.jit.is_tracing():
        return False
    if nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks:
        return False  # a tool is watching every module
    tensors = list(_tensors_in((arguments, keywords), set()))
    tokens = (each.is_cpu and not each.is_floating_point() for each in tensors)
    return (any(map(runs_on_tilework, tensors)) or any(tokens)) and all(map(is_plain_call, tensors))


def _tensors_in(given: object, seen: set[int]) -> Iterator[Tensor]:
    """Also those in mappings and dataclasses that PyTorch takes for leaves, as tokenizers give."""
    for leaf in tree_leaves(given):
        if isinstance(leaf, Tensor):
            yield leaf
        elif id(leaf) not in seen:
            seen.add(id(leaf))
            if isinstance(leaf, Mapping):
                yield from _tensors_in(list(leaf.values()), seen)
            elif dataclasses.is_dataclass(leaf):
                fields = dataclasses.fields(leaf)
                yield from _tensors_in([getattr(leaf, each.name, None) for each in fields], seen)


def _capture(model: Fusing) -> Callable[..., Any]:
    # torchvision's detectors resize by a fraction. With open sizes, the formulas that this leaves
    # keep PyTorch's tracing busy for many minutes, unless a new graph starts after it.
    for module in model.modules():
        kind: type = type(module)
        names = (base.__name__ for base in kind.__mro__)
        if "GeneralizedRCNNTransform" in names and kind.__module__ != __name__:
            module.__class__ = _uncaptured(kind)
    return compile_apart(freeze=model._keeps_weights)


@functools.cache
def _uncaptured(base: Any) -> type[nn.Module]:
    """A subclass that Dynamo leaves to the interpreter, and that pickles as `base`."""

    def reduce(self: Any, protocol: int) -> tuple[Any, ...]:
        return object.__new__, (base,), self.__getstate__()

    members = {"forward": torch.compiler.disable(base.forward), "__reduce_ex__": reduce}
    return type(base.__name__, (base,), {**members, "__module__": __name__})


def _call(function: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
    return function(*arguments, **keywords)


_numbers = itertools.count()


def compile_apart(*, freeze: bool = False) -> Callable[..., Any]:
    """`_call` with a code object of its own, since Dynamo keeps only a few graphs for each."""
    code = _call.__code__.replace(co_name=f"forward_{next(_numbers)}")
    function = types.FunctionType(code, globals())
    return torch.compile(function, backend=backend, options={"freeze": freeze})
