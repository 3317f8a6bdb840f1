"""A second way through `forward`, captured by TorchDynamo for Tilework's back end.

Dynamo replays Python's side effects, guards the values that `forward` reads, and leaves what it
cannot capture to the interpreter. The captured graphs read the model's own parameters, so the model
still trains, loads and pickles as it did. They are never stored.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from tilework.torch._dynamo import compile_apart, eager_semantics, exclude_detector_transforms
from tilework.torch._eligibility import is_plain_call, runs_on_tilework
from tilework.torch._packing import forget


class Fusing(nn.Module):
    """Comes before the model's own class among the bases of its new one."""

    _captured: Callable[..., Any] | None = None
    _keeps_weights = False

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        if not self.training and _is_inference(arguments, keywords):
            captured = self._captured or self.__dict__.setdefault("_captured", _capture(self))
            with eager_semantics():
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


def _capture(model: Fusing) -> Callable[..., Any]:
    exclude_detector_transforms(model)
    return compile_apart(freeze=model._keeps_weights)


def _is_inference(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    if torch.is_grad_enabled() or torch.compiler.is_compiling() or torch.jit.is_tracing():
        return False
    if nn.modules.module._global_forward_hooks or nn.modules.module._global_forward_pre_hooks:
        return False  # a tool is watching every module, and PyTorch has no public way to ask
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
