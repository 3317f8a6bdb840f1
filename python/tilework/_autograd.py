"""Hands a call to PyTorch's operators once the native module has seen a tensor with a gradient."""

from typing import Any


def through_autograd(name: str, out: object, *arguments: object) -> Any:
    from tilework.torch import _route  # by now the caller has imported PyTorch

    return _route.call(name, out, *arguments)
