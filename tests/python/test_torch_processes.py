"""Ranks, forked workers, the order of imports, and the PyTorch examples."""

import re
import socket
import sys

import pytest
from helpers import ROOT, python, run


def on_two_ranks(script):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    return run(
        *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2),
        *("--master-addr", "127.0.0.1", "--master-port", port, script),
        GLOO_SOCKET_IFNAME="lo",
    )


def test_weights_that_another_rank_broadcasts_are_seen(tmp_path):
    code = """
import torch, torch.distributed as dist, tilework.torch

dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
model, x = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3)).eval(), torch.randn(1, 3, 8, 8)
fast = tilework.torch.accelerate(model, inplace=True), torch.compile(model, backend="tilework")
with torch.no_grad():
    for _ in range(2):
        for each in fast:
            torch.testing.assert_close(each(x), torch.conv2d(x, *model.parameters()))
        for parameter in model.parameters():
            dist.broadcast(parameter, 0)
print("agreed")
dist.destroy_process_group()
"""
    (tmp_path / "ranks.py").write_text(code)
    assert on_two_ranks(tmp_path / "ranks.py").count("agreed") == 2


def test_two_ranks_on_loopback():
    printed = on_two_ranks(ROOT / "examples/distributed.py")
    assert "bits of one process: True" in printed
    first, last = re.search(r"from (\S+) to (\S+), and the ranks agree: True", printed).groups()
    assert float(last) < float(first) / 10


@pytest.mark.parametrize("imports", ["tilework, torch", "torch, tilework"])
def test_forked_workers_after_threaded_calls(imports):
    code = f"""
import {imports}
import tilework.torch

model = tilework.torch.Conv2d(32, 32, 3).requires_grad_(False)
images = torch.randn(4, 32, 64, 64)
expected = model(images)

class Features(torch.utils.data.Dataset):
    def __len__(self):
        return len(images)

    def __getitem__(self, index):
        return model(images[index])

loader = torch.utils.data.DataLoader(
    Features(), batch_size=2, num_workers=2, multiprocessing_context="fork", timeout=60
)
assert torch.equal(torch.cat(list(loader)), expected)
print("pools:", len({{line.split()[-1] for line in open("/proc/self/maps") if "libgomp" in line}}))
"""
    assert "pools: 1" in python(code, OMP_NUM_THREADS="2")


def test_classifying_a_photograph():
    answers = re.findall(r" ms  (.*) \((.*)%\)", run(sys.executable, ROOT / "examples/classify.py"))
    (before, probability), (after, again) = answers
    assert before == after
    assert "cat" in before
    assert float(again) == pytest.approx(float(probability), abs=0.02)
