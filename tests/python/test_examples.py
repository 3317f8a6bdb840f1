"""The examples, the manual's samples and the benchmark all run."""

import json
import re
import sys

import numpy as np
import pytest
from helpers import ROOT, run
from skimage import data, filters, io


def test_photograph(tmp_path):
    run(sys.executable, ROOT / "examples/photograph.py", tmp_path / "filtered.png")
    original, edges, blurred = np.split(io.imread(tmp_path / "filtered.png") / 255, 3, axis=1)
    np.testing.assert_allclose(original * 255, data.astronaut())
    expected = filters.gaussian(original, 3, mode="constant", truncate=7 / 3, channel_axis=2)
    np.testing.assert_allclose(blurred, expected, atol=1 / 255)
    sobel = filters.sobel(original @ [0.2126, 0.7152, 0.0722], mode="constant") * 4 * 2**0.5
    np.testing.assert_allclose(edges[..., 0], sobel.clip(0, 1), atol=1 / 255)


def samples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if samples(page)],
    ids=lambda page: page.name,
)
def test_the_manual(page):
    """A page's samples run in order, and hold assertions of their own."""
    assert any("assert " in sample for sample in samples(page))
    names = {}
    for sample in samples(page):
        exec(compile(sample, page, "exec"), names)


def test_benchmark(tmp_path):
    filters = "--name", "mobilenet_v2.16", "--type", "f32", "--batch", "1", "--rounds", "1"
    printed = run(sys.executable, "-m", "bench", *filters, "--output", tmp_path, cwd=ROOT)
    assert "tw.conv2d over PyTorch, NCHW" in printed
    (result,) = json.loads((tmp_path / "conv2d.json").read_text())["results"]
    assert {"conv2d nchw", "torch nchw"} <= result["seconds"].keys()
    assert io.imread(tmp_path / "conv2d.png").ndim == 3
