"""Puts Tilework inside the real ONNX Runtime, as a plug-in execution provider."""

import functools
import importlib
import importlib.util
import inspect
import re
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

_NAME, _CPU = "TileworkExecutionProvider", "CPUExecutionProvider"
_OLDEST = 1, 26  # the first that takes a plug-in by its name

_lock = threading.Lock()
_patched_options: dict[str, str] = {}  # empty until ONNX Runtime is patched


def get_ep_name() -> str:
    return _NAME


def get_library_path() -> str:
    """For `onnxruntime.register_execution_provider_library`."""
    package = importlib.util.find_spec("tilework_provider")
    for folder in (package and package.submodule_search_locations) or ():
        if (path := Path(folder, "libtilework_provider.so")).exists():
            return str(path)
    raise ImportError(
        "the provider for ONNX Runtime is not installed; in Tilework's source folder, run "
        "`pip install ./provider`"
    )


def patch_onnxruntime(*, explain: bool = False) -> None:
    """Makes every later session of ONNX Runtime prefer Tilework to its own CPU provider.

    With `explain`, each prints to standard error which nodes it leaves to ONNX Runtime, and why.
    """
    ort = importlib.import_module("onnxruntime")
    if tuple(map(int, re.findall(r"\d+", ort.__version__)[:2])) < _OLDEST:
        raise ImportError(
            f"ONNX Runtime is {ort.__version__}; expected {_OLDEST[0]}.{_OLDEST[1]} or later"
        )
    with _lock:
        if not _patched_options:
            if all(device.ep_name != _NAME for device in ort.get_ep_devices()):
                ort.register_execution_provider_library(_NAME, get_library_path())
            session = ort.InferenceSession
            session.__init__ = _preferring_ours(session.__init__)
            session.set_providers = _preferring_ours(session.set_providers)
        _patched_options["explain"] = str(int(explain))


def _preferring_ours(method: Callable[..., None]) -> Callable[..., None]:
    signature = inspect.signature(method)

    @functools.wraps(method)
    def patched(self: Any, *arguments: Any, **keywords: Any) -> None:
        call = signature.bind(self, *arguments, **keywords)
        given = call.arguments
        is_new = "sess_options" in signature.parameters
        options = given.get("sess_options") if is_new else self.get_session_options()
        providers = given.get("providers") or [_CPU]
        if _can_join(providers, options, is_new):
            names = [each[0] if isinstance(each, tuple) else each for each in providers]
            at = names.index(_CPU) if _CPU in names else len(names)
            ours = _patched_options | {
                "threads": str(max(getattr(options, "intra_op_num_threads", 0), 0))
            }
            beside = given.get("provider_options") if given.get("providers") else None
            given["providers"] = [
                *providers[:at],
                _NAME if beside else (_NAME, ours),
                *providers[at:],
            ]
            given["provider_options"] = [*beside[:at], ours, *beside[at:]] if beside else None
        method(*call.args, **call.kwargs)

    return patched


def _can_join(providers: Any, options: Any, is_new: bool) -> bool:
    if not isinstance(providers, Sequence) or isinstance(providers, str):
        return False  # for ONNX Runtime to refuse
    if any(each == _NAME or (isinstance(each, tuple) and _NAME in each) for each in providers):
        return False
    # A model that is to be saved must not have our nodes.
    return options is None or not (
        options.optimized_model_filepath or (is_new and options.has_providers())
    )
