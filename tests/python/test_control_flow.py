"""Loops, scans, sequences and optionals."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import beside_onnx_runtime, normal, parse

import tilework.onnx
from bench import exported

TURN = "int64 i, bool go"


def loop(body, carried="float[] a", results="float[] b", starts='n, "", x', outputs="y", go=True):
    body = "goes = Identity (go) " * go + body
    return (
        f"{outputs} = Loop ({starts})"
        f" <body = turn ({TURN}, {carried}) => (bool goes, {results}) {{ {body} }}>"
    )


def counted(body, outputs="float[] y", **weights):
    return parse(body, 17, "int64 n, float[] x", outputs, **weights)


def feeds(n, *shape):
    return {"n": np.array(n), "x": normal(*shape)}


@pytest.mark.parametrize("turns", [0, 1, 2, 7, -3])
def test_a_loop_carries_and_stacks(turns):
    body = (
        "c = MatMul (a, w)  d = Add (c, x)  b = Tanh (d)  row = ReduceSum <keepdims=0> (b, first)"
    )
    model = counted(
        loop(body, results="float[] b, float[70] row", outputs="y, rows"),
        "float[] y, float[] rows",
        w=normal(70, 70) / 8,
        first=[0],
    )
    beside_onnx_runtime(model, feeds(turns, 3, 70))


def test_a_carried_value_grows_until_the_condition_fails():
    body = "b = Concat <axis=0> (a, x)  size = Size (b)  goes = Less (size, n)"
    model = counted(loop(body, starts='"", yes, x', go=False), yes=True)
    assert beside_onnx_runtime(model, feeds(1000, 3))[0].shape == (1002,)


def test_carried_values_swap_places_and_one_passes_through():
    body = "b = Identity (p)  q = Sub (a, r)  s = Identity (r)"
    text = loop(
        body,
        "float[] a, float[] p, float[] r",
        "float[] b, float[] q, float[] s",
        'n, "", x, w, w',
        "y, z, same",
    )
    model = counted(text, "float[] y, float[] z, float[] same", w=normal(5, seed=1))
    beside_onnx_runtime(model, feeds(5, 5))


def test_nested_loops_and_branches_read_every_outer_scope():
    inner = """b = Loop (i, "", a)
        <body = inner (int64 j, bool on, float[] c) => (bool ons, float[] d) {
        ons = Identity (on)  rest = Mod (j, two)  odd = Cast <to=9> (rest)
        d = If (odd) <then_branch = t () => (float[] e) { e = Add (c, outer) },
                      else_branch = f () => (float[] g) { h = Mul (c, a)  g = Sin (h) }>
    }>"""
    beside_onnx_runtime(counted("outer = Neg (x) " + loop(inner), two=2), feeds(5, 2, 3))


@pytest.mark.parametrize("turns", [0, 3])
def test_a_loop_in_a_branch_that_may_not_run(turns):
    taken = loop("b = Gather (a, i)", outputs="z")
    body = f"""runs = Cast <to=9> (n)
        y = If (runs) <then_branch = t () => (float[] z) {{ {taken} }},
                       else_branch = f () => (float[] v) {{ v = Neg (x) }}>"""
    beside_onnx_runtime(counted(body), feeds(turns, 3, 4, 5, 2))


def test_slices_at_bounds_that_each_turn_computes():
    body = """start = Unsqueeze (i, zero)  end = Mul (start, three)
              part = Slice (x, end, start, zero, back)
              sum = ReduceSum (part, zero)  b = Add (a, sum)"""
    beside_onnx_runtime(counted(loop(body), zero=[0], three=[3], back=[-2]), feeds(9, 20, 3))


def test_a_stack_whose_rows_differ_is_refused_by_name():
    text = loop(
        "b = Concat <axis=0> (a, x)  row = Identity (b)",
        results="float[] b, float[] row",
        outputs="z, y",
    )
    with pytest.raises(ValueError, match=r"\(Loop\).*shape \[6\] on turn 1; expected \[4\]"):
        tilework.onnx.load(counted(text)).run(feeds(2, 2))


def test_a_failure_in_a_body_names_both_nodes_and_spoils_nothing():
    session = tilework.onnx.load(counted(loop("c = Gather (x, i)  b = Add (a, c)")))
    with pytest.raises(IndexError, match=r"\(Loop\).*\(Gather\)"):
        session.run(feeds(4, 3))
    x = normal(3)
    np.testing.assert_allclose(session.run(feeds(2, 3))["y"], x + x[0] + x[1], rtol=1e-6)


def test_an_endless_loop_can_be_interrupted():
    session = tilework.onnx.load(counted(loop("b = Identity (a)", starts='"", "", x')))
    timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        session.run(feeds(0, 1))
    timer.join()


ENDLESS = '"", "", x'
GATHERING = {
    "a stack": loop(
        "b = Neg (a)  c = Neg (b)", results="float[] b, float[] c", starts=ENDLESS, outputs="z, y"
    ),
    "a tensor": loop("b = Concat <axis=0> (a, a)", starts=ENDLESS),
    "a sequence of empty tensors": "s = SequenceEmpty () "
    + loop("b = SequenceInsert (a, none)", "seq(float[]) a", "seq(float[]) b", '"", "", s', "t")
    + " y = SequenceAt (t, n)",
}


@pytest.mark.parametrize("what", GATHERING)
def test_a_loop_that_gathers_without_end_meets_the_memory_limit(what):
    session = tilework.onnx.load(counted(GATHERING[what], none=normal(0)), memory_limit=8 << 20)
    with pytest.raises(MemoryError, match="memory limit"):
        session.run(feeds(0, 100))


def test_what_a_loop_drops_does_not_count():
    body = "c = SequenceInsert (a, x)  b = SequenceErase (c, zero)"
    text = "s = SequenceConstruct (x) " + loop(body, "seq(float[]) a", "seq(float[]) b", 'n, "", s')
    session = tilework.onnx.load(counted(text, "seq(float[]) y", zero=0), memory_limit=1 << 20)
    np.testing.assert_array_equal(session.run(feeds(3000, 1000))["y"], [normal(1000)])


def test_threads_share_a_session_with_a_loop():
    session = tilework.onnx.load(counted(loop("c = Concat <axis=0> (a, x)  b = Sin (c)")))
    alone = [session.run(feeds(n, 3))["y"] for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        together = pool.map(lambda n: session.run(feeds(n, 3))["y"], range(40))
    assert all(map(np.array_equal, alone, together))


def scan(attributes, inputs="s, x, z"):
    body = "step (float[] a, float[] p, float[] q) => (float[] b, float[] c)"
    return (
        f"last, y = Scan ({inputs}) <num_scan_inputs=2, {attributes}"
        f" body = {body} {{ d = Mul (p, q)  b = Sub (d, a)  c = Abs (b) }}>"
    )


@pytest.mark.parametrize("axis", [0, 1, -1, -2])
@pytest.mark.parametrize("backwards", [0, 1])
def test_a_scan_along_any_axis_in_either_direction(axis, backwards):
    attributes = (
        f"scan_input_axes=[1, -1], scan_input_directions=[{backwards}, 1],"
        f" scan_output_axes=[{axis}], scan_output_directions=[{backwards}],"
    )
    model = parse(
        scan(attributes),
        17,
        "float[2,3] s, float[2,T,3] x, float[2,3,T] z",
        "float[] last, float[] y",
    )
    beside_onnx_runtime(model, {"s": normal(2, 3), "x": normal(2, 5, 3), "z": normal(2, 3, 5)})


def test_a_scan_refuses_inputs_of_different_lengths():
    model = parse(scan(""), 17, "float[] s, float[] x, float[] z", "float[] last, float[] y")
    with pytest.raises(ValueError, match=r"lengths \[4, 5\]"):
        tilework.onnx.load(model).run({"s": normal(3), "x": normal(4, 3), "z": normal(5, 3)})


def test_the_first_scan_has_a_batch_of_lengths():
    inputs = "int64[2] n, float[2,3] s, float[2,4,3] x, float[2,4,3] z"
    model = parse(scan("directions=[0, 1],", "n, s, x, z"), 8, inputs, "float[] last, float[] y")
    given = {
        "n": np.array([4, 2]),
        "s": normal(2, 3),
        "x": normal(2, 4, 3),
        "z": normal(2, 4, 3, seed=1),
    }
    beside_onnx_runtime(model, given)


SEQUENCES = [
    "y = SplitToSequence <axis=-1, keepdims=0> (x)",
    "y = SplitToSequence <axis=1> (x, two)",
    "y = SplitToSequence <axis=1> (x, sizes)",
    "t = SequenceInsert (s, x, back)  y = SequenceErase (t)",
    "t = SequenceInsert (s, x)  z = Neg (x)  u = SequenceInsert (s, z)"
    "  v = SequenceAt (t, two)  y = SequenceInsert (u, v)",
    "t = SequenceErase (s, back)  y = SequenceErase (t)",
    "y = Identity (s)",
    "z = ConcatFromSequence <axis=-1> (s)  y = SequenceConstruct (z, x)",
    "t = SequenceConstruct (x, x)  z = ConcatFromSequence <axis=-2, new_axis=1> (t)"
    "  y = SequenceConstruct (z)",
    "y = SequenceMap <body = b (float[] a, float[] c) => (float[] d)"
    " { e = ReduceMax (c)  d = Mul (a, e) }> (s, x)",
]


@pytest.mark.parametrize("body", SEQUENCES)
def test_sequences(body):
    model = parse(
        body, 17, "seq(float[]) s, float[] x", "seq(float[]) y", two=2, back=-1, sizes=[1, 0, 4]
    )
    beside_onnx_runtime(model, {"s": [normal(3, 2), normal(3, 4)], "x": normal(3, 5)})


def test_a_sequence_is_a_list_and_is_checked():
    model = parse("y = SequenceAt (s, n)", 17, "seq(float[]) s, int64 n")
    session = tilework.onnx.InferenceSession(model)
    assert [x.type for x in session.get_inputs()] == ["seq(tensor(float))", "tensor(int64)"]
    x = normal(4, 3)
    np.testing.assert_array_equal(session.run(None, {"s": (x, x.T[::-1]), "n": -1})[0], x.T[::-1])
    for given, error, words in [
        ({"s": [], "n": 0}, IndexError, "position is 0.*sequence of 0"),
        ({"s": x, "n": 0}, TypeError, "a list of arrays"),
        ({"s": [x, x.astype(int)], "n": 0}, TypeError, "has type i64; expected f32"),
        ({"s": [x], "n": np.float32(0)}, TypeError, "has type f32; expected i64"),
        ({"n": 0}, ValueError, "'s' is missing|\"s\" is missing"),
    ]:
        with pytest.raises(error, match=words):
            session.run(None, given)


def test_only_their_own_operators_take_sequences():
    with pytest.raises(ValueError, match="a sequence of f32; expected a tensor"):
        tilework.onnx.load(parse("y = Neg (s)", 17, "seq(float[]) s"))


@pytest.mark.parametrize(
    ("kind", "value"), [("float[]", normal(2)), ("seq(float[])", [normal(2)]), ("seq(float[])", [])]
)
def test_an_optional_is_none_or_its_element(kind, value):
    body = "y = Identity (x)  has = OptionalHasElement (x)"
    session = tilework.onnx.load(
        parse(body, 18, f"optional({kind}) x", f"optional({kind}) y, bool has")
    )
    assert session.run({}) == session.run({"x": None}) == {"y": None, "has": False}
    np.testing.assert_equal(session.run({"x": value}), {"y": value, "has": True})
    opened = tilework.onnx.load(
        parse("y = OptionalGetElement (x)", 18, f"optional({kind}) x", f"{kind} y")
    )
    np.testing.assert_equal(opened.run({"x": value})["y"], value)
    with pytest.raises(ValueError, match="the optional is empty"):
        opened.run({})


@pytest.mark.parametrize("name", ["Keras GRU", "EmbeddingBag", "repeat_interleave"])
def test_what_exporters_write_as_a_loop(name, tmp_path):
    ours, theirs = exported.sessions_of(name, tmp_path, 2).values()
    for length in (1, 9, 30, 9):
        given = exported.MODELS[name].inputs(length)
        np.testing.assert_allclose(
            ours.run(None, given)[0], theirs.run(None, given)[0], atol=1e-6, strict=True
        )
