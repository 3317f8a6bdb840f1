"""Thread counts, and forks beside other threads."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import normal, python

import tilework as tw


def siblings(processor):
    path = Path(f"/sys/devices/system/cpu/cpu{processor}/topology/thread_siblings_list")
    return path.read_text() if path.exists() else processor


CORES = list({siblings(each): each for each in os.sched_getaffinity(0)}.values())  # one of each
needs_two_cores = pytest.mark.skipif(len(CORES) < 2, reason="there is one core")


@needs_two_cores
def test_the_default_follows_the_affinity_mask_as_it_changes():
    code = f"""
import os
os.environ.pop("OMP_NUM_THREADS", None)
import tilework as tw
for count in (2, 1, 2):
    os.sched_setaffinity(0, {CORES}[:count])
    print(tw.get_num_threads())
"""
    assert python(code).split() == ["2", "1", "2"]


def convolution():
    g = tw.Graph()
    x = g.input("x", "float32", [1, 32, None, None])
    g.output("y", g.add("Conv2D", x=x, filter=normal(32, 32, 3, 3)))
    return g


def test_a_session_has_its_own_count():
    inputs = {"x": normal(1, 32, 96, 96)}
    tw.set_num_threads(1)
    try:
        results = {}
        for threads in (None, 3):
            session = tw.Session(convolution(), threads=threads)
            results[threads] = session.run(inputs)["y"]
            assert session.profile(inputs)[0].plan.endswith("3 threads" if threads else "1 thread")
        assert tw.get_num_threads() == 1
    finally:
        tw.set_num_threads(0)
    np.testing.assert_array_equal(results[None], results[3])
    for threads, error in ((-1, ValueError), (2**40, ValueError), (1.5, TypeError)):
        with pytest.raises(error):
            tw.Session(convolution(), threads=threads)


COUNTING = """
import os, threading
os.environ.pop("OMP_NUM_THREADS", None)
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy as np

def threads():
    return set(os.listdir("/proc/self/task"))

def make_session(**options):
    import tilework as tw
    g = tw.Graph()
    g.output("y", g.add("Exp", x=g.input("x", "float32", [None])))
    return tw.Session(g, **options)

def in_a_thread(body):
    thread = threading.Thread(target=body)
    thread.start()
    thread.join()

inputs = {"x": np.linspace(-3, 2, 2**20, dtype=np.float32)}
"""


@needs_two_cores
def test_callers_share_one_set_of_workers():
    code = """
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
session, together = make_session(threads=2), threading.Barrier(9)
before, expected, right = threads(), make_session(threads=1).run(inputs)["y"], []

def call():
    right.extend(np.array_equal(session.run(inputs)["y"], expected) for _ in range(20))
    together.wait()
    together.wait()

for _ in range(8):
    threading.Thread(target=call).start()
together.wait()
print(len(threads() - before), sum(right))
together.wait()
"""
    assert python(COUNTING + code).split() == ["9", "160"]


@needs_two_cores
def test_a_pinned_caller_does_not_pin_the_workers_of_others():
    code = """
session, cores = make_session(threads=2), os.sched_getaffinity(0)

def call(mask):
    os.sched_setaffinity(0, mask)
    before = threads()
    session.run(inputs)
    print([os.sched_getaffinity(int(id)) for id in threads() - before] == [mask])

call({min(cores)})
in_a_thread(lambda: call(cores))
"""
    assert python(COUNTING + code).split() == ["True", "True"]


@needs_two_cores
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("import torch; os.environ['OMP_NUM_THREADS'] = '1'", 1),
        ("import torch, tilework; os.environ['OMP_NUM_THREADS'] = '3'", 3),
        ("import torch; os.environ['OMP_NUM_THREADS'] = '3'; torch.set_num_threads(1)", 1),
        ("os.environ['OMP_NUM_THREADS'] = '1'; import torch; torch.set_num_threads(3)", 3),
        ("import torch; early = make_session(); torch.set_num_threads(1)", 1),
    ],
)
def test_settings_made_after_importing_torch_reach_every_thread(steps, expected):
    code = f"""
{steps}
import tilework as tw
session = globals().get("early") or make_session()

def call():
    before = threads()
    session.run(inputs)
    tw.clip(inputs["x"], 0, 1)
    counts.append((1 + len(threads() - before), tw.get_num_threads()))

counts = []
in_a_thread(call)
print(*counts[0], tw.get_num_threads())
"""
    assert python(COUNTING + code).split() == [str(expected)] * 3


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_workers_flush_subnormals_when_the_caller_does(kind):
    g = tw.Graph()
    g.output("y", g.add("Mul", a=g.input("x", "float32", [None]), b=2.0**-70))
    session, x = tw.Session(g, threads=3), normal(2**22) * np.float32(2**-70)
    expected = x * np.float32(2**-70)
    assert np.count_nonzero(expected) > 2**21
    try:
        for flushes in (False, True, False):
            torch.set_flush_denormal(flushes)
            results = [np.asarray(session.run({"x": kind(x)})["y"]) for _ in range(5)]
            torch.set_flush_denormal(False)
            assert all((y == (0 if flushes else expected)).all() for y in results)
    finally:
        torch.set_flush_denormal(False)


def test_ctrl_c_stops_a_run_and_other_signals_do_not():
    """The last node would raise IndexError, if the run came to it."""
    code = """
import signal
import numpy as np, tilework as tw

g = tw.Graph()
y = g.input("x", "float32", [None])
for _ in range(400):
    y = g.add("Sin", x=y)
g.output("y", g.add("Gather", data=y, indices=g.input("i", "int64", [])))
session, x = tw.Session(g), np.linspace(-3, 2, 2**20, dtype=np.float32)
expected = session.run({"x": x, "i": 5})["y"]

signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.005)
try:
    session.run({"x": x, "i": 2**30})
except KeyboardInterrupt as stop:
    print("stopped", stop.__context__)

inner = []
signal.signal(signal.SIGALRM, lambda *_: inner.append(session.run({"x": x[5:6], "i": 0})["y"]))
signal.setitimer(signal.ITIMER_REAL, 0.005)
print(session.run({"x": x, "i": 5})["y"] == expected, inner == [expected])
"""
    assert python(code).split() == ["stopped", "None", "True", "True"]


def test_a_child_forked_while_another_thread_plans():
    code = """
import itertools, os, signal, threading, time, warnings
import numpy as np, tilework as tw

g = tw.Graph()
y = g.input("x", "float32", [1, 16, None, None])
for _ in range(40):
    y = g.add("Conv2D", x=y, filter=np.full((16, 16, 1, 1), 1 / 16, np.float32))
g.output("y", y)
session = tw.Session(g)

def run(height):
    return session.run({"x": np.ones((1, 16, height, 2), np.float32)})["y"]

def plan():
    for height in itertools.cycle(range(1, 40)):
        if done.is_set():
            return
        run(height)

done, planner = threading.Event(), threading.Thread(target=plan)
planner.start()
warnings.simplefilter("ignore")
for _ in range(20):
    time.sleep(0.003)
    if os.fork() == 0:
        signal.alarm(20)
        os._exit(0 if (run(50) == 1).all() else 1)
    print(os.wait()[1])
done.set()
"""
    assert python(code).split() == ["0"] * 20
