"""The subclasses that modules are given in place of their own classes.

Changing a module's class, unlike wrapping it or setting its `forward`, keeps its `state_dict`,
its attributes and `isinstance`, and a copy of it does not call the original.
"""

import functools
from collections.abc import Callable
from typing import Any


@functools.cache
def subclass(base: type, bases: tuple[type, ...], rebuild: Callable[..., Any], *given: Any) -> Any:
    """A class with these `bases` and the name of `base`.

    Pickle cannot find it by that name, so an instance is stored as `rebuild(*given)` and its state.
    """

    def reduce(self: Any, protocol: int) -> tuple[Any, ...]:
        return rebuild, given, self.__getstate__()

    return type(base.__name__, bases, {"__reduce_ex__": reduce, "__module__": base.__module__})
