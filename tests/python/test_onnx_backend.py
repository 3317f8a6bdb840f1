"""ONNX's own backend tests: each node test and converted test whose operators Tilework has."""

import re
import warnings

import pytest
from helpers import ROOT, on_each_device

import onnx
from tilework.onnx import Backend, UnsupportedModelError
from tilework.onnx._operators import CONVERTERS

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # making the cases overflows on purpose
    from onnx.backend.test import BackendTest
    from onnx.backend.test.loader import load_model_tests

    CASES = [*load_model_tests(kind="node"), *load_model_tests(kind="pytorch-converted")]
    SUITE = BackendTest(Backend, __name__).tests
    SUITE.__test__ = False  # only the cases chosen below run

# What the manual says is not supported.
REFUSED = re.compile(
    r"pool_[13]d|(MaxPool|Conv)[13]d|AvgPool3d|causal_conv|training|resize.*(linear|cubic|tf_crop)"
    r"|identity_(opt|sequence)|FLOAT[48]|INT[24]|STRING|e8m0"
)


def model_of(case):
    return case.model or onnx.load(f"{case.model_dir}/model.onnx")


def is_ours(case):
    ops = {node.op_type for node in model_of(case).graph.node}
    return ops <= CONVERTERS.keys()


OURS = [case for case in CASES if is_ours(case)]
SUPPORTED = [case for case in OURS if not REFUSED.search(case.name)]


@on_each_device
@pytest.mark.parametrize("case", SUPPORTED, ids=lambda case: case.name)
def test_passes(case, device):
    if device == "cuda" and "nonzero" in case.name:
        pytest.skip("it has no CUDA kernel")
    SUITE(f"{case.name}_cpu").debug()


@pytest.mark.parametrize(
    "case", [case for case in OURS if REFUSED.search(case.name)], ids=lambda case: case.name
)
def test_is_refused_at_load(case):
    with pytest.raises(UnsupportedModelError):
        Backend.prepare(model_of(case))


def test_the_manual_lists_every_operator_and_the_count():
    page = (ROOT / "docs/onnx.md").read_text()
    assert [op for op in CONVERTERS if not re.search(rf"\b{op}\b", page)] == []
    assert f"{len(SUPPORTED)} of ONNX's" in page
