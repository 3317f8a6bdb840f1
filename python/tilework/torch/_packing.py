"""Keeps a weight packed for as long as the tensors that it was made from stay as they are."""

import functools
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.optim.optimizer import register_optimizer_step_post_hook

import tilework as tw
from tilework._runtime import serves

Layer = TypeVar("Layer", bound=tw.Conv2d | tw.Linear | None)
_MOST_FORMS = 16  # of one weight
_TYPES = (torch.float32, torch.float16, torch.bfloat16)
_fused_steps = 0


def _note_step(optimiser: torch.optim.Optimizer, *_: object) -> None:
    """Fused optimisers write parameters without counting an edit."""
    global _fused_steps
    _fused_steps += any(group.get("fused") for group in optimiser.param_groups)


register_optimizer_step_post_hook(_note_step)


class _Form(NamedTuple):
    state: object
    layer: Any
    sources: list[Tensor]  # while their memory is held, no other tensor can have their addresses


_forms: dict[int, dict[Hashable, _Form]] = {}  # by the id of a live weight, and by settings


def packed(
    weight: Tensor, others: Sequence[Tensor | None], settings: Hashable, make: Callable[[], Layer]
) -> Layer:
    """What `make` gave for these settings, unless one of the tensors has changed since."""
    forms = _forms.get(id(weight))
    if forms is None:
        forms = _forms[id(weight)] = {}
        weakref.finalize(weight, _forms.pop, id(weight), None)
    sources = weight, *others
    edits = [None if t is None else (t._version, t.data_ptr()) for t in sources]
    state = edits, weight.shape, _fused_steps
    form = forms.get(settings)
    if form is None or form.state != state:
        if len(forms) >= _MOST_FORMS:
            forms.clear()
        form = forms[settings] = _Form(
            state, make(), [t.detach() for t in sources if t is not None]
        )
    layer: Layer = form.layer
    return layer


def forget(weights: Iterable[Tensor]) -> None:
    for weight in weights:
        _forms.get(id(weight), {}).clear()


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
