"""Language models beside ONNX Runtime, with a new shape on every run: `python -m bench.decoders`.

The models are optimum's exports. Making them takes a few minutes the first time.
"""

import argparse
import functools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import numpy as np
import onnxruntime
from onnxruntime.quantization import quantize_dynamic

import tilework.onnx
from bench.engines import Inputs
from bench.timing import alternate

FOLDER = Path("build/decoders")
PROMPT, TOKENS = 32, 32
ENGINES = {"Tilework": tilework.onnx, "ONNX Runtime": onnxruntime}

# optimum needs an older transformers than the other benchmarks, so it gets a folder of its own.
_OPTIMUM = [
    "optimum-onnx",
    "optimum==2.1.*",
    "transformers<4.58",
    "huggingface_hub<1",
    "tokenizers==0.22.1",
    "requests",
    "urllib3",
    "charset_normalizer",
]


def optimum_environment(folder: Path) -> dict[str, str]:
    """For a process that imports optimum, which is installed the first time."""
    tools = folder / "optimum"
    if not tools.exists():
        install = ["pip", "install", "--quiet", "--no-deps", "--target", str(tools)]
        subprocess.run([sys.executable, "-m", *install, *_OPTIMUM], check=True)
    return {**os.environ, "PYTHONPATH": str(tools)}


def export(folder: Path, name: str, task: str, file: str) -> Path:
    output = folder / Path(name).name
    if not (output / file).exists():
        task += "" if task == "feature-extraction" else "-with-past"
        command = ["optimum.exporters.onnx", "-m", name, "--task", task]
        subprocess.run(
            [
                sys.executable,
                "-m",
                *command,
                "--library-name",
                "transformers",
                "--no-post-process",
                str(output),
            ],
            env=optimum_environment(folder),
            check=True,
        )
    return output / file


def _smol(folder: Path) -> Path:
    return export(folder, "HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation", "model.onnx")


def _smol_int8(folder: Path) -> Path:
    path = _smol(folder).with_name("int8.onnx")
    if not path.exists():
        quantize_dynamic(_smol(folder), path)
    return path


def _decoder(name: str, task: str, file: str) -> Callable[[Path], Path]:
    return functools.partial(export, name=name, task=task, file=file)


def _minilm(file: str) -> Callable[[Path], Path]:
    return lambda _: Path(huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", file))


class Model(NamedTuple):
    path: Callable[[Path], Path]
    encoder_length: int = 0


_WITH_PAST = "decoder_with_past_model.onnx"
MODELS = {
    "SmolLM2": Model(_smol),
    "SmolLM2 int8": Model(_smol_int8),
    "GPT-2": Model(_decoder("openai-community/gpt2", "text-generation", "model.onnx")),
    "T5": Model(_decoder("google-t5/t5-small", "text2text-generation", _WITH_PAST), 64),
    "Whisper": Model(
        _decoder("openai/whisper-tiny", "automatic-speech-recognition", _WITH_PAST), 1500
    ),
    "MiniLM": Model(_minilm("onnx/model.onnx")),
    "MiniLM int8": Model(_minilm("onnx/model_quantized.onnx")),
}


def _first_cache(session: Any, encoder_length: int) -> Inputs:
    random, cache = np.random.default_rng(0), {}
    for port in session.get_inputs():
        if port.name.startswith("past"):
            length = encoder_length if ".encoder." in port.name else PROMPT
            shape = 1, port.shape[1], length, port.shape[3]
            cache[port.name] = random.standard_normal(shape, np.float32)
    return cache


def generator(session: Any, encoder_length: int) -> Callable[[int], Any]:
    """A call that decodes so many tokens after the prompt, and returns the last one's logits."""
    first = _first_cache(session, encoder_length)
    names = [port.name for port in session.get_inputs() if port.name not in first]
    pasts = [port.name.replace("present", "past_key_values") for port in session.get_outputs()[1:]]

    def generate(tokens: int) -> Any:
        cache = dict(first)
        for at in range(PROMPT, PROMPT + tokens):
            known = {
                "input_ids": np.array([[7 * at]]),
                "position_ids": np.array([[at]]),
                "cache_position": np.array([at]),
                "attention_mask": np.ones((1, at + 1), np.int64),
                "encoder_attention_mask": np.ones((1, encoder_length), np.int64),
            }
            logits, *presents = session.run(None, cache | {name: known[name] for name in names})
            cache.update(zip(pasts, presents, strict=True))
        return logits

    return generate


def querier(session: Any) -> Callable[[int], Any]:
    """A call that embeds so many queries, of 5 to 36 tokens, and returns the last one's result."""
    random = np.random.default_rng(0)
    queries = [random.integers(1000, 9000, (1, 5 + n)) for n in random.permutation(TOKENS)]

    def embed(count: int) -> Any:
        for ids in queries[:count]:
            masks = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            (states,) = session.run(None, {"input_ids": ids, **masks})
        return states

    return embed


def _load(engine: str, path: Path, model: Model, threads: int) -> Callable[[int], Any]:
    options = ENGINES[engine].SessionOptions()
    options.intra_op_num_threads = threads
    session = ENGINES[engine].InferenceSession(str(path), options, ["CPUExecutionProvider"])
    if any(port.name.startswith("past") for port in session.get_inputs()):
        return generator(session, model.encoder_length)
    return querier(session)


def _row(name: str, folder: Path, threads: int, rounds: int) -> str:
    model = MODELS[name]
    path, calls, results = model.path(folder), {}, []
    loading: dict[str, list[float]] = {engine: [] for engine in ENGINES}
    for engine in 3 * list(ENGINES):
        start = time.perf_counter()
        call = _load(engine, path, model, threads)
        call(1)
        loading[engine].append(time.perf_counter() - start)
        del call  # or the next session would share its weights
    load, peers_load = map(statistics.median, loading.values())
    for engine in ENGINES:
        call = _load(engine, path, model, threads)
        results.append(call(2).ravel())
        calls[engine] = functools.partial(call, TOKENS)
    # Rounding to 8 bits magnifies any difference in the last place.
    if np.corrcoef(results)[0, 1] < (0.95 if "int8" in name else 0.999999):
        raise AssertionError(f"the engines disagree on {name}")
    ours, theirs = (seconds / TOKENS for seconds in alternate(calls, rounds).values())
    return (
        f"| {name} | {ours * 1e3:.2f} | {theirs * 1e3:.2f} | {theirs / ours:.2f}x "
        f"| {load * 1e3:.0f} | {load / peers_load:.2f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"of {', '.join(MODELS)}; by default all")
    parser.add_argument("--folder", type=Path, default=FOLDER, help="of exports")
    parser.add_argument("--threads", type=int, default=tilework.get_num_threads())
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    print("| Model | ms | ONNX Runtime | Speed-up | Load, ms | Over ONNX Runtime's |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in arguments.models or MODELS:
        print(_row(name, arguments.folder, arguments.threads, arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
