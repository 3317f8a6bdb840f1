"""The examples, the manual's samples and the benchmark all run."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, example, normal, parse, run
from skimage import data, filters, io

import onnx
import tilework


def test_photograph(tmp_path):
    run(sys.executable, ROOT / "examples/photograph.py", tmp_path / "filtered.png")
    original, edges, blurred = np.split(io.imread(tmp_path / "filtered.png") / 255, 3, axis=1)
    np.testing.assert_allclose(original * 255, data.astronaut())
    expected = filters.gaussian(original, 3, mode="constant", truncate=7 / 3, channel_axis=2)
    np.testing.assert_allclose(blurred, expected, atol=1 / 255)
    sobel = filters.sobel(original @ [0.2126, 0.7152, 0.0722], mode="constant") * 4 * 2**0.5
    np.testing.assert_allclose(edges[..., 0], sobel.clip(0, 1), atol=1 / 255)


def test_the_server_answers_each_request(tmp_path):
    table = normal(50, 3)
    body = """e = Gather (table, input_ids)  m = Cast <to = 1> (attention_mask)
              u = Unsqueeze (m, last)  y = Mul (e, u)"""
    inputs = "int64[1, N] input_ids, int64[1, N] attention_mask"
    onnx.save(parse(body, inputs=inputs, table=table, last=[-1]), tmp_path / "model.onnx")
    requests = [list(range(first, 50, 7)) for first in range(40)]
    lines = [*(" ".join(map(str, tokens)) for tokens in requests), "3 50", "three"]
    command = example("server"), tmp_path / "model.onnx", "4", "60000"
    printed = subprocess.check_output(command, input="\n".join(lines), text=True)
    answers = dict(line.split(" ", 1) for line in printed.splitlines())
    for number, tokens in enumerate(requests):
        mean = np.float32(answers[str(number)].split())
        np.testing.assert_allclose(mean, table[tokens].mean(0), atol=1e-5)
    assert re.match("error: .*Gather.*50", answers["40"])
    assert answers["41"] == "error: expected token numbers"


def test_the_manuals_cpp(tmp_path):
    """The samples are the body of one program, which runs on an image classifier."""
    code = "".join(re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/cpp.md").read_text(), re.DOTALL))
    source = "#include <cassert>\n#include <tilework.hpp>\nint main() {\n"
    (tmp_path / "main.cpp").write_text(f"{source}{code.replace('#include', '//')}}}")
    body = "c = Conv (x, filter) y = GlobalAveragePool (c)"
    model = parse(body, inputs="float[1, 3, 224, 224] x", filter=normal(7, 3, 1, 1))
    onnx.save(model, tmp_path / "model.onnx")
    folder = Path(tilework._native.__file__).parent
    flags = f"-I{folder}/include", f"-L{folder}/lib", "-ltilework", f"-Wl,-rpath,{folder}/lib"
    run("c++", "-std=c++20", "main.cpp", *flags, cwd=tmp_path)
    assert "assert(" in code
    assert run(tmp_path / "a.out", cwd=tmp_path) == ""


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
