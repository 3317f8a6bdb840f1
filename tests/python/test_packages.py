"""Each kind of package installs outside the checkout and runs."""

import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, assert_convolves, normal, parse, run

import onnx
import tilework as tw


def stripped_size(library, folder):
    run("strip", "-o", folder / "stripped.so", library)
    return (folder / "stripped.so").stat().st_size


def test_the_cpu_library_is_small(tmp_path):
    library = Path(tw._native.__file__).parent / "lib/libtilework.so"
    if ".nv_fatbin" in run("readelf", "--sections", library):
        pytest.skip("this one has the CUDA back end")
    assert stripped_size(library, tmp_path) < 7_000_000


def install_and_demonstrate(package, folder, python=sys.executable):
    run(python, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", package, cwd=folder)
    assert "Conv2D" in run(folder / "venv/bin/tilework", "demo", cwd=folder)
    x, filter = normal(1, 4, 9, 8), normal(7, 4, 3, 3)
    onnx.save(parse("y = Conv (x, filter)", filter=filter), folder / "model.onnx")
    np.save(folder / "x.npy", x)
    code = """import numpy as np, tilework.onnx
np.save("y.npy", tilework.onnx.load("model.onnx").run({"x": np.load("x.npy")})["y"])"""
    run(folder / "venv/bin/python", "-c", code, cwd=folder)
    assert_convolves(np.load(folder / "y.npy"), x, filter)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run(ROOT / "tools/build-wheel", folder)
    return folder


@pytest.mark.slow
def test_the_source_distribution(packages, tmp_path):
    install_and_demonstrate(next(packages.glob("*.tar.gz")), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.12", "3.14"])
def test_the_wheel(packages, tmp_path, version):
    (wheel,) = packages.glob("*.whl")
    assert "-cp312-abi3-manylinux_2_28_" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        library = archive.extract("tilework/lib/libtilework.so", tmp_path)
    assert sorted(name for name in names if ".so" in name or name.endswith(".a")) == [
        "tilework/_native.abi3.so",
        "tilework/lib/libtilework.so",
    ]
    assert {"tilework/include/tilework.hpp", "tilework/py.typed"} <= set(names)
    assert stripped_size(library, tmp_path) < 7_000_000
    assert "manylinux" not in run("readelf", "--dynamic", library).split("\n", 2)[2]
    conda = next(filter(shutil.which, ["micromamba", "mamba", "conda"]))
    channel = "--override-channels", "--channel", "conda-forge"
    run(conda, "create", "--yes", "--prefix", tmp_path / "python", *channel, f"python={version}")
    install_and_demonstrate(wheel, tmp_path, tmp_path / "python/bin/python")


@pytest.mark.slow
def test_a_git_url(tmp_path):
    install_and_demonstrate(f"git+file://{ROOT}", tmp_path)
