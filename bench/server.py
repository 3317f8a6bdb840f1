"""A worker process that serves requests back to back, for as many seconds as each line says.

`python -m bench.server ENGINE MODEL.onnx THREADS` answers each line with its requests per second
and the seconds of its slowest one.
"""

import sys
import time
from pathlib import Path

import numpy as np

from bench import engines


def main() -> None:
    engine, path, threads = sys.argv[1:]
    inputs = {"x": np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)}
    run = engines.load(engine, Path(path), inputs, int(threads))
    for line in sys.stdin:
        run(inputs)
        times = [time.perf_counter()]
        while times[-1] - times[0] < float(line):
            run(inputs)
            times.append(time.perf_counter())
        print((len(times) - 1) / (times[-1] - times[0]), np.diff(times).max(), flush=True)


if __name__ == "__main__":
    main()
