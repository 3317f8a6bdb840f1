"""Each engine's way to run a decoder. As a program, it reports one's loading time and memory."""

import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np


class Generator(Protocol):
    def scores_after(self, tokens: Sequence[int], past: int) -> Any:
        """Keeps the first `past` positions, adds the tokens, and scores only the last."""


def _text_inputs(tokens: Sequence[int], past: int) -> dict[str, Any]:
    mask = np.ones((1, past + len(tokens)), np.int64)
    return {"input_ids": np.array([tokens]), "attention_mask": mask}


class Tilework:
    def __init__(self, path: Path, threads: int, capacity: int) -> None:
        import tilework.onnx

        self._session = tilework.onnx.load(path, threads=threads)
        self._state = self._session.new_state()

    def scores_after(self, tokens: Sequence[int], past: int) -> Any:
        self._state.truncate(past)
        return self._session.run(_text_inputs(tokens, past), state=self._state)["logits"].ravel()


class OnnxRuntime:
    """With each past and its present bound to one buffer."""

    def __init__(self, path: Path, threads: int, capacity: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._binding, self._caches = self._session.io_binding(), []
        model = json.loads(path.with_name("genai_config.json").read_bytes())["model"]
        decoder = model["decoder"]
        self._logits = np.empty((1, 1, model["vocab_size"]), np.float32)
        logits = onnxruntime.OrtValue.ortvalue_from_numpy(self._logits)
        self._binding.bind_ortvalue_output("logits", logits)
        shape = 1, decoder["num_key_value_heads"], capacity, decoder["head_size"]
        for port in self._session.get_inputs():
            if port.name.startswith("past"):
                cache = onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros(shape, np.float32))
                self._caches.append(cache)
                self._binding.bind_ortvalue_input(port.name, cache)
                present = port.name.replace("past_key_values", "present")
                self._binding.bind_ortvalue_output(present, cache)

    def scores_after(self, tokens: Sequence[int], past: int) -> Any:
        inputs = _text_inputs(tokens, past)
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, array)
        self._session.run_with_iobinding(self._binding)
        return self._logits.ravel().copy()


class LlamaCpp:
    """Through its C calls, with its own defaults."""

    def __init__(self, path: Path, threads: int, capacity: int) -> None:
        import llama_cpp as c

        self._c = c
        c._logger.set_verbose(False)
        c.llama_backend_init()
        file = bytes(path.parent.with_name("q4_0.gguf"))
        self._model = c.llama_model_load_from_file(file, c.llama_model_default_params())
        options = c.llama_context_default_params()
        options.n_ctx = options.n_batch = capacity
        options.n_threads = options.n_threads_batch = threads
        self._context = c.llama_init_from_model(self._model, options)
        self._vocabulary = c.llama_vocab_n_tokens(c.llama_model_get_vocab(self._model))

    def __del__(self) -> None:
        self._c.llama_free(self._context)
        self._c.llama_model_free(self._model)

    def scores_after(self, tokens: Sequence[int], past: int) -> Any:
        c = self._c
        c.llama_memory_seq_rm(c.llama_get_memory(self._context), 0, past, -1)
        ids = (c.llama_token * len(tokens))(*tokens)
        if c.llama_decode(self._context, c.llama_batch_get_one(ids, len(tokens))) != 0:
            raise RuntimeError("llama.cpp failed to decode")
        logits = c.llama_get_logits_ith(self._context, -1)
        return np.ctypeslib.as_array(logits, (self._vocabulary,)).copy()


ENGINES = {"Tilework": Tilework, "ONNX Runtime": OnnxRuntime, "llama.cpp": LlamaCpp}
_MODULES = {"Tilework": "tilework.onnx", "ONNX Runtime": "onnxruntime", "llama.cpp": "llama_cpp"}


def _peak_megabytes() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def _report_start(engine: str, path: str, threads: str) -> None:
    """The seconds to the first token after a prompt of 32, and the MB that they add to the peak."""
    __import__(_MODULES[engine])
    before, start = _peak_megabytes(), time.perf_counter()
    generator = ENGINES[engine](Path(path), int(threads), 4352)
    generator.scores_after(range(100, 132), 0)
    print(json.dumps([time.perf_counter() - start, _peak_megabytes() - before]))


if __name__ == "__main__":
    _report_start(*sys.argv[1:])
