"""NonMaxSuppression keeps what the plain greedy loop does, wherever the boxes lie."""

import numpy as np
import pytest
from helpers import beside_onnx_runtime, model_of, normal

import tilework as tw
import tilework.onnx


def greedy(boxes, scores, threshold):
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    alive, kept = np.ones(len(boxes), bool), []
    with np.errstate(all="ignore"):
        areas = (high - low).prod(1)
        for i in np.argsort(-scores, kind="stable"):
            if alive[i]:
                kept.append(i)
                both = (np.minimum(high, high[i]) - np.maximum(low, low[i])).clip(0).prod(1)
                alive &= ~(both / (areas + areas[i] - both) > np.float32(threshold))
    return kept


@pytest.mark.parametrize("count", [1, 17, 257, 512, 513, 4500])
@pytest.mark.parametrize("spread", ["evenly", "by class", "on a line", "with odd ones"])
def test_any_spread_of_boxes(count, spread):
    random = np.random.default_rng(count)
    corners = random.uniform(-300, 200, (count, 2))
    if spread == "by class":
        corners = corners / 8 + 1000 * random.integers(0, 20, (count, 1))
    boxes = np.float32(np.hstack([corners, corners + random.normal(0, 25, (count, 2))]))
    if spread == "on a line":
        boxes[:, 1], boxes[:, 3] = -1, 1
    if spread == "with odd ones":
        odd = random.choice(count, count // 10, replace=False)
        boxes[odd, :2] = random.choice([np.nan, np.inf, -np.inf, 3e38, -1e9], (len(odd), 2))
    scores = np.float32(random.integers(-40, 40, count) * random.choice([-0.5, 0.5], count))
    for threshold in (0, 0.3):
        expected = greedy(boxes, scores, threshold)
        for most in (7, 256, count):
            rows = tw.call(
                "NonMaxSuppression",
                boxes=boxes[None],
                scores=scores[None, None],
                max_per_class=np.array([most]),
                iou_threshold=np.float32(threshold),
            )
            assert rows[:, 2].tolist() == expected[:most]


SUPPRESS = "rows = NonMaxSuppression (boxes, scores, every, half)"
COLUMN = "column = Gather <axis = 1> (rows, two) kept = Squeeze (column, one)"
BRANCH = f"""kept = If (taken) <
    then_branch = a () => (int64[?] k) {{ {SUPPRESS} {COLUMN.replace("kept", "k")} }},
    else_branch = b () => (int64[?] n) {{ n = Identity (two) }}>"""


@pytest.mark.parametrize("classes", [1, 3])
@pytest.mark.parametrize(
    ("body", "stops"),
    [
        (f"{SUPPRESS} y = Slice (rows, zero, nine)", True),
        (f"{SUPPRESS} {COLUMN} y = Slice (kept, zero, nine, zero, one)", True),
        (f"{BRANCH} y = Slice (kept, zero, nine)", True),
        (
            f"{SUPPRESS} a = Slice (rows, zero, nine) b = Slice (rows, zero, two)"
            " y = Concat <axis = 0> (a, b)",
            True,
        ),
        (f"{SUPPRESS} a = Slice (rows, zero, nine) n = Size (rows) y = Add (a, n)", False),
        (f"{SUPPRESS} y = Slice (rows, zero, back)", False),
        (f"{SUPPRESS} y = Slice (rows, back, every)", False),
        (f"{SUPPRESS} y = Slice (rows, zero, two, one)", False),
        (f"{SUPPRESS} a = Gather (rows, back) y = Slice (a, zero, one)", False),
        (f"{SUPPRESS} a = Transpose (rows) y = Slice (a, zero, two)", False),
    ],
)
def test_it_stops_at_the_boxes_that_a_slice_keeps(body, stops, classes):
    feeds = {"boxes": normal(1, 400, 4), "scores": normal(1, classes, 400), "taken": np.array(True)}
    lists = {"zero": 0, "one": 1, "two": 2, "nine": 9, "back": -4, "every": 2**63 - 1}
    constants = {name: np.array([value]) for name, value in lists.items()}
    model = model_of(body, feeds=feeds, half=np.float32([0.5]), **constants)
    beside_onnx_runtime(model, feeds)
    nodes = tilework.onnx.load(model).profile(feeds)
    written = sum(node.bytes for node in nodes if node.op == "NonMaxSuppression")
    assert (written - feeds["boxes"].nbytes - feeds["scores"].nbytes < 1000) == stops
