"""Programs on ONNX Runtime that know nothing of Tilework, and how to run them with and without it.

`python -m bench.programs` times each both ways. The packages are installed the first time.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from bench import decoders

NAMES = (
    "fastembed",
    "sentence-transformers",
    "optimum, SmolLM2",
    "optimum, Whisper",
    "magika",
    "RapidOCR",
    "piper",
)
# Without their dependencies, which would bring other versions of ONNX Runtime and PyTorch.
_PACKAGES = [
    *("fastembed", "loguru", "mmh3", "py-rust-stemmers", "magika", "python-dotenv", "click"),
    *("piper-tts", "pathvalidate", "sentence-transformers<5.2", "scikit-learn", "joblib"),
    *("threadpoolctl", "cloudpickle", "narwhals", "skl2onnx"),
]


def environment(folder: Path) -> dict[str, str]:
    if not (packages := folder / "programs").exists():
        install = ["pip", "install", "--quiet", "--no-deps", "--target", str(packages)]
        subprocess.run([sys.executable, "-m", *install, *_PACKAGES], check=True)
    settings = decoders.optimum_environment(folder)
    return settings | {"PYTHONPATH": os.pathsep.join([settings["PYTHONPATH"], str(packages)])}


def run(name: str, folder: Path, *, patched: bool, rounds: int) -> tuple[Any, float, str]:
    """Its result, the median seconds of one call, and what it wrote to standard error."""
    command = [Path(__file__).with_name("script.py"), name, folder, str(rounds)]
    before = ["-m", "tilework", "exec", "--explain"] if patched else []
    done = subprocess.run(
        [sys.executable, *before, *command], env=environment(folder), capture_output=True, text=True
    )
    if done.returncode != 0:
        raise RuntimeError(f"{name} failed: {done.stderr[-2000:]}")
    result, seconds = json.loads(done.stdout.splitlines()[-1])
    return result, seconds, done.stderr


def compare(name: str, folder: Path, rounds: int) -> tuple[float, float]:
    """The seconds with Tilework and without, once the results have been found the same."""
    ours, seconds, report = run(name, folder, patched=True, rounds=rounds)
    theirs, plain_seconds, _ = run(name, folder, patched=False, rounds=rounds)
    if "Tilework runs" not in report or "Tilework runs 0 " in report or "EP Error" in report:
        raise AssertionError(f"{name} did not run on Tilework: {report[-2000:]}")
    if np.asarray(ours).dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.abs(theirs).max())
    elif ours != theirs:
        raise AssertionError(f"{name} gives {ours} with Tilework, and {theirs} without")
    return seconds, plain_seconds
