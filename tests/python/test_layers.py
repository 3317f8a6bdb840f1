"""Includes point one way."""

import re

from helpers import ROOT

# Each may include its own layer and those before it.
LAYERS = ["core", "os", "device", "lower", "ops", "graph", "onnx", "abi"]


def layer_of(path):
    if path.startswith("tilework/"):
        return LAYERS.index("abi")
    return LAYERS.index(re.sub("^(cpu|cuda)$", "device", path.split("/")[0]))


def includes(folder):
    for file in sorted((ROOT / folder).rglob("*.[ch]*")):
        for header in re.findall(r'^#include "(.*)"', file.read_text(), re.MULTILINE):
            yield file.relative_to(ROOT / folder).as_posix(), header


def test_no_layer_includes_a_higher_one():
    assert [pair for pair in includes("src") if layer_of(pair[0]) < layer_of(pair[1])] == []


def test_neither_device_includes_the_other_and_specs_include_none():
    def crosses(file, header):
        folders, target = file.split("/")[:-1], header.split("/")[:-1]
        spec = "_spec." in file
        return any(
            a in target and (spec or b in folders) for a, b in (("cpu", "cuda"), ("cuda", "cpu"))
        )

    assert [pair for pair in includes("src") if crosses(*pair)] == []


def test_the_python_module_sees_only_the_c_abi():
    headers = {header for _, header in includes("python/native")}
    assert headers - {file.name for file in (ROOT / "python/native").iterdir()} == {"tilework.h"}
