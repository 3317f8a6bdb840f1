"""Keeps frozen weights packed, until PyTorch counts an edit of one or the weight is dropped."""

import functools
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_post_hook

Packed = TypeVar("Packed")
_MOST_FORMS = 16  # of a form's largest weight; a small one may be shared by every layer
_MARK = "_tilework_mark"
_fused_steps = 0


def _note_step(optimiser: torch.optim.Optimizer, *_: object) -> None:
    """Fused optimisers write parameters without counting an edit."""
    global _fused_steps
    _fused_steps += any(group.get("fused") for group in optimiser.param_groups)


register_optimizer_step_post_hook(_note_step)


def check_freeze(owner: str, freeze: object) -> None:
    """A text such as "False" would be true."""
    if not isinstance(freeze, bool):
        raise TypeError(f"{owner}: freeze is {freeze!r}; expected True or False")


def stamps_of(weights: Sequence[Tensor]) -> tuple[list[int], list[int]]:
    """One of a weight's two changes with every edit that PyTorch counts."""
    return [each._version for each in weights], [each.data_ptr() for each in weights]


@dataclass(eq=False)
class _Form:
    state: object
    packed: Any
    sources: list[Tensor]  # while their memory is held, no other tensor can have their addresses
    drop: Callable[[], object]


_forms: dict[int, weakref.WeakSet[_Form]] = {}  # by the id of the mark of a weight in them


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
            if largest is not None and len(forms_of(largest)) >= _MOST_FORMS:
                forget([largest])
            drop = functools.partial(self._forms.pop, key, None)
            form = _Form(state, make(), [weight.detach() for weight in weights], drop)
            for weight in weights:
                _watch(weight, form)
            self._forms[key] = form
        packed: Packed = form.packed
        return packed


def _watch(weight: Tensor, form: _Form) -> None:
    # `swap_tensors` refuses a tensor with a weak reference, so that goes to a mark which lives as
    # long as the weight. An empty set is one that `torch.load` accepts in a pickled parameter.
    mark = vars(weight).setdefault(_MARK, set())
    if id(mark) not in _forms:
        _forms[id(mark)] = weakref.WeakSet()
        weakref.finalize(mark, _bury, id(mark))
    _forms[id(mark)].add(form)


def forms_of(weight: Tensor) -> list[_Form]:
    return list(_forms.get(id(vars(weight).get(_MARK)), ()))


def _bury(key: int) -> None:
    for form in list(_forms.pop(key, ())):
        form.drop()


def forget(weights: Iterable[Tensor]) -> None:
    for weight in weights:
        for form in forms_of(weight):
            form.drop()
