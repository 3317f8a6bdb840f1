"""States, and the other options of a run."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import normal

import tilework as tw


def cached(**options):
    """Appends x to a cache, and gives a position of it."""
    g = tw.Graph()
    x, index = g.input("x", "float32", [None, 2, None, 3]), g.input("index", "int64", [])
    past = g.input("past_key_values.0", "float32", [None, 2, None, None])
    present = g.add("Concat", inputs=[past, x], axis=2, name="append")
    g.output("present.0", present)
    g.output("picked", g.add("Gather", data=present, indices=index, axis=2))
    g.output("all", g.add("Neg", x=present))
    return tw.Session(g, **options)


def add(session, state, x, index=0):
    return -session.run({"x": x, "index": index}, state=state)["all"]


def test_a_cache_grows_is_cut_back_and_is_copied():
    session, x = cached(), normal(3, 2, 700, 3)
    state = session.new_state()
    assert state.length == 0
    for begin, end in [(0, 1), (1, 2), (2, 128), (128, 129), (129, 600), (600, 600), (600, 700)]:
        np.testing.assert_array_equal(add(session, state, x[:, :, begin:end]), x[:, :, :end])
    other = copy.deepcopy(state)
    state.truncate(130)
    cut = np.concatenate([x[:, :, :130], x[:, :, :1]], 2)
    np.testing.assert_array_equal(add(session, state, x[:, :, :1]), cut)
    np.testing.assert_array_equal(add(session, other, x[:, :, :0]), x)
    assert (state.length, other.length) == (131, 700)
    state.truncate(0)
    for fresh in (state.copy(), state):
        np.testing.assert_array_equal(add(session, fresh, x[:1]), x[:1])


def test_appending_copies_only_what_is_new():
    session, feeds = cached(), {"x": normal(1, 2, 5, 3), "index": 0}
    state = session.new_state()
    assert list(session.run(feeds, state=state)) == ["picked", "all"]

    def copies(nodes):
        return [node.plan.count(";") + 1 for node in nodes if node.op in ("Concat", "Identity")]

    assert copies(session.profile(feeds, state=state)) == [1]
    assert copies(session.profile(feeds | {"past_key_values.0": feeds["x"] + 1})) == [2]


@pytest.mark.parametrize(
    ("feeds", "error", "message"),
    [
        ({"x": normal(1, 2, 900, 3), "index": 905}, IndexError, "905"),
        ({"x": normal(2, 2, 1, 3), "index": 0}, ValueError, 'node "append"'),
        ({"x": normal(1, 2, 50000, 3), "index": 0}, MemoryError, "memory limit"),
        ({"x": normal(1, 2, 1, 3)}, ValueError, '"index" is missing'),
        ({"past_key_values.0": normal(1, 2, 1, 3)}, ValueError, "is fed, but the state carries it"),
    ],
)
def test_a_run_that_fails_leaves_the_state(feeds, error, message):
    session, x = cached(memory_limit=1 << 20), normal(1, 2, 5, 3)
    state = session.new_state()
    add(session, state, x)
    with pytest.raises(error, match=message):
        session.run(feeds, state=state)
    np.testing.assert_array_equal(add(session, state, x[:, :, :0]), x)


def test_misuse_is_refused():
    session = cached()
    state = session.new_state()
    add(session, state, x := normal(1, 2, 5, 3))
    for call, error, message in [
        (lambda: add(cached(), state, x), ValueError, "the state is of another session"),
        (lambda: add(session, {}, x), TypeError, "expected a State"),
        (lambda: state.truncate(6), ValueError, "length is 6; expected 0 to the 5"),
        (lambda: state.truncate(-1), ValueError, "length is -1"),
        (lambda: session.new_state({"none": "x"}), ValueError, 'there is no output "none"'),
        (lambda: session.new_state({"all": "index"}), ValueError, "expected one type"),
        (lambda: session.new_state({"all": "x", "present.0": "x"}), ValueError, "carried twice"),
        (lambda: session.run({}, state=state, outputs=["present.0"]), ValueError, "stays in the"),
        (lambda: session.run({}, outputs=[]), ValueError, "no output is asked for"),
        (lambda: session.run({}, outputs="all"), TypeError, "expected a list of names"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert state.length == 5


def test_threads_have_a_state_each_and_cannot_share_one():
    session, x = cached(), normal(1, 2, 60, 3)

    def grow(scale):
        state = session.new_state()
        return [add(session, state, scale * x[:, :, i : i + 1]) for i in range(60)][-1]

    with ThreadPoolExecutor(4) as pool:
        for scale, result in enumerate(pool.map(grow, range(8))):
            np.testing.assert_array_equal(result, scale * x)

    # A run holds its state while it waits for the GIL, to allocate its outputs.
    state, refused, passed = session.new_state(), threading.Event(), []

    def collide(_):
        while not refused.is_set():
            try:
                passed.append(add(session, state, x[:, :, :1]).shape[2])
            except ValueError as error:
                refused.set()
                return str(error)

    with ThreadPoolExecutor(2) as pool:
        messages = list(filter(None, pool.map(collide, range(2))))
    assert "the state is in use" in messages[0]
    assert sorted(passed) == list(range(1, state.length + 1))


def test_any_tensor_is_carried_from_zeros():
    g = tw.Graph()
    x, total = g.input("x", "int64", [None, 2]), g.input("total", "int64", [None, 2])
    g.output("next", g.add("Add", a=g.add("Mul", a=total, b=10), b=x))
    g.output("before", total)
    session = tw.Session(g)
    with pytest.raises(ValueError, match=r"no output 'present\.X'"):
        session.new_state()
    state = session.new_state({"next": "total"})
    seen = [session.run({"x": [[i, -i]]}, state=state)["before"].tolist() for i in (1, 2, 3)]
    assert seen == [[[0, 0]], [[1, -1]], [[12, -12]]]
    assert session.run({"x": [[0, 0]]}, state=state.copy())["before"].tolist() == [[123, -123]]
    state.truncate(0)
    assert session.run({"x": [[1, 1]] * 2}, state=state)["before"].tolist() == [[0, 0]] * 2


@pytest.mark.parametrize("is_late", [False, True])
def test_a_cache_beside_a_size_that_depends_on_data(is_late):
    g = tw.Graph()
    x, past = g.input("x", "int64", [None]), g.input("past", "int64", [None])
    places = g.add("Reshape", x=g.add("NonZero", x=x), shape=[-1])
    g.output("present", present := g.add("Concat", inputs=[past, places if is_late else x], axis=0))
    g.output("all", g.add("Concat", inputs=[places, present], axis=0))
    session, held = tw.Session(g), []
    state = session.new_state({"present": "past"})
    for values in ([0, 5, 7], [3] * 200, [0]):
        found = np.flatnonzero(values).tolist()
        held += found if is_late else values
        assert session.run({"x": values}, state=state)["all"].tolist() == found + held


def test_only_the_outputs_that_are_asked_for_are_computed():
    session, x = cached(), normal(1, 2, 5, 3)
    feeds = {"x": x, "past_key_values.0": x, "index": 99}
    assert list(session.run(feeds, outputs=["all"])) == ["all"]
    state = session.new_state()
    assert session.run({"x": x, "index": 99}, state=state, outputs=[]) == {}
    assert state.length == 5


def test_outputs_go_to_the_arrays_that_are_given():
    session, x = cached(), normal(1, 2, 5, 3)
    feeds = {"x": x.copy(), "past_key_values.0": x[:, :, :0], "index": 1}
    out = {"all": feeds["x"], "picked": np.empty((3, 2, 1), np.float32).T}
    results = session.run(feeds, out=out)
    assert all(results[name] is array for name, array in out.items())
    np.testing.assert_array_equal(out["all"], -x)
    np.testing.assert_array_equal(out["picked"], x[:, :, 1])
    np.testing.assert_array_equal(results["present.0"], x)
