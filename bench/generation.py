"""Text from 4-bit models, beside ONNX Runtime and llama.cpp."""

import functools
import importlib.util
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tilework as tw
from bench import language_models, timing
from bench.case import Calls, Case, Measure
from bench.generators import ENGINES, Generator

FOLDER = Path("build/decoders")
CONTEXTS, PROMPTS, TOKENS = (32, 1024, 4096), (32, 512, 2048), 16
PEERS = tuple(ENGINES)[1:]
MEASURES = [
    Measure("Tilework over the faster of ONNX Runtime and llama.cpp", PEERS, ("Tilework",)),
    *(Measure(f"Tilework over {peer}", (peer,), ("Tilework",)) for peer in PEERS),
]
alternate = timing.alternate_models

_TEXT = np.random.default_rng(0).integers(3, 16384, max(CONTEXTS) + TOKENS).tolist()


def cases() -> Iterator[Case]:
    """A case of tokens times 16 of them, so that each has a new length."""
    for family in language_models.FAMILIES:
        for kind, lengths, prepare in (("prompt", PROMPTS, _prompt), ("tokens", CONTEXTS, _tokens)):
            for length in lengths:
                name, call = f"{family}.{kind}.{length}", functools.partial(prepare, family, length)
                yield Case("generation", name, kind, "int4", 1, 0, 0, call)


def _print_starts(family: str, path: Path, engines: list[str], threads: int) -> None:
    """From fresh processes that take turns, since the first may find the file out of the cache."""
    starts: dict[str, list[list[float]]] = {engine: [] for engine in engines}
    for engine in 3 * engines:
        command = sys.executable, "-m", "bench.generators", engine, path, str(threads)
        printed = subprocess.run(command, capture_output=True, check=True).stdout
        starts[engine].append(json.loads(printed))
    for engine, samples in starts.items():
        seconds, megabytes = np.median(samples, axis=0)
        print(f"{family}, {engine}: {seconds * 1e3:.0f} ms to the first token, {megabytes:.0f} MB")


@functools.lru_cache(1)
def _generators(family: str) -> dict[str, Generator]:
    source, threads = language_models.checkpoint(family, FOLDER), tw.get_num_threads()
    path = language_models.build(source, FOLDER / family / "int4", "prune_lm_head=true")
    engines = list(ENGINES)
    if importlib.util.find_spec("llama_cpp"):
        language_models.write_gguf(source, FOLDER / family / "q4_0.gguf")
    else:
        print("llama.cpp is left out; `pip install llama-cpp-python gguf` builds it.")
        engines.remove("llama.cpp")
    _print_starts(family, path, engines, threads)
    generators = {engine: ENGINES[engine](path, threads, 4352) for engine in engines}
    scores = [each.scores_after(_TEXT[:32], 0) for each in generators.values()]
    # Each rounds its activations, and llama.cpp its weights, in a way of its own.
    if np.corrcoef(scores).min() < 0.95:
        raise RuntimeError(f"the engines disagree on {family}: {np.corrcoef(scores)[0]}")
    return generators


def _prompt(family: str, length: int) -> Calls:
    generators = _generators(family).items()
    return {name: functools.partial(g.scores_after, _TEXT[:length], 0) for name, g in generators}


def _tokens(family: str, context: int) -> Calls:
    def generate(generator: Generator) -> None:
        for past in range(context, context + TOKENS):
            generator.scores_after(_TEXT[past : past + 1], past)

    generators = _generators(family)
    for generator in generators.values():
        generator.scores_after(_TEXT[:context], 0)
    return {name: functools.partial(generate, each) for name, each in generators.items()}
