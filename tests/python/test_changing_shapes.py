"""A session that has seen other shapes gives a fresh one's bits, and keeps its fusions right."""

import ml_dtypes
import numpy as np
import pytest
from helpers import normal, parse
from onnx.reference import ReferenceEvaluator

import onnx
import tilework as tw
from tilework.onnx import load


def check_series(model, series, tolerance=1e-5):
    """Returns the operators that each run took."""
    used, reference, steps = load(model), ReferenceEvaluator(model), []
    for inputs in series:
        found = used.run(inputs)
        for name, fresh in load(model).run(inputs).items():
            assert (found[name].shape, found[name].tobytes()) == (fresh.shape, fresh.tobytes())
        for y, expected in zip(found.values(), reference.run(None, inputs), strict=True):
            np.testing.assert_allclose(y, expected, tolerance, tolerance, strict=True)
        steps.append(" ".join(node.op for node in used.profile(inputs)))
    return steps


def decoder(heads, groups, size=8):
    """A layer of Llama with its cache, as the TorchScript exporter writes it."""

    def split(name):
        return f"""
            {name}0 = MatMul (n, w{name}) {name}s = Concat <axis = 0> (batch, tokens, last, size)
            {name}1 = Reshape ({name}0, {name}s)
            {name}2 = Transpose <perm = [0, 2, 1, 3]> ({name}1)"""

    def rotate(name):
        return f"""
            {name}d = Shape <start = 3> ({name}2) {name}h = Div ({name}d, two)
            {name}l = Slice ({name}2, zero, {name}h, last)
            {name}u = Slice ({name}2, {name}h, end, last)
            {name}n = Neg ({name}u) {name}p = Concat <axis = -1> ({name}n, {name}l)
            {name}a = Mul ({name}2, cos) {name}b = Mul ({name}p, sin)
            {name}3 = Add ({name}a, {name}b)"""

    def repeat(name):
        return f"""
            {name}4 = Unsqueeze ({name}, two) {name}5 = Expand ({name}4, repeated)
            {name}6 = Reshape ({name}5, merged)"""

    body = f"""
        batch = Shape <end = 1> (x) tokens = Shape <start = 1, end = 2> (x)
        past = Shape <start = 2, end = 3> (pk) total = Add (past, tokens)
        first = Squeeze (past) limit = Squeeze (total) at = Range (first, limit, step)
        all = Range (origin, limit, step) column = Unsqueeze (at, last)
        sees = LessOrEqual (all, column)
        mask = Where (sees, nothing, lowest) real = Cast <to = 1> (column)
        angles = Mul (real, rates)
        wide = Unsqueeze (angles, front) cos = Cos (wide) sin = Sin (wide)
        s = Mul (x, x) m = ReduceMean <axes = [-1]> (s) e = Add (m, tiny) r = Sqrt (e)
        i = Div (unit, r) n = Mul (x, i)
        {split("q")} {split("k")} {split("v")} {rotate("q")} {rotate("k")}
        key = Concat <axis = 2> (pk, k3) value = Concat <axis = 2> (pv, v2)
        repeated = Concat <axis = 0> (batch, groups, shared, total, size)
        merged = Concat <axis = 0> (batch, last, total, size) {repeat("key")} {repeat("value")}
        turned = Transpose <perm = [0, 1, 3, 2]> (key6) depth = Cast <to = 1> (qd)
        root = Sqrt (depth)
        products = MatMul (q3, turned) scores = Div (products, root) masked = Add (scores, mask)
        weights = Softmax (masked) mixed = MatMul (weights, value6)
        back = Transpose <perm = [0, 2, 1, 3]> (mixed) like = Shape (x)
        joined = Reshape (back, like)
        out = MatMul (joined, wq) y = Add (out, x)"""
    width, cache = heads * size, f"float[B, {groups}, P, {size}]"
    lists = {"zero": 0, "two": 2, "last": -1, "end": 2**62, "size": size, "groups": groups}
    numbers = {"nothing": 0, "lowest": -np.inf, "tiny": 1e-5, "unit": 1}
    return parse(
        body,
        inputs=f"float[B, T, {width}] x, {cache} pk, {cache} pv",
        outputs="float[] y, float[] key, float[] value",
        **{name: [value] for name, value in (lists | {"shared": heads // groups}).items()},
        **{name: np.float32(value) for name, value in numbers.items()},
        **{"step": 1, "origin": 0, "front": [0, 1], "rates": normal(size)},
        wq=normal(width, width) / 5,
        wk=normal(width, groups * size, seed=1) / 5,
        wv=normal(width, groups * size, seed=2) / 5,
    )


def decoder_inputs(heads, groups, batch, tokens, past):
    pk, pv = (normal(batch, groups, past, 8, seed=seed) for seed in (0, 1))
    return {"x": normal(batch, tokens, heads * 8), "pk": pk, "pv": pv}


@pytest.mark.parametrize(("heads", "groups"), [(9, 3), (8, 1), (10, 2), (2, 2)])
def test_a_decoder_is_fused_alike_for_prompts_and_tokens(heads, groups):
    sizes = [(1, 7, 0), (1, 1, 7), (1, 1, 8), (3, 1, 0), (2, 60, 3), (2, 1, 600), (1, 1, 7)]
    series = [decoder_inputs(heads, groups, *each) for each in sizes]
    expected = "MatMul MatMul MatMul RotaryEmbedding RotaryEmbedding Concat Concat Attention MatMul"
    for steps in check_series(decoder(heads, groups), series, 1e-4):
        # With no past, a Concat may have nothing to do.
        assert steps.replace(" Concat", "") == f"RMSNormalization {expected.replace(' Concat', '')}"


def test_results_stay_the_same_after_the_session_has_forgotten_its_plans():
    session, inputs = load(decoder(4, 2)), decoder_inputs(4, 2, 1, 1, 5)
    first = session.run(inputs)["y"]
    for past in range(6, 400):
        session.run(decoder_inputs(4, 2, 1, 1 + past % 3, past))
        if past % 20 == 0:
            np.testing.assert_array_equal(session.run(inputs)["y"], first)


def test_a_refused_shape_leaves_no_trace():
    session, inputs = load(decoder(4, 2)), decoder_inputs(4, 2, 2, 3, 5)
    with pytest.raises(ValueError, match=r"\(Concat\): input 1 has shape \[2, 2, 3, 8\]"):
        session.run(inputs | {"pk": normal(3, 2, 5, 8)})
    np.testing.assert_array_equal(session.run(inputs)["y"], load(decoder(4, 2)).run(inputs)["y"])


@pytest.mark.parametrize("rows", [(1, 5, 1), (5, 1, 5)])
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_a_sum_is_rounded_alike_whichever_shape_came_first(rows, dtype):
    g = tw.Graph()
    product = g.add("MatMul", a=g.input("x", dtype, [None, 40]), b=normal(40, 30, dtype=dtype))
    g.output("y", g.add("Add", a=product, b=g.input("term", dtype, [None, 30])))
    used = tw.Session(g)
    for count in rows:
        inputs = {"x": normal(5, 40, dtype=dtype), "term": normal(count, 30, dtype=dtype)}
        assert len(used.profile(inputs)) == (1 if count == 5 else 2)
        np.testing.assert_array_equal(used.run(inputs)["y"], tw.Session(g).run(inputs)["y"])


def test_a_scale_that_follows_the_length_is_not_kept():
    model = parse(
        """n = Shape <start = 2> (k) f = Cast <to = 1> (n) s = MatMul (q, k) t = Div (s, f)
        w = Softmax (t) y = MatMul (w, v)""",
        inputs="float[2, 3, 4] q, float[2, 4, N] k, float[2, N, 5] v",
    )
    series = [
        {"q": normal(2, 3, 4), "k": normal(2, 4, n), "v": normal(2, n, 5)}
        for n in [*range(1, 12), 1]
    ]
    assert set(check_series(model, series)) == {"Attention"}


def test_padding_that_follows_the_size_moves_into_the_convolution():
    model = parse(
        """s = Shape (x) odd = Mod (s, twos) after = Mul (odd, spatial)
        pads = Concat <axis = 0> (spatial, after) p = Pad (x, pads)
        y = Conv <strides = [2, 2]> (p, w)""",
        inputs="float[1, 4, H, W] x",
        twos=[2] * 4,
        spatial=[0, 0, 1, 1],
        w=normal(6, 4, 3, 3),
    )
    sizes = [(8, 8), (9, 8), (10, 11), (9, 9), (6, 6)]
    assert set(check_series(model, [{"x": normal(1, 4, *size)} for size in sizes])) == {"Conv2D"}


def test_a_sum_is_a_mean_only_at_the_length_that_it_divides_by():
    model = parse(
        "s = ReduceSum (x, axes) y = Div (s, four)",
        inputs="float[3, N] x",
        axes=[1],
        four=np.float32(4),
    )
    steps = check_series(model, [{"x": normal(3, n)} for n in (4, 5, 4)])
    assert steps == ["ReduceMean", "ReduceSum Div", "ReduceMean"]


def test_ranks_and_branches_may_change_too():
    model = parse(
        """s = Squeeze (x) y = If (c) <
            then_branch = t () => (float[] a) { p = MatMul (s, w) a = Add (p, b) },
            else_branch = e () => (float[] d) { r = Shape (s) z = ConstantOfShape (r)
            d = Sub (z, s) }>""",
        inputs="bool c, float[] x",
        w=normal(6, 3),
        b=normal(3),
    )
    shapes = [(2, 6), (1, 6), (2, 1, 4, 6), (6,), (3, 6)]
    check_series(
        model, [{"c": np.array(c), "x": normal(*s)} for s in shapes for c in (True, False)]
    )


def test_a_quantised_global_pool_takes_any_plane():
    model = parse(
        """d = DequantizeLinear (x, scale, zero) p = GlobalAveragePool (d)
        y = QuantizeLinear (p, scale, zero)""",
        opset=19,
        inputs="uint8[1, 5, H, W] x",
        outputs="uint8[] y",
        scale=np.float32(0.25),
        zero=np.uint8(100),
    )
    planes = [(3, 3), (7, 5), (1, 1)]  # of odd sizes, so that no mean is a tie
    series = [{"x": (100 + 25 * normal(1, 5, *plane)).astype(np.uint8)} for plane in planes]
    assert set(check_series(model, series, 0)) == {"QLinearAveragePool"}


@pytest.mark.parametrize(
    ("op", "lists", "shape"),
    [
        ("Reshape", {"shape": 2}, (None, None)),
        ("Expand", {"shape": 4}, (None, 3, None, 5)),
        ("Unsqueeze", {"axes": 2}, (None,) * 5),
        ("Squeeze", {"axes": 1}, (None,) * 2),
        ("Slice", {"starts": 1, "ends": 1}, (None,) * 3),
        ("Pad", {"pads": 6}, (None,) * 3),
        ("Tile", {"repeats": 3}, (None,) * 3),
        ("Trilu", {"k": 1}, (3, 1, 5)),
        ("CumSum", {"axis": 1}, (3, 1, 5)),
        ("Reshape", {"shape": None}, None),
    ],
)
def test_an_unknown_list_keeps_the_rank(op, lists, shape):
    g = tw.Graph()
    given = {name: g.input(name, "int64", [length]) for name, length in lists.items()}
    g.output("y", g.add(op, x=g.input("x", "float32", [3, 1, 5]), **given))
    assert tw.Session(g).outputs["y"].shape == shape


def test_attention_after_an_open_reshape_needs_no_branches():
    model = parse(
        """n = Shape <end = 2> (x) s = Concat <axis = 0> (n, rest) r = Reshape (x, s)
        y = Attention <q_num_heads = 2, kv_num_heads = 2> (r, r, r)""",
        opset=23,
        inputs="float[B, T, 2, 4] x",
        rest=[-1],
    )
    model.ir_version = onnx.IR_VERSION
    assert "If" not in load(model).to_graphviz()
    check_series(model, [{"x": normal(2, n, 2, 4)} for n in (3, 9)])


@pytest.mark.parametrize("start", [-9, -2, 0, 1, 3])
@pytest.mark.parametrize("index", [-3, -1, 0, 2, 40])
def test_sizes_are_picked_and_joined_as_the_kernels_would(start, index):
    g, x = tw.Graph(), normal(2, 5, 3)
    sizes = g.add("Shape", x=g.input("x", "float32", None), start=start)
    joined = g.add("Concat", inputs=[sizes, g.constant(np.array([7, -8, 9]))], axis=0)
    g.output("y", g.add("Gather", data=joined, indices=index))
    if index == 40:
        with pytest.raises(IndexError, match="is 40"):
            tw.Session(g).run({"x": x})
    else:
        assert tw.Session(g).run({"x": x})["y"] == [*x.shape[start:], 7, -8, 9][index]


def test_sizes_from_an_earlier_segment_join_those_of_a_later_one():
    model = parse(
        """width = Shape <start = 1> (x) kept = NonZero (x) count = Shape <start = 1> (kept)
        both = Concat <axis = 0> (count, width) zeros = ConstantOfShape (both)
        top = ReduceMax <axes = [0]> (x) y = Add (zeros, top)""",
        inputs="float[N, M] x",
    )
    check_series(model, [{"x": np.maximum(normal(3, n), 0)} for n in (4, 7, 4, 1)])


def random_graph(random):
    """Matrices whose sizes come from shapes, from an input's values, and from computed data."""
    g = tw.Graph()
    add = g.add
    matrices = [g.input("x", "float32", None), g.input("y", "float32", [None, None])]
    sizes = [g.input("k", "int64", [1])]

    def any_of(values):
        return values[-random.integers(1, min(len(values), 4) + 1)]

    def size(x, axis):
        return add("Shape", x=x, start=axis, end=axis + 1)

    def join(*parts, axis=0):
        return add("Concat", inputs=list(parts), axis=axis)

    def attention(x, axis):
        factor = add("Cast", x=add("Add", a=any_of(sizes), b=[1]), to="float32")
        scores = add("Div", a=add("MatMul", a=x, b=add("Transpose", x=x, perm=[1, 0])), b=factor)
        return add("MatMul", a=add("Softmax", x=scores), b=x)

    def norm(x, axis):
        total = add("ReduceSum", src=add("Mul", a=x, b=x), axes=[axis], keepdims=1)
        shifted = add("Add", a=add("Mul", a=total, b=0.25), b=0.1)
        return add("Div", a=x, b=add("Sqrt", x=shifted))

    def ramp(x, axis):
        at = add("Range", start=0, limit=add("Squeeze", x=size(x, 1)), delta=1)
        return add("Mul", a=x, b=add("Cast", x=at, to="float32"))

    def triangle(x, axis):
        shape = join(add("Mul", a=any_of(sizes), b=[9]), size(x, axis))
        return add("Trilu", x=add("ConstantOfShape", shape=shape, value=np.float32(-0.5)))

    size_rules = [
        size,
        lambda x, axis: add("Add", a=any_of(sizes), b=any_of(sizes)),
        lambda x, axis: size(add("NonZero", x=add("Greater", a=matrices[0], b=0.5)), 1),
    ]
    matrix_rules = [
        *(attention, norm, ramp, triangle),
        lambda x, axis: add("Slice", x=x, starts=[0], ends=any_of(sizes), axes=[axis]),
        lambda x, axis: join(add("Tanh", x=x), x, add("Neg", x=x), axis=axis),
        lambda x, axis: add("Transpose", x=x),
        lambda x, axis: add("Reshape", x=x, shape=join(size(x, 1), size(x, 0))),
        lambda x, axis: add("Pad", x=x, pads=join(*(any_of(sizes) for _ in range(4)))),
        lambda x, axis: add("Add", a=add("MatMul", a=x, b=add("Transpose", x=x)), b=matrices[1]),
        lambda x, axis: add("Add", a=x, b=any_of(matrices)),
    ]
    for _ in range(random.integers(2, 9)):
        values, rules = (sizes, size_rules) if random.random() < 0.3 else (matrices, matrix_rules)
        values.append(random.choice(rules)(any_of(matrices), int(random.integers(2))))
    for name, value in (("a", matrices[-1]), ("b", any_of(matrices)), ("c", any_of(sizes))):
        g.output(name, value)
    return g


def test_random_graphs_give_a_fresh_sessions_bits():
    def outcome(session, inputs):
        try:
            return [(y.shape, y.tobytes()) for y in session.run(inputs).values()]
        except ValueError:
            return None

    random, accepted = np.random.default_rng(0), 0
    for _ in range(300):
        graph = random_graph(random)
        used = tw.Session(graph)
        for _ in range(6):
            x = normal(*random.integers(1, 6, 2))
            y = normal(*(x.shape if random.random() < 0.5 else (1, 1)), seed=1)
            inputs = {"x": x, "y": y, "k": random.integers(1, 4, 1)}
            found = outcome(used, inputs)
            assert found == outcome(tw.Session(graph), inputs)
            accepted += found is not None
    assert accepted > 1000
