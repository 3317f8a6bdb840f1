import importlib.metadata
import sys

import ml_dtypes
import numpy as np
import pytest
from helpers import run

import tilework as tw
from tilework.cli import main


def test_demo(capsys):
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    assert (printed.count(" ok "), printed.count("MARE")) == (15, 0)
    assert len(printed.splitlines()) <= 24
    assert main(["demo", "--verbose"]) == 0
    printed = capsys.readouterr().out
    for dtype in ("float32", "float16", "bfloat16"):
        assert f"passed the scaled rule for {dtype}" in printed
    assert printed.count("exact") == 8


def test_the_package_and_the_library_have_one_version():
    assert importlib.metadata.version("tilework") == tw.__version__


def test_info():
    command = sys.executable, "-m", "tilework", "info"
    printed = run(*command, TILEWORK_MAX_ISA="generic", OMP_NUM_THREADS="3").split()
    assert (
        printed
        == f"version: {tw.__version__} devices: cpu instruction set: generic threads: 3".split()
    )
    assert 'TILEWORK_MAX_ISA is "mmx"' in run(*command, TILEWORK_MAX_ISA="mmx", status=2)


@pytest.fixture
def compare(tmp_path, capsys):
    def compare(actual, golden, *flags):
        paths = [tmp_path / "actual.npy", tmp_path / "golden.npy"]
        for path, content in zip(paths, (actual, golden), strict=True):
            if isinstance(content, bytes):
                path.write_bytes(content)
            elif content is not None:
                np.save(path, content)
        status = main(["compare", *map(str, [*paths, *flags])])
        return status, "".join(capsys.readouterr())

    return compare


@pytest.mark.parametrize(
    ("actual", "flags", "status", "message"),
    [
        (np.float32([1, 2]), [], 0, "passed the strict rule for float32"),
        (np.array([1, 2], ">f2"), [], 0, "passed the strict rule for float16"),
        (np.array([1, 2], ml_dtypes.bfloat16), [], 0, "passed the strict rule for bfloat16"),
        (np.array([1, 2], ml_dtypes.float8_e4m3fn), ["--dtype", "float8_e4m3fn"], 0, "passed"),
        (np.float32([1, 2.01]), [], 1, "FAILED the strict rule"),
        (np.float32([1, 2.01]), ["--dtype", "bfloat16"], 0, "passed"),
        (np.float32([1]), [], 2, "actual has shape (1,)"),
        (np.float64([1, 2]), [], 2, "no threshold for type float64"),
        (np.array([1, None]), [], 2, "actual.npy is not a whole .npy file"),
        (b"1,2\n", [], 2, "actual.npy is not a whole .npy file"),
        (b"\x93NUMPY\x01\x00\x08\x00{'a': (\n", [], 2, "actual.npy is not a whole .npy file"),
        (b"", [], 2, "actual.npy is not a whole .npy file"),
        (None, [], 2, "actual.npy: No such file"),
    ],
)
def test_compare(compare, actual, flags, status, message):
    result = compare(actual, np.float64([1, 2]), *flags)
    assert result[0] == status
    assert message in result[1]


def test_compare_with_a_scale(compare, tmp_path):
    np.save(tmp_path / "scale.npy", [256.0])
    status, printed = compare(np.float32([1e-5]), [0.0], "--scale", tmp_path / "scale.npy")
    assert status == 0
    assert "scaled rule" in printed


def test_compare_a_truncated_file(compare, tmp_path):
    np.save(tmp_path / "whole.npy", np.ones(100, np.float32))
    status, printed = compare((tmp_path / "whole.npy").read_bytes()[:-4], np.ones(100))
    assert status == 2
    assert "not a whole .npy file" in printed
