"""Keeps a weight packed for as long as the tensors that it was made from stay as they are."""

import functools
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.optim.optimizer import register_optimizer_step_post_hook

from tilework._runtime import serves

Packed = TypeVar("Packed")
_MOST_FORMS = 16  # of a form's largest weight; a small one may be shared by every layer
_TYPES = (torch.float32, torch.float16, torch.bfloat16)
_fused_steps = 0


def _note_step(optimiser: torch.optim.Optimizer, *_: object) -> None:
    """Fused optimisers write parameters without counting an edit."""
    global _fused_steps
    _fused_steps += any(group.get("fused") for group in optimiser.param_groups)


register_optimizer_step_post_hook(_note_step)


def stamps_of(weights: Sequence[Tensor]) -> tuple[list[int], list[int]]:
    """One of a weight's two changes with every edit that PyTorch counts."""
    return [each._version for each in weights], [each.data_ptr() for each in weights]


@dataclass(eq=False)
class _Form:
    state: object
    packed: Any
    sources: list[Tensor]  # while their memory is held, no other tensor can have their addresses
    drop: Callable[[], object]


_forms: dict[int, weakref.WeakSet[_Form]] = {}  # by the id of a live weight that went into them


class PackedForms:
    """What has been made from weights. A form goes when one of its weights does."""

    def __init__(self) -> None:
        self._forms: dict[Hashable, _Form] = {}

    def get(
        self,
        weights: Sequence[Tensor],
        settings: Hashable,
        make: Callable[[], Packed],
        state: object = None,
    ) -> Packed:
        """What `make` gave for these weights and settings, unless they or `state` have changed."""
        key = settings, *map(id, weights)
        state = state, _fused_steps, stamps_of(weights)
        form = self._forms.get(key)
        if form is None or form.state != state:
            del form  # so that the new one can have its memory
            self._forms.pop(key, None)
            largest = max(weights, key=Tensor.numel, default=None)
            if largest is not None and len(_forms.get(id(largest), ())) >= _MOST_FORMS:
                forget([largest])
            drop = functools.partial(self._forms.pop, key, None)
            form = _Form(state, make(), [weight.detach() for weight in weights], drop)
            for weight in weights:
                _watch(weight, form)
            self._forms[key] = form
        packed: Packed = form.packed
        return packed


def _watch(weight: Tensor, form: _Form) -> None:
    if id(weight) not in _forms:
        _forms[id(weight)] = weakref.WeakSet()
        weakref.finalize(weight, _bury, id(weight))
    _forms[id(weight)].add(form)


def _bury(key: int) -> None:
    for form in list(_forms.pop(key, ())):
        form.drop()


def forget(weights: Iterable[Tensor]) -> None:
    for weight in weights:
        for form in list(_forms.get(id(weight), ())):
            form.drop()


_serves = functools.cache(serves)


@torch.compiler.assume_constant_result
def _is_served(gpu: int) -> bool:
    return _serves(gpu)


def runs_on_tilework(x: Tensor) -> bool:
    served = x.is_cpu or (x.is_cuda and _is_served(x.get_device()))
    return served and x.dtype in _TYPES and x.layout == torch.strided


def is_plain_call(x: Tensor, *others: Tensor | None) -> bool:
    """Whether nothing needs to see the call: no autograd, autocast, compiler or tensor subclass."""
    return not (
        torch.compiler.is_compiling()
        or type(x) is not Tensor
        or torch.is_autocast_enabled("cuda" if x.is_cuda else "cpu")
        or forward_ad._current_level >= 0
        or torch._C._are_functorch_transforms_active()
        or (
            torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in (x, *others))
        )
    )


def is_watchable(*parameters: Tensor | None) -> bool:
    """Whether they last from call to call, and count their edits."""
    return all(t is None or (type(t) is nn.Parameter and not t.is_inference()) for t in parameters)
