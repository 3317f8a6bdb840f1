"""Fourier transforms and random numbers."""

import numpy as np
import pytest
import torch
from helpers import beside_onnx_runtime, model_of, normal

import tilework as tw
import tilework.onnx


def run(body, feeds, outputs="y", **weights):
    return tilework.onnx.load(model_of(body, outputs, feeds=feeds, **weights)).run(feeds)


def parts(z):
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [1, 2, 3, 5, 7, 16, 20, 97, 400, 1000, 1031, 30030, 2**17])
def test_a_transform_of_any_length(length, dtype):
    x = normal(2 if length > 2000 else 11, length, 2, dtype=dtype)
    z = x.astype(float) @ [1, 1j]
    body = """y = DFT (x)  back = DFT <inverse=1> (x)  half = DFT <onesided=1> (real)
              signal = DFT <inverse=1, onesided=1> (x, n)"""
    found = run(body, {"x": x, "real": x[..., :1]}, "y back half signal", n=length)
    expected = [
        *map(parts, (np.fft.fft(z), np.fft.ifft(z), np.fft.rfft(z.real))),
        np.fft.irfft(z, length)[..., None],
    ]
    for y, exact in zip(found.values(), expected, strict=True):
        assert (y.dtype, y.shape) == (dtype, exact.shape)
        np.testing.assert_allclose(
            y, exact, rtol=np.finfo(dtype).eps, atol=1e-14 * abs(exact).max()
        )


@pytest.mark.parametrize("length", [4, 13])
def test_a_transform_cuts_or_pads_any_axis(length):
    x = normal(3, 9, 4, 1)
    y = run("y = DFT (x, n, axis)", {"x": x}, n=length, axis=1)["y"]
    np.testing.assert_allclose(y, parts(np.fft.fft(x[..., 0], length, 1)), atol=2e-6)


def test_a_nan_stays_in_its_own_signal():
    x = normal(9, 14, 1)
    x[4, 3] = np.nan
    assert np.isnan(run("y = DFT (x)", {"x": x})["y"]).any((1, 2)).tolist() == [
        i == 4 for i in range(9)
    ]


@pytest.mark.parametrize(("length", "step"), [(20, 5), (400, 160), (31, 40)])
def test_a_short_time_transform(length, step):
    x, window = normal(2, 1234), torch.hann_window(length)
    y = run("y = STFT (x, step, window)", {"x": x}, step=step, window=window.numpy())["y"]
    exact = torch.stft(
        torch.tensor(x), length, step, window=window, center=False, return_complex=True
    )
    np.testing.assert_allclose(y, parts(exact.numpy().swapaxes(1, 2)), atol=1e-5)


def test_a_signal_shorter_than_a_frame_is_refused():
    with pytest.raises(ValueError, match="at least one frame, of 16 points"):
        run('y = STFT (x, n, "", n)', {"x": normal(1, 15, 1)}, n=16)


def test_the_phase_of_a_real_frequency_is_pytorchs():
    body = """z = STFT (x, n, "", n)
              re = Gather <axis=-1> (z, first)  im = Gather <axis=-1> (z, second)
              slope = Div (im, re)  angle = Atan (slope)
              up = Add (angle, pi)  down = Sub (angle, pi)
              above = Greater (im, zero)  far = Where (above, up, down)
              left = Less (re, zero)  y = Where (left, far, angle)"""
    x = normal(1, 200)
    x[0, 40:60] = 0
    y = run(body, {"x": x}, n=20, first=0, second=1, pi=np.float32(np.pi), zero=np.float32(0))["y"]
    np.testing.assert_allclose(
        y, torch.fft.rfft(torch.tensor(x).view(1, 10, 20)).angle(), atol=1e-5
    )


def test_windows_and_mel_bands_of_speech():
    body = "a = HannWindow (n)  b = BlackmanWindow <periodic=0> (n)  c = HammingWindow (n)"
    body += " y = MelWeightMatrix (bands, n, rate, low, high)"
    feeds = {"n": np.array(400)}
    limits = {"low": np.float32(20), "high": np.float32(7600)}
    beside_onnx_runtime(
        model_of(body, "a b c y", feeds=feeds, bands=80, rate=16000, **limits), feeds
    )


def drawing(body, feeds=None, **options):
    feeds = feeds or {}
    session = tilework.onnx.load(model_of(body, feeds=feeds), **options)
    return lambda: session.run(feeds)["y"]


@pytest.mark.parametrize("dtype", [1, 11])
@pytest.mark.parametrize(
    ("node", "moments"),
    [
        ("RandomUniform <low=-2.0, high=4.0", (1, 3, 1.8)),
        ("RandomNormal <mean=-3.0, scale=2.0", (-3, 4, 3)),
    ],
)
def test_distributions(node, moments, dtype):
    draw = drawing(f"y = {node}, dtype={dtype}, shape=[1000, 1000]> ()", seed=0)
    y, next_run = draw().astype(float).ravel(), draw().ravel()
    np.testing.assert_allclose(
        [y.mean(), y.var(), ((y - y.mean()) ** 4).mean() / y.var() ** 2], moments, atol=0.02
    )
    assert max(abs(np.corrcoef(y[1:], other)[0, 1]) for other in (y[:-1], next_run[1:])) < 0.005


@pytest.mark.parametrize("own_seed", [False, True])
def test_a_seed_repeats_the_series_on_any_number_of_threads(own_seed):
    def series(seed, threads):
        body = f"y = RandomNormal <shape=[100001]{f', seed={seed}.0' * own_seed}> ()"
        draw = drawing(body, threads=threads, seed=None if own_seed else seed)
        return np.stack([draw(), draw()])

    first = series(0, 1)
    np.testing.assert_array_equal(first, series(0, 3))
    assert (first[0] != first[1]).mean() > 0.99
    assert (first != series(1, 1)).mean() > 0.99


def test_without_a_seed_no_two_nodes_turns_or_sessions_agree():
    body = """n = Constant <value_int=3> ()
        y = Loop (n, "") <body = t (int64 i, bool go) => (bool goes, double[] row) {
            goes = Identity (go)  a = RandomUniform <shape=[4], dtype=11> ()
            b = RandomUniformLike (a)  row = Concat <axis=0> (a, b) }>"""
    assert len(np.unique([drawing(body)() for _ in range(2)])) == 48


def test_multinomial_and_bernoulli_follow_their_chances():
    chances = np.float32([[0, 0.1, 0.6, 0, 0.3, 0], [1, 0, 0, 0, 0, 0]])
    with np.errstate(divide="ignore"):
        y = drawing(
            "y = Multinomial <sample_size=100000> (x)", {"x": np.log(chances) + 50}, seed=0
        )()
    shares = np.array([np.bincount(row, minlength=6) for row in y]) / y.shape[1]
    coins = drawing("y = Bernoulli (x)", {"x": np.tile(chances, (100000, 1, 1))}, seed=0)().mean(0)
    assert y.dtype == np.int32
    for found in (shares, coins):
        np.testing.assert_allclose(found, chances, atol=0.005)
        assert not found[chances == 0].any()


@pytest.mark.parametrize("taps", [3, 7, 11, 16])
@pytest.mark.parametrize(
    ("dilation", "pads"), [(1, (5, 5)), (3, (9, 3)), (5, (7, 0)), (2, (700, 1))]
)
def test_the_long_and_dilated_filters_of_vocoders(taps, dilation, pads):
    w, b = normal(24, 64, taps) / 20, normal(24)
    body = f"c = Conv <dilations=[{dilation}], pads={list(pads)}> (x, w, b)"
    body += "  d = Add (c, r)  y = Relu (d)"
    session = tilework.onnx.load(model_of(body, feeds={"x": w, "r": w}, w=w, b=b))
    for length in (600, 601, 604):
        x = normal(2, 64, length)
        x[0, 3, 300] = 1e6
        padded = torch.nn.functional.pad(torch.tensor(x).double(), pads)
        exact, scale = (
            torch.conv1d(
                f(padded),
                f(torch.tensor(w).double()),
                f(torch.tensor(b).double()),
                dilation=dilation,
            ).numpy()
            for f in (torch.positive, torch.abs)
        )
        r = normal(*exact.shape)
        y = session.run({"x": x, "r": r})["y"]
        nearby = torch.nn.functional.max_pool1d(
            torch.tensor(scale), 10 * dilation + 1, 1, 5 * dilation
        )
        scale = np.minimum(nearby.numpy(), 16 * scale) + abs(r)
        assert tw.precision.compare(y, np.maximum(exact + r, 0), scale).passed


def test_the_snake_activation_is_one_node():
    body = "a = Mul (alpha, x)  s = Sin (a)  p = Pow (s, two)  m = Mul (gain, p)  y = Add (x, m)"
    feeds = {"x": normal(2, 5, 37) * 9}
    model = model_of(
        body, feeds=feeds, alpha=normal(5, 1), gain=normal(5, 1, seed=1), two=np.float32(2)
    )
    beside_onnx_runtime(model, feeds)
    assert [step.op for step in tilework.onnx.load(model).profile(feeds)] == ["Snake"]
