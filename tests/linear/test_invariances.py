"""What must not change a result, and the cases in which it once could have gone unseen."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.preprocessing import scale

from sgdcurves import Spectrum, fit_power_law, linear
from sgdcurves.linear import SGD, DataProblem, GaussianProblem, predict

each_seed = pytest.mark.parametrize("seed", range(5))


def curves(rows, sgd, steps):
    """The loss by every route that follows a schedule."""
    gaussian, training = rows.gaussian(), DataProblem(rows.features, rows.targets)
    return np.array(
        [
            predict(gaussian, sgd, steps).mse,
            linear.upper_bound(gaussian, sgd, steps, moment_constant=2).mse,
            predict(rows, sgd, steps).test_mse,
            predict(rows, sgd, steps, approximation="gaussian").test_mse,
            predict(training, sgd, steps, approximation="kurtosis").mse,
            linear.simulate(rows, sgd, steps, rng=0).mse[0],
            linear.simulate(gaussian, sgd, steps, rng=0).mse[0],
        ]
    )


def random_sgd(rng, rows):
    options = {"momentum": rng.uniform(-0.5, 0.9), "weight_decay": rng.choice([0, 0.1])}
    limit = min(
        linear.max_learning_rate(p, batch_size=2, **options) for p in (rows, rows.gaussian())
    )
    rates = 0.3 * limit * rng.random(130)
    rates[[0, 1, 64, 128]] = 0
    return SGD(rates, 2, ema_decay=rng.choice([0, 0.5]), **options)


def test_a_warm_up_from_zero_keeps_the_noise_of_its_first_gradient():
    # The error is 1 − (0.9 a + b)/2 for independent χ² variables a and b.
    problem, sgd = GaussianProblem(Spectrum([1]), [1]), SGD([0, 0.5], momentum=0.9)
    assert predict(problem, sgd, [2]).mse == pytest.approx([0.05**2 + 2 * (0.9**2 + 1) / 4])


@each_seed
def test_a_rate_of_zero_is_a_tiny_rate(seed, table):
    rows = table(12, 3, seed=seed)
    sgd, steps = random_sgd(np.random.default_rng(seed), rows), [2, 3, 66, 130]
    tiny = replace(sgd, learning_rate=np.maximum(sgd.learning_rate, 1e-12))
    assert_allclose(curves(rows, sgd, steps), curves(rows, tiny, steps), rtol=1e-8)


@each_seed
def test_the_units_of_features_and_targets_change_nothing(seed, table):
    rows, rng = table(12, 3, seed=seed), np.random.default_rng(seed)
    sgd, steps, (a, b) = random_sgd(rng, rows), [2, 66, 130], 10 ** rng.uniform(-25, 25, 2)
    test = a * rows.test[0], b * rows.test[1]
    moved = DataProblem(a * rows.features, b * rows.targets, test=test)
    same = replace(
        sgd, learning_rate=sgd.learning_rate / a**2, weight_decay=sgd.weight_decay * a**2
    )
    assert_allclose(curves(moved, same, steps) / b**2, curves(rows, sgd, steps), rtol=1e-8)


def in_batches(x, y, rng):
    cuts = np.unique(rng.integers(1, len(x), 9))
    return GaussianProblem.from_batches(zip(np.split(x, cuts), np.split(y, cuts), strict=True))


@each_seed
def test_shifting_a_target_changes_only_the_intercept(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 3)) * [4, 3, 2]
    x, y = np.c_[x - x.mean(axis=0), np.ones(200)], x @ [1, 2, 3] + rng.normal(size=200)
    before = DataProblem(x, y).gaussian()
    for after in DataProblem(x, y + 1.7e9).gaussian(), in_batches(x, y + 1.7e9, rng):
        assert after.noise_variance == pytest.approx(before.noise_variance, rel=1e-5)
        assert_allclose(after.target_power[:3], before.target_power[:3], rtol=1e-5)
        assert after.target_power[3] == pytest.approx((y.mean() + 1.7e9) ** 2)


@each_seed
@pytest.mark.parametrize("kind", ["timestamps", "repeated column", "wide"])
def test_batches_agree_with_the_whole_table(seed, kind):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(10, 20) if kind == "wide" else (300, 3))
    y = x[:, :2] @ [1, 2] + 0.1 * rng.normal(size=len(x))
    extra = x[:, 0] if kind == "repeated column" else 1.7e9 + 1e6 * rng.random(len(x))
    x = x if kind == "wide" else np.c_[x, extra]
    whole, parts = DataProblem(x, y).gaussian(), in_batches(x, y, rng)
    unit = x / np.abs(x).max(axis=0)
    least = np.mean((unit @ np.linalg.lstsq(unit, y)[0] - y) ** 2)
    assert parts.noise_variance == pytest.approx(least, rel=1e-5, abs=1e-20)
    assert_allclose(parts.spectrum.eigenvalues, whole.spectrum.eigenvalues, rtol=1e-5)
    assert_allclose(parts.target_power, whole.target_power, rtol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 32, "momentum": 0.9, "schedule": "cosine"},
        {"batch_size": 64, "momentum": 0.99},
        {"batch_size": 128, "momentum": 0.9, "schedule": "linear"},
    ],
    ids=str,
)
def test_the_advised_rate_is_the_best_of_many_minima(options):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 3))
    y = x @ [1, 2, 3] + 5 + 0.3 * rng.normal(size=100)
    advice, rows = linear.advise(x, y, epochs=10, **options), DataProblem(np.c_[x, np.ones(100)], y)
    sgd, last = advice.sgd, advice.curve.steps[-1:]
    factors = advice.max_learning_rate / np.max(sgd.learning_rate) * np.geomspace(1e-3, 0.99, 80)
    losses = [
        predict(rows, replace(sgd, learning_rate=c * sgd.learning_rate), last) for c in factors
    ]
    assert advice.curve.mse[-1] < 1.1 * min(curve.mse[0] for curve in losses)


def test_pandas_labels_that_disagree_with_positions_are_refused():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    y, moved = frame @ [1, 2], frame.sort_values("a")
    for attempt in (
        lambda: linear.advise(moved, y),
        lambda: DataProblem(frame, y, test=(moved, y)),
        lambda: DataProblem(frame.drop(3), y.drop(20)),
        lambda: DataProblem(frame, y, initial_weights=pd.Series({"b": 2, "a": 1})),
        lambda: DataProblem.from_kernel(moved @ moved.T, y),
        lambda: GaussianProblem.from_batches([(moved, y)]),
        lambda: fit_power_law(y**2, (y**2).sort_values(), window=(0, 99)),
    ):
        with pytest.raises(ValueError, match=r"index in the order.*\.loc\[.*to_numpy"):
            attempt()
    part = moved[:20]
    for pair in (moved, y.loc[moved.index]), (part.reset_index(drop=True), y.loc[part.index]):
        assert DataProblem(*pair).gaussian().noise_variance == 0


@pytest.mark.parametrize("approximation", ["gaussian", "kurtosis"])
@pytest.mark.parametrize("options", [{}, {"momentum": 0.5}], ids=str)
def test_an_approximation_never_converges_where_the_table_diverges(approximation, options):
    digits = load_digits()
    rows = DataProblem(scale(digits.data[:600]), scale(digits.target[:600]))
    limit = linear.max_learning_rate(rows, **options)
    for rate in 1.02 * limit, np.full(9, 1.02 * limit):
        with pytest.raises(ValueError, match=r"table's own stable limit.*problem\.gaussian\(\)"):
            predict(rows, SGD(rate, **options), [9], approximation=approximation)
    curve = predict(rows, SGD(0.98 * limit, **options), [0, 9], approximation=approximation)
    assert curve.mse[1] < curve.mse[0]


@each_seed
def test_a_single_precision_kernel_with_distant_test_rows_is_accepted(seed):
    rng = np.random.default_rng(seed)
    x, far = rng.normal(size=(300, 2)), rng.normal(size=(5, 2)) + 14
    gram, between = (np.float32(np.exp(-cdist(a, x, "sqeuclidean") / 8)) for a in (x, far))
    problem = DataProblem.from_kernel(gram, x[:, 0], test=(between, np.zeros(5)))
    # One step of gradient descent, from the kernel itself.
    expected = np.mean((np.float64(between) @ x[:, 0] / 300) ** 2)
    found = predict(problem, SGD(1.0, np.inf), [1]).test_mse[0]
    assert found == pytest.approx(expected, abs=1e-12)


def test_a_short_run_on_a_wide_table_builds_no_kernel():
    rng = np.random.default_rng(0)
    rows, sgd = DataProblem(rng.normal(size=(500, 600)), rng.normal(size=500)), SGD(1e-3)
    with_kernel = linear.simulate(rows, sgd, [100], n_runs=100, rng=0).mse[0]
    linear.simulate(rows, sgd, [100])  # Compile first.
    tracemalloc.start()
    without = linear.simulate(rows, sgd, [100], rng=0).mse[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 500**2 / 2
    assert_allclose(without, with_kernel, rtol=1e-12)
