"""Speech, optimised encoders and loops beside ONNX Runtime: `python -m bench.exported`.

Each run has another length. Making the models takes a few minutes the first time.
"""

import argparse
import functools
import logging
import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import numpy as np
import onnx.parser
import torch
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

import onnx
import tilework.onnx
from bench import decoders
from bench.engines import Inputs, onnx_runtime_session
from bench.timing import alternate

_OPTIMISE = """
import sys
from optimum.onnxruntime import AutoOptimizationConfig, ORTOptimizer
_, source, level, folder = sys.argv
ORTOptimizer.from_pretrained(source).optimize(getattr(AutoOptimizationConfig, level)(), folder)
"""


def _published(repository: str, file: str) -> Callable[[Path], Path]:
    return lambda _: Path(huggingface_hub.hf_hub_download(repository, file))


def _minilm(folder: Path) -> Path:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    return decoders.export(folder, name, "feature-extraction", "model.onnx")


def _optimised(level: str, folder: Path) -> Path:
    path = folder / f"MiniLM-{level}" / "model_optimized.onnx"
    if not path.exists():
        command = [sys.executable, "-c", _OPTIMISE, _minilm(folder).parent, level, path.parent]
        subprocess.run(command, env=decoders.optimum_environment(folder), check=True)
    return path


def _in_4_bits(make: Callable[[Any], Any], name: str, folder: Path) -> Path:
    path = folder / f"MiniLM-{name}.onnx"
    if not path.exists():
        quantiser = make(onnx.load(_minilm(folder)))
        quantiser.process()
        quantiser.model.save_model_to_file(str(path))
    return path


class _Repeats(torch.nn.Module):
    def forward(self, x: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
        return torch.repeat_interleave(x, counts, dim=0)


def _from_torch(name: str, folder: Path) -> Path:
    torch.manual_seed(0)
    module = torch.nn.EmbeddingBag(5000, 64) if name == "EmbeddingBag" else _Repeats()
    example = {key: torch.from_numpy(x) for key, x in MODELS[name].inputs(5).items()}
    path = folder / f"{name}.onnx"
    folder.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that this exporter is the older one
        torch.onnx.export(
            module.eval(),
            tuple(example.values()),
            path,
            dynamo=False,
            input_names=list(example),
            dynamic_axes={key: {0: f"{key}_length"} for key in example},
        )
    return path


def _counter(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    text = """<ir_version: 8, opset_import: ["" : 17]>
    counter (int64 turns, float[8] x) => (float[8] y, float[N, 8] all) {
        y, all = Loop (turns, "", x) <body = turn (int64 i, bool go, float[8] a)
                                              => (bool goes, float[8] c, float[8] row) {
            goes = Identity (go)  b = Add (a, x)  c = Tanh (b)  row = Identity (c)
        }>
    }"""
    onnx.save(onnx.parser.parse_model(text), path := folder / "counter.onnx")
    return path


def _normal(*shape: int) -> Any:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def _integers(low: int, high: int, *shape: int) -> Any:
    return np.random.default_rng(shape).integers(low, high, shape)


def _piper_inputs(length: int) -> Inputs:
    """Without noise, so that engines can be compared. It is still drawn."""
    scales = np.array([0, 1, 0], np.float32)
    ids = _integers(14, 60, 1, length)
    return {"input": ids, "input_lengths": np.array([length]), "scales": scales}


@functools.cache
def _kokoro_voice() -> Any:
    """The mean voice of its training, as the layers that read a style show it.

    Their weights learnt along the style what their biases learnt along 1. Under a random style,
    the sound's peaks pass 100 in any engine.
    """
    model = onnx.load(MODELS["Kokoro"].path(Path()))
    stored = {t.name: onnx.numpy_helper.to_array(t) for t in model.graph.initializer}
    layers = [name.removesuffix("weight") for name in stored if name.endswith(".fc.weight")]
    halves = [
        sum(stored[f"{n}bias"] @ stored[f"{n}weight"] for n in layers if n.startswith(part))
        for part in ("decoder", "encoder")
    ]
    return np.concatenate([half / np.linalg.norm(half) for half in halves])[None]


def _kokoro_inputs(length: int) -> Inputs:
    """The first phonemes of "Hello world, how are you?"."""
    ids = 50, 83, 54, 156, 31, 16, 65, 156, 87, 123, 54, 46, 3, 16, 50, 157, 39, 16, 69, 123, 16
    phonemes = np.array([[0, *(*ids, 52, 63, 6)[:length], 0]])
    return {"input_ids": phonemes, "style": _kokoro_voice(), "speed": np.ones(1, np.float32)}


def _query(length: int) -> Inputs:
    ids = _integers(1000, 9000, 1, length)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}


def _bags(count: int) -> Inputs:
    sizes = _integers(1, 20, count)
    return {"ids": _integers(0, 5000, sizes.sum()), "offsets": np.cumsum(sizes) - sizes}


def _rows(count: int) -> Inputs:
    return {"x": _normal(count, 64), "counts": _integers(1, 9, count)}


class Model(NamedTuple):
    path: Callable[[Path], Path]
    inputs: Callable[[int], Inputs]
    lengths: range
    least_correlation: float = 0.99999


_KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
_PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_QUERIES, _TURNS = range(5, 37), range(40, 72)
_BLOCKS = functools.partial(MatMulNBitsQuantizer, block_size=32, is_symmetric=True)
_BNB = functools.partial(MatMulBnb4Quantizer, quant_type=1, block_size=64)
# tf2onnx's export of keras.layers.GRU(64, return_sequences=True) on 32 features, seeded.
_KERAS = Path(__file__).parent / "workloads/keras_gru.onnx"
MODELS = {
    "Piper": Model(_published(*_PIPER), _piper_inputs, range(40, 57)),
    "Kokoro": Model(_published(_KOKORO, "onnx/model.onnx"), _kokoro_inputs, range(12, 16), 0.99),
    "Kokoro int8": Model(
        _published(_KOKORO, "onnx/model_quantized.onnx"), _kokoro_inputs, range(12, 16), 0.99
    ),
    "MiniLM O2": Model(functools.partial(_optimised, "O2"), _query, _QUERIES),
    "MiniLM O3": Model(functools.partial(_optimised, "O3"), _query, _QUERIES),
    "MiniLM O4": Model(functools.partial(_optimised, "O4"), _query, _QUERIES, 0.9999),
    "MiniLM q4": Model(functools.partial(_in_4_bits, _BLOCKS, "q4"), _query, _QUERIES),
    "MiniLM bnb4": Model(functools.partial(_in_4_bits, _BNB, "bnb4"), _query, _QUERIES),
    "Keras GRU": Model(lambda _: _KERAS, lambda n: {"x": _normal(1, n, 32)}, _TURNS),
    "EmbeddingBag": Model(functools.partial(_from_torch, "EmbeddingBag"), _bags, _TURNS),
    "repeat_interleave": Model(functools.partial(_from_torch, "repeat_interleave"), _rows, _TURNS),
    "A loop of two nodes": Model(
        _counter, lambda n: {"turns": np.array(n), "x": _normal(8)}, range(1000, 1020)
    ),
}


def sessions_of(name: str, folder: Path, threads: int) -> dict[str, Any]:
    path, options = MODELS[name].path(folder), tilework.onnx.SessionOptions()
    options.intra_op_num_threads = threads
    ours = tilework.onnx.InferenceSession(path, options)
    return {"Tilework": ours, "ONNX Runtime": onnx_runtime_session(path, threads)}


def check(name: str, ours: Any, theirs: Any) -> None:
    # Rounding to 8 bits can move a phoneme's length by a frame.
    slack = 0.05 * theirs.size if name == "Kokoro int8" else 0
    if ours.ndim != theirs.ndim or abs(ours.size - theirs.size) > slack:
        raise AssertionError(f"{name} gives {ours.shape} here, and {theirs.shape} in ONNX Runtime")
    if name.startswith("Kokoro"):
        ours, theirs = (spectrogram(sound).mean(0) for sound in (ours, theirs))
    correlation = np.corrcoef(ours.ravel(), theirs.ravel())[0, 1]
    if not correlation >= MODELS[name].least_correlation:
        raise AssertionError(f"the engines' results for {name} correlate by {correlation}")


def spectrogram(sound: Any) -> Any:
    """Kokoro feeds on the phases of rounding noise, so no two engines agree sample by sample."""
    frames = np.lib.stride_tricks.sliding_window_view(sound.ravel(), 512)[::256]
    return np.log(abs(np.fft.rfft(frames * np.hanning(512))) + 1e-2)


def _row(name: str, folder: Path, threads: int, rounds: int) -> str:
    sessions = sessions_of(name, folder, threads)
    feeds = [MODELS[name].inputs(length) for length in MODELS[name].lengths]
    check(name, *(session.run(None, feeds[0])[0] for session in sessions.values()))

    def run_all(session: Any) -> None:
        for inputs in feeds:
            session.run(None, inputs)

    calls = {engine: functools.partial(run_all, session) for engine, session in sessions.items()}
    ours, theirs = (seconds / len(feeds) for seconds in alternate(calls, rounds).values())
    return f"| {name} | {ours * 1e3:.4g} | {theirs * 1e3:.4g} | {theirs / ours:.2f}x |"


def main() -> None:
    logging.disable(logging.INFO)  # which importing the quantisers turns on
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"of {', '.join(MODELS)}; by default all")
    parser.add_argument("--folder", type=Path, default=decoders.FOLDER, help="of exports")
    parser.add_argument("--threads", type=int, default=tilework.get_num_threads())
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    print("| Model | ms | ONNX Runtime | Speed-up |\n| --- | --- | --- | --- |")
    for name in arguments.models or MODELS:
        print(_row(name, arguments.folder, arguments.threads, arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
