"""`accelerate`, which changes the classes of a model's modules and nothing else."""

import copy
from typing import Any, TypeVar

from torch import Tensor, nn
from torch.nn.modules.lazy import LazyModuleMixin
from torch.nn.utils import parametrize
from torch.overrides import TorchFunctionMode

from tilework._conv2d import Algorithm, check_algorithm
from tilework.torch._conv2d import Conv2d
from tilework.torch._fusion import Fusing
from tilework.torch._packing import check_freeze, forget
from tilework.torch._subclass import subclass

Model = TypeVar("Model", bound=nn.Module)
_PICKLE_FORMAT = 1


def accelerate(
    model: Model,
    *,
    fuse: bool = False,
    inplace: bool = False,
    algorithm: Algorithm = "auto",
    freeze: bool = False,
) -> Model:
    """A copy of `model` whose convolutions run on Tilework, with the same `state_dict`.

    Subclasses of `nn.Conv2d` that have their own `forward` stay as they are.

    Args:
        fuse: In eval mode under `torch.no_grad()`, run the model through Tilework's back end
            of `torch.compile`. TorchDynamo captures it on its first such call.
        inplace: Change `model` itself, so that an optimiser keeps its parameters.
        algorithm: `"direct"` keeps every convolution from using a transform such as Winograd.
        freeze: A promise that the weights change only in ways that PyTorch counts, so that they
            can stay packed and folded. Without it, each call reads them as they are.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"accelerate: model is a {type(model).__name__}; expected an nn.Module")
    check_algorithm("accelerate", algorithm)
    check_freeze("accelerate", freeze)
    if not inplace:
        with _CopyingComputedTensors():
            model = copy.deepcopy(model)
    classes: dict[nn.Module, type] = {module: type(module) for module in model.modules()}
    try:
        for module in filter(_is_ordinary_conv, classes):
            module.__class__ = _class_with("Conv2d", classes[module])
        if fuse and not isinstance(model, nn.Conv2d | Fusing):
            model.__class__ = _class_with("Fusing", classes[model])
    except BaseException:
        for module, original in classes.items():
            module.__class__ = original
        raise
    for module in classes:
        if isinstance(module, Conv2d) and algorithm == "direct":
            module.algorithm = algorithm
        if isinstance(module, Conv2d | Fusing):
            module._keeps_weights = freeze
            vars(module).pop("_captured", None)
    forget([*model.parameters(), *model.buffers()])
    return model


class _CopyingComputedTensors(TorchFunctionMode):
    """Pruning and `weight_norm` leave weights that autograd computed, which refuse to be copied."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return function(*args, **(kwargs or {}))


def _is_ordinary_conv(module: nn.Module) -> bool:
    return (
        isinstance(module, nn.Conv2d)
        and type(module).forward is nn.Conv2d.forward
        and type(module)._conv_forward is nn.Conv2d._conv_forward
        # These two change the module's class themselves.
        and not isinstance(module, LazyModuleMixin)
        and not parametrize.is_parametrized(module)
    )


def _class_with(mixin: str, base: type) -> Any:
    if base is nn.Conv2d:
        return Conv2d
    bases = (Fusing, base) if mixin == "Fusing" else (base, Conv2d)
    return subclass(base, bases, _restore, _PICKLE_FORMAT, mixin, base)


def _restore(format: int, mixin: str, base: type) -> Any:
    """Stored pickles call this function by its name and path."""
    if format > _PICKLE_FORMAT:
        raise ValueError(
            f"accelerate: the pickle has format {format}, from a later Tilework; "
            f"expected at most {_PICKLE_FORMAT}"
        )
    return object.__new__(_class_with(mixin, base))
