"""`tilework run` and `tilework bench`."""

import re

import numpy as np
import pytest
from helpers import normal, parse

import onnx
import tilework.onnx
from tilework.cli import main

W = normal(6, 4, 3, 2)


def test_command_runs_saves_and_profiles(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = parse("c = Conv (x, w) y = Relu (c) z = Relu (x)", outputs="float[] y, float[] z", w=W)
    for index, name in enumerate(["../up", "_up"]):
        model.graph.output[index].name = model.graph.node[1 + index].output[0] = name
    onnx.save(model, "m.onnx")
    np.save("x.npy", x := normal(2, 4, 9, 8))
    assert main(["run", "m.onnx", "x=x.npy", "--profile", "--graphviz", "g.dot"]) == 0
    assert "Conv_0" in capsys.readouterr().out
    assert "Conv2D + Clip" in (tmp_path / "g.dot").read_text()
    assert sorted(p.name for p in (tmp_path / "m-outputs").iterdir()) == ["_up.npy", "_up_1.npy"]
    np.testing.assert_array_equal(np.load("m-outputs/_up_1.npy"), x.clip(min=0))

    flags = "--size 3 --output random --threads 1 --algorithm direct"
    assert main(["run", "m.onnx", *flags.split()]) == 0
    assert np.load("random/_up.npy").shape == (3, 6, 7, 7)
    for arguments, message in [
        (["none.onnx"], "none.onnx"),
        (["m.onnx", "--threads", "-2"], "threads is -2"),
        (["x.npy"], "is truncated, or is not an ONNX model"),
        (["m.onnx", "x.npy", "x.npy"], "one input too many"),
        (["m.onnx", "q=x.npy"], 'there is no input "q"'),
        (["m.onnx", "--size", str(2**40)], "memory limit"),
    ]:
        assert main(["run", *arguments]) == 2
        assert message in capsys.readouterr().err


def test_archives_shapes_and_totals(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    body = "a = Sub (x, z) b = Sub (a, z) y = Max (b, z)"
    onnx.save(parse(body, inputs="float[N, M] x, float[M] z"), "m.onnx")
    np.savez("in.npz", x=(x := normal(2, 3)), z=(z := normal(3)))
    assert main(["run", "m.onnx", "in.npz", "--profile"]) == 0
    assert re.search(r"% +[\d.]+ +Sub +2\n", capsys.readouterr().out)
    np.testing.assert_array_equal(np.load("m-outputs/y.npy"), np.maximum(x - z - z, z))
    assert main(["run", "m.onnx", "--shape", "x=4,5", "--size", "5"]) == 0
    assert np.load("m-outputs/y.npy").shape == (4, 5)

    (tmp_path / "cut.npz").write_bytes((tmp_path / "in.npz").read_bytes()[:-9])
    for arguments, message in [
        (["cut.npz"], "cut.npz is not a whole .npz file"),
        (["none.npz"], "cannot read none.npz"),
        (["in.npz", "in.npz"], "input 'x' is given twice"),
        (["--shape", "q=1"], "'q', which is not a random input"),
    ]:
        assert main(["run", "m.onnx", *arguments]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("body", "flags", "status", "verdict"),
    [
        ("y = Conv (x, w)", [], 0, "The outputs agree"),
        ("c = Conv (x, w) y = Erf (c)", ["--tolerance", "0"], 1, "The outputs DIFFER"),
        (
            "c = Cast <to = 16> (x) d = Abs (c) e = Erf (d) y = Cast <to = 1> (e)",
            [],
            0,
            "Runtime failed",
        ),
    ],
)
def test_bench(body, flags, status, verdict, tmp_path, capsys):
    onnx.save(parse(body, w=W), tmp_path / "m.onnx")
    assert main(["bench", str(tmp_path / "m.onnx"), "--seconds", "0", *flags]) == status
    printed = capsys.readouterr().out
    assert re.search(r"Tilework( +[\d.]+ ms){3} +\d+ MB", printed)
    assert verdict in printed


def test_a_profile_counts_products_bytes_and_pieces():
    w, table, ids = normal(300, 500), normal(9000, 300), np.arange(-70, 70)
    model = parse(
        "rows = Gather (table, x) y = MatMul (rows, w)", 17, "int64[N] x", table=table, w=w
    )
    gather, product = tilework.onnx.load(model, threads=3).profile({"x": ids})
    assert (gather.operations, gather.bytes) == (0, 2 * table[ids].nbytes)
    assert product.operations == 2 * 140 * w.size
    assert product.bytes == 4 * (140 * 300 + w.size + 140 * 500)
    assert product.floor(2e9, np.inf) == 140 * w.size / 1e9
    assert product.joins == 1
    assert f"{product.pieces} items on 3 threads" in product.plan
    _, alone = tilework.onnx.load(model, threads=1).profile({"x": ids})
    assert (alone.serial_seconds, alone.pieces, alone.joins) == (alone.seconds, 0, 0)


def test_one_row_reads_a_plain_matrix_as_it_lies():
    model = parse("y = MatMul (a, b)", 17, "float[1, 900] a, float[900, 700] b")
    feeds = {"a": normal(1, 900), "b": normal(900, 700)}
    assert "streamed rows" in tilework.onnx.load(model, threads=2).profile(feeds)[0].plan
