"""Branches, functions, the forms of stored data, and the reader's limits."""

import ml_dtypes
import numpy as np
import pytest
from helpers import NUMBERS, normal, parse

import onnx
from onnx import helper
from tilework.onnx import UnsupportedModelError, load


def with_functions(body, functions, inputs="float[N] x"):
    header = '<domain: "my", opset_import: ["" : 17, "my" : 1]>'
    return onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["" : 17, "my" : 1]>
        g ({inputs}) => (float[] y) {{ {body} }}"""
        + "".join(f"{header} {function}" for function in functions)
    )


def branch(body):
    return f"b () => (float[] r) {{ {body} }}"


def choose(condition, then, otherwise):
    return f"If <then_branch = {branch(then)}, else_branch = {branch(otherwise)}> ({condition})"


def test_nested_branches_on_computed_conditions():
    inner = choose("many", "r = Concat <axis = 0> (x, x)", "r = Neg (x)").replace(" r", " q")
    then = f"n = Size (x) many = Greater (n, two) r = {inner}"
    body = f"s = ReduceSum (x) c = Greater (s, zero) y = {choose('c', then, 'r = Identity (s)')}"
    session = load(parse(body, inputs="float[N] x", zero=np.float32(0), two=2))
    for x, y in [([3, -1], [-3, 1]), ([1, -2, 4], [1, -2, 4] * 2), ([1, -5, 1], [-3])] * 2:
        assert session.run({"x": x})["y"].tolist() == y


def test_a_branch_that_is_not_taken_may_be_wrong_for_the_input():
    body = "y = " + choose("c", "r = Gather (x, far)", "r = Reshape (x, square)")
    session = load(parse(body, inputs="float[N] x, bool[1] c", far=5, square=[2, 2]))
    assert session.run({"x": np.arange(6.0, dtype="f"), "c": [True]})["y"] == 5
    assert session.run({"x": [1, 2, 3, 4], "c": [False]})["y"].tolist() == [[1, 2], [3, 4]]
    with pytest.raises(IndexError, match="If_0/Gather_0"):
        session.run({"x": [1, 2, 3, 4], "c": [True]})


def test_a_branch_may_read_what_a_later_node_makes():
    body = f"y = {choose('c', 'r = Neg (a)', 'r = Abs (a)')} a = Add (x, x)"
    assert load(parse(body, inputs="float[N] x", c=True)).run({"x": [2]})["y"] == -4


def test_functions_with_attributes_defaults_and_omitted_inputs():
    leak = """Leak <slope: float = 0.5> (a, low) => (b) {
        c = LeakyRelu <alpha: float = @slope> (a) b = Clip (c, low) }"""
    twice = "Twice <first> (a) => (b) { c = my.Leak <slope: float = @first> (a) b = my.Leak (c) }"
    body = """a = my.Twice <first = 0.25> (x) b = my.Twice (a)
        low = Constant <value_float = -3.0> () y = my.Leak (b, low)"""
    session = load(with_functions(body, [leak, twice]))
    assert session.run({"x": [-64, 5, -640]})["y"].tolist() == [-1, 5, -3]


def test_the_list_looks_into_subgraphs_and_functions():
    loop = (
        "Loop <body = l (int64 i, bool k) => (bool m, float[] o) { m = Identity (k) o = OpB (x) }>"
    )
    body = f"""d = OpA (x) a = {choose("c", "r = OpC (x)", "r = OpD (x)")}
        b = {loop} ("", c) e = my.F (d) y = Sum (a, b, e)"""
    with pytest.raises(UnsupportedModelError) as caught:
        load(with_functions(body, ["F (a) => (b) { b = OpE (a) }"], "float[N] x, bool c"))
    assert str(caught.value).splitlines()[1:-1] == [
        "  the operator 'OpA': node 'OpA_0'",
        "  the operator 'OpC': node 'If_1/OpC_0'",
        "  the operator 'OpD': node 'If_1/OpD_0'",
        "  the operator 'OpB': node 'Loop_2/OpB_1'",
        "  the operator 'OpE': node 'F_3/OpE_0'",
    ]


def test_a_long_list_says_how_much_it_leaves_out():
    body = " ".join(f"y{i + 1} = Op{i} (y{i})" for i in range(500))
    with pytest.raises(UnsupportedModelError, match=r"'Op0'(.|\n)*\n  and \d+ other things\nThat"):
        load(parse(body, inputs="float[] y0", outputs="float[] y500"))


def doubling(depth):
    calls = (f"F{i} (a) => (b) {{ c = my.F{i + 1} (a) b = my.F{i + 1} (c) }}" for i in range(depth))
    return [*calls, f"F{depth} (a) => (b) {{ b = Neg (a) }}"]


def chain(depth):
    calls = (f"F{i} (a) => (b) {{ b = my.F{i + 1} (a) }}" for i in range(depth - 1))
    return [*calls, f"F{depth - 1} (a) => (b) {{ b = Neg (a) }}"]


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (["F0 (a) => (b) { b = my.F0 (a) }"], "functions call themselves"),
        (chain(33), "more than 32 deep"),
        (doubling(30), "more than 262144 nodes"),
        (["F0 (a) => (b) { b = Neg (a) }"] * 2, "'F0' is defined twice"),
        (["F0 () => (b) { b = Constant <value_int = 1> () }"], "has 1 inputs and 1 outputs"),
        (["F0 (a) => (b) { b = Neg (x) }"], "reads 'x', which nothing makes"),
    ],
)
def test_bad_functions(functions, message):
    with pytest.raises(ValueError, match=message):
        load(with_functions("y = my.F0 (x)", functions))


def test_functions_at_the_limit_of_nesting():
    assert load(with_functions("y = my.F0 (x)", chain(32))).run({"x": [2]})["y"] == -2


def field(number, payload):
    size, digits = len(payload), []
    while size >= 128:
        size, digit = divmod(size, 128)
        digits.append(digit + 128)
    return bytes([number << 3 | 2, *digits, size]) + payload


def test_a_file_past_the_limits(tmp_path):
    graph = b""
    for _ in range(1000):
        graph = field(1, field(5, field(6, graph)))
    for content, message in [
        (graph, "nested more than 32 deep"),
        (field(1, b"") * (2**18 + 1), "more than 262144 nodes"),
        (field(1, field(1, b"") * (2**22 + 1)), "more than 4194304 names"),
    ]:
        with pytest.raises(ValueError, match=message):
            load(field(7, content))
    with (tmp_path / "huge.onnx").open("wb") as file:
        file.truncate(2**31 + 1)
    with pytest.raises(ValueError, match="expected at most 2 GiB"):
        load(tmp_path / "huge.onnx")


@pytest.mark.parametrize("dtype", [*NUMBERS, bool])
def test_weights_in_typed_fields(dtype):
    values = np.int64([[0, 1, -3], [100, -128, 7]]).astype(dtype)
    model = parse("y = Identity (w)", inputs="")
    kind = helper.np_dtype_to_tensor_dtype(values.dtype)
    model.graph.initializer.append(helper.make_tensor("w", kind, values.shape, values))
    assert not model.graph.initializer[0].raw_data
    y = load(model).run({})["y"]
    assert (y.dtype, y.tobytes()) == (values.dtype, values.tobytes())
    for rows in (1, 3):
        model.graph.initializer[0].dims[0] = rows
        with pytest.raises(ValueError, match="its data does not fill"):
            load(model)


def test_a_session_does_not_depend_on_its_file(tmp_path):
    w = normal(5000, dtype=ml_dtypes.bfloat16)
    onnx.save(parse("y = Identity (w)", inputs="", w=w), tmp_path / "m.onnx")
    session = load(tmp_path / "m.onnx")
    (tmp_path / "m.onnx").write_bytes(b"")
    assert session.run({})["y"].tobytes() == w.tobytes()


def test_names_stay_text():
    model = parse("y = Relu (x)")
    model.graph.node[0].op_type = "A\nB\x1b'"
    with pytest.raises(UnsupportedModelError, match=r"the operator 'A\\x0aB\\x1b\\x27'"):
        load(model)
    model = parse("y = Relu (x)")
    model.graph.node[0].output[0] = model.graph.output[0].name = "a\0b"
    with pytest.raises(ValueError, match="has a null character"):
        load(model)
