"""What runs on a machine with a GPU, as far as it can be tried without one."""

import functools
import json
import os
import subprocess

import pytest
import torch
from helpers import ROOT

import tilework as tw
from bench.convolution import conv2d_case
from bench.gpu import conv2d, cudnn
from bench.layers import Layer
from bench.machine import Machine

MACHINE = Machine("a card", "sm_0", 1, {"torch": "1", "cudnn": "2"}, {"f32": 1e9}, 1e9)
LAYERS = [
    Layer("a", "3x3", (8, 9, 7), (6, 8, 3, 3), (1, 1), (1, 0, 2, 1), (1, 1), 1),
    Layer("b", "depthwise", (4, 9, 7), (4, 1, 3, 3), (2, 2), (1, 1, 1, 1), (1, 1), 4),
]
CASES = [
    conv2d_case("conv2d", layer, dtype, 3, functools.partial(conv2d.prepare, device="cpu"))
    for dtype in ("f16", "f32")
    for layer in LAYERS
]


def made_up_times():
    """PyTorch takes 2 and 8 us in turn, and twice that in NCHW."""
    turns = iter([2e-6, 8e-6] * 2)

    def alternate(calls):
        theirs = next(turns)
        ours = {name: 0.5e-6 if name.startswith("Conv2d") else 1e-6 for name in calls}
        return ours | {"torch nhwc": theirs, "torch nchw": 2 * theirs}

    return alternate


def test_the_table_beside_cudnn(tmp_path):
    assert cudnn.run(CASES, MACHINE, made_up_times(), tmp_path, lambda: True)
    text = (tmp_path / "cudnn.md").read_text()
    assert "| f16, batch 3, NCHW | 1.0 | 8.0 | **8.00** | 4.00 | 16.00 | a 4.00 | 16.00 |" in text
    assert "| f32, batch 3, channels-last | 1.0 | 4.0 | **4.00** | 2.00 | 8.00 |" in text
    manual, page = tmp_path / "manual.md", cudnn.MANUAL.read_text()
    manual.write_text(page)
    for _ in range(2):
        cudnn.publish(text, manual)
    assert manual.read_text().count(text) == 1
    assert manual.read_text().splitlines()[-1] == page.splitlines()[-1]


def test_a_run_that_is_cut_off_leaves_what_it_reached(tmp_path):
    def has_time():
        return len((tmp_path / "cudnn.jsonl").read_text().splitlines()) < 2

    assert not cudnn.run(CASES, MACHINE, made_up_times(), tmp_path, has_time)
    _, only = map(json.loads, (tmp_path / "cudnn.jsonl").read_text().splitlines())
    assert (only["name"], only["seconds"]["torch nchw"]) == ("a", 4e-6)
    text = (tmp_path / "cudnn.md").read_text()
    assert "| f16, batch 3, NCHW (1 of 2 layers) | 1.0 | 4.0 |" in text
    assert "| f32, batch 3, NCHW (0 of 2 layers) |  |" in text


@pytest.mark.parametrize("sample", [0, -1])
@pytest.mark.parametrize("fault", [0.5, torch.nan])
def test_a_wrong_result_is_not_timed(tmp_path, monkeypatch, sample, fault):
    right = tw.conv2d

    def wrong(x, filter, *rest):
        y = right(x, filter, *rest)
        y[sample, 1, 2, 3] += fault if len(filter) == 6 else 0
        return y

    monkeypatch.setattr(tw, "conv2d", wrong)
    assert not cudnn.run(CASES, MACHINE, made_up_times(), tmp_path, lambda: True)
    text = (tmp_path / "cudnn.md").read_text()
    assert text.count("FAILED a, ") == 2
    assert text.count("(1 of 2 layers)") == 4


@pytest.fixture
def run_parts(tmp_path):
    """Runs tools/test-gpu with a shell script for each program, and gives each part's outcome."""
    bundle = tmp_path / "a bundle"
    (bundle / "bin").mkdir(parents=True)
    (bundle / "python-tag").write_text("tag\n")

    def write(path, body):
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)

    def run(*parts, pytest="", cpp=None, gpu=True, tag="tag"):
        write(tmp_path / "nvidia-smi", f"exit {int(not gpu)}")
        write(tmp_path / "python", f'[ "$1" = -c ] && echo {tag} && exit\n{pytest}')
        if cpp:
            write(bundle / "bin/tilework_tests", cpp)
        settings = {"GPU_BUILD": str(bundle), "PYTHON": str(tmp_path / "python")}
        environment = os.environ | settings | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        done = subprocess.run([ROOT / "tools/test-gpu", *parts], env=environment, timeout=60)
        log, summary = ((bundle / f"results/{n}.txt").read_text() for n in ("log", "summary"))
        return done.returncode, [line.split()[1] for line in summary.splitlines()], log

    return run


PASSES = "echo 'a PASSED'; echo 'SKIPPED [2] conftest.py: this is about the CPU'"


@pytest.mark.parametrize(
    ("programs", "outcomes"),
    [
        ({"pytest": PASSES, "cpp": "echo '[       OK ] a'"}, ["passed", "passed"]),
        ({"pytest": PASSES}, ["passed", "SKIPPED"]),
        ({"pytest": f"{PASSES}; echo 'SKIPPED [1] no cupy'", "cpp": "exit 77"}, ["SKIPPED"] * 2),
        ({"pytest": "echo '0 tests'", "cpp": "echo '0 tests'"}, ["SKIPPED"] * 2),
        ({"pytest": f"{PASSES}; exit 1", "cpp": "echo '[ OK ] a'; exit 1"}, ["FAILED"] * 2),
        ({"pytest": PASSES, "gpu": False}, ["SKIPPED"] * 2),
        ({"pytest": PASSES, "tag": "another"}, ["FAILED"] * 2),
    ],
)
def test_only_a_part_that_ran_passes(run_parts, programs, outcomes):
    status, found, _ = run_parts("smoke", "cpp", **programs)
    assert (status, found) == (int(outcomes != ["passed"] * 2), outcomes)


def test_results_are_written_as_they_come(run_parts):
    peek = 'sed "s/^/so far: /" "$GPU_BUILD/results/summary.txt"; echo "path: $PYTHONPATH"'
    _, _, log = run_parts("smoke", "cpp", "layers", pytest=PASSES, cpp=peek)
    seen = [line.split()[2:4] for line in log.splitlines() if line.startswith("so far")]
    assert seen == [["smoke", "passed"], ["cpp", "unfinished"], ["layers", "not"]]
    (path,) = (line for line in log.splitlines() if line.startswith("path"))
    assert path.split(":")[1].endswith("/a bundle/site")
    assert str(ROOT) not in path.split(":")[1]
