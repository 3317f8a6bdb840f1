"""ONNX Runtime's exception types. Each is also what `tilework.onnx.load` would raise."""

import contextlib
from collections.abc import Iterator

from tilework._native import UnsupportedModelError


class Fail(RuntimeError):
    """A run was terminated."""


class EPFail(RuntimeError):
    """Never raised: there is no provider to fall back from."""


class RuntimeException(MemoryError):
    """The memory limit was met."""


class InvalidArgument(ValueError, TypeError, IndexError):
    """A run refused its feeds or its outputs' names."""


class InvalidGraph(ValueError):
    """The model breaks one of ONNX's rules."""


class InvalidProtobuf(ValueError):
    """The file is truncated, or no model."""


class NoSuchFile(FileNotFoundError):
    pass


class NotImplemented(UnsupportedModelError):
    pass


@contextlib.contextmanager
def while_loading() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise NoSuchFile(error.errno, error.strerror, error.filename) from None
    except UnsupportedModelError as error:
        raise NotImplemented(*error.args) from None  # noqa: F901
    except ValueError as error:
        kind = InvalidProtobuf if "not an ONNX model" in str(error) else InvalidGraph
        raise kind(*error.args) from None
    except MemoryError as error:
        raise RuntimeException(*error.args) from None


def of_run(error: Exception, is_terminated: bool) -> Exception:
    if is_terminated:
        return Fail("Exiting due to terminate flag being set to true.")
    return (RuntimeException if isinstance(error, MemoryError) else InvalidArgument)(*error.args)
