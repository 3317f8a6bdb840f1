"""Each kind of package installs outside the checkout and runs. They come from the last commit."""

import sys
import zipfile
from pathlib import Path

import pytest
from helpers import ROOT, run

import tilework as tw


def stripped_size(library, folder):
    run("strip", "-o", folder / "stripped.so", library)
    return (folder / "stripped.so").stat().st_size


def test_the_cpu_library_is_small(tmp_path):
    library = Path(tw._native.__file__).parent / "lib/libtilework.so"
    if ".nv_fatbin" in run("readelf", "--sections", library):
        pytest.skip("this one has the CUDA back end")
    assert stripped_size(library, tmp_path) < 5_500_000


def install_and_demonstrate(package, folder):
    run(sys.executable, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", package, cwd=folder)
    assert "Conv2D" in run(folder / "venv/bin/tilework", "demo", cwd=folder)


@pytest.fixture(scope="module")
def distribution(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run("git", "clone", ROOT, folder / "clone")
    run(sys.executable, "-m", "build", "--sdist", "--outdir", folder, folder / "clone")
    return next(folder.glob("*.tar.gz"))


@pytest.mark.slow
def test_the_source_distribution(distribution, tmp_path):
    install_and_demonstrate(distribution, tmp_path)


@pytest.mark.slow
def test_the_wheel(distribution, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", distribution, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert [name for name in names if "/lib" in name and ".so" in name] == [
        "tilework/lib/libtilework.so"
    ]
    assert {"tilework/include/tilework.h", "tilework/py.typed"} <= set(names)
    install_and_demonstrate(wheel, tmp_path)


@pytest.mark.slow
def test_a_git_url(tmp_path):
    install_and_demonstrate(f"git+file://{ROOT}", tmp_path)
