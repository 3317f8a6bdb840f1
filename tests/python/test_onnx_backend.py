"""ONNX's own node tests, each of which passes or is refused, and its operators' definitions."""

import functools
import re
import sys
import warnings

import numpy as np
import pytest
from helpers import ROOT, on_each_device, run

import onnx
from onnx import defs, helper, numpy_helper
from tilework.onnx import Backend, UnsupportedModelError, load

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # making the cases overflows on purpose
    from onnx.backend.test.loader import load_model_tests
    from onnx.backend.test.runner import Runner

    CASES = load_model_tests(kind="node")

PAGE = (ROOT / "docs/onnx.md").read_text()
NEWEST_OPSET = 29
# These cases spell an operator in pieces, and yet expect the result that it has as a whole.
ROUNDED_ONCE = r"(logsoftmax_small_log_probability_.*|attention_4d_causal_fp16)_expanded"
# These expect the numbers that NumPy drew.
RANDOM = "bernoulli"
# Where the answer is 0, these expect the rounding error of NumPy's own transform in f32.
NOISY = "test_dft_inverse", "test_dft_inverse_opset19"


def complaint(model):
    try:
        load(model)
    except (ValueError, TypeError) as error:
        return error
    return None


def loads(case):
    return not isinstance(complaint(case.model), UnsupportedModelError)


SUPPORTED = [case for case in CASES if loads(case)]
each_case = pytest.mark.parametrize("case", SUPPORTED, ids=lambda case: case.name)


def array_of(value):
    if value is None or isinstance(value, list):
        return value and [array_of(item) for item in value]
    return (
        numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    )


def arrays(values):
    return [array_of(value) for value in values]


def flattened(values):
    return [x for value in values for x in (value if isinstance(value, list) else [value])]


def check(case, model, inputs):
    expected = arrays(case.data_sets[0][1])
    if case.name in NOISY:
        exact = np.fft.ifft(case.data_sets[0][0][0].astype(np.float64) @ [1, 1j], axis=1)
        expected = [np.stack([exact.real, exact.imag], -1).astype(np.float32)]
    actual = Backend.prepare(model).run(inputs)
    if re.search(RANDOM, case.name):
        assert [(y.dtype, y.shape) for y in actual] == [(y.dtype, y.shape) for y in expected]
        assert np.isin(actual[0], [0, 1]).all()
    else:
        assert [type(y) is list for y in actual] == [type(y) is list for y in expected]
        Runner.assert_similar_outputs(flattened(expected), flattened(actual), case.rtol, case.atol)


@on_each_device
@each_case
def test_passes(case, device):
    if device == "cuda" and re.search(ROUNDED_ONCE, case.name):
        pytest.skip("a GPU runs the pieces as they are written")
    try:
        check(case, case.model, arrays(case.data_sets[0][0]))
    except ValueError as error:
        if device == "cuda" and re.search("no CUDA kernel|on CUDA$|is not a tensor", str(error)):
            pytest.skip("it is refused by name")
        raise


@each_case
def test_passes_with_constants_and_an_open_rank(case):
    """The first input lies in reverse order in memory, and the others are folded or packed."""
    model, inputs = onnx.ModelProto(), arrays(case.data_sets[0][0])
    model.CopyFrom(case.model)
    for declared, array in zip(model.graph.input[1:], inputs[1:], strict=True):
        if not declared.type.HasField("tensor_type"):
            pytest.skip("only a tensor can be a constant")
        model.graph.initializer.append(numpy_helper.from_array(array, declared.name))
    for declared in model.graph.input[:1]:
        if not declared.type.HasField("tensor_type"):
            pytest.skip("only a tensor has a rank")
        declared.type.tensor_type.ClearField("shape")
    check(case, model, [np.array(x, order="F") for x in inputs[:1]])


def probe(op, opset, inputs=0, outputs=1, attribute=None):
    """The message for a node whose inputs are lost, so that only its form is checked."""
    node = helper.make_node(op, ["x"] * inputs, [f"y{i}" for i in range(outputs)], name="n")
    if attribute:
        node.attribute.append(helper.make_attribute(attribute, 1))
    x = helper.make_tensor_value_info("x", onnx.TensorProto.STRING, [])
    graph = helper.make_graph([node], "g", [x], [helper.make_empty_tensor_value_info("y0")])
    return str(
        complaint(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
        )
    )


@functools.cache
def history():
    schemas = [s for s in defs.get_all_schemas_with_history() if not s.domain]
    return {name: [s for s in schemas if s.name == name] for name in {s.name for s in schemas}}


OURS = sorted(op for op in history() if "the operator" not in probe(op, NEWEST_OPSET, 1))
UNREAD = {"Constant": {"value_string", "value_strings"}}


@pytest.mark.parametrize("op", OURS)
def test_each_opset_has_what_onnx_defines(op):
    every_attribute = {name for schema in history()[op] for name in schema.attributes}
    for opset in range(9, NEWEST_OPSET + 1):
        if not defs.has(op, opset):
            assert ("does not define it" in probe(op, opset, 1)) == (op != "LayerNormalization")
            continue
        schema = defs.get_schema(op, opset)
        inputs, outputs = min(schema.max_input, 12), min(schema.max_output, 12)
        assert not re.search("at most|not define", probe(op, opset, inputs, outputs))
        assert ("expected at most" in probe(op, opset, inputs + 1)) == (inputs < 12)
        assert ("expected at most" in probe(op, opset, inputs, outputs + 1)) == (outputs < 12)
        taken = {
            a for a in every_attribute if "the attribute '" not in probe(op, opset, inputs, 1, a)
        }
        assert taken == schema.attributes.keys() - UNREAD.get(op, set()), opset


def test_the_manual_has_the_table_that_the_tool_writes():
    assert run(sys.executable, ROOT / "tools/onnx-operators") in PAGE


def test_the_manual_has_the_count():
    passing, version = re.search(
        r"([\d,]+) of the [\d,]+ node tests of onnx ([\d.]+\d)", PAGE
    ).groups()
    if onnx.__version__.startswith(version):
        assert f"{len(SUPPORTED):,} of the {len(CASES):,} node tests" in PAGE
    assert len(SUPPORTED) >= int(passing.replace(",", ""))
