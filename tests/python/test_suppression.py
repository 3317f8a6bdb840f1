"""NonMaxSuppression keeps what the plain greedy loop does, wherever the boxes lie."""

import numpy as np
import pytest

import tilework as tw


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


@pytest.mark.parametrize("count", [1, 17, 257, 273, 4500])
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
