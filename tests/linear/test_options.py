"""Averages, warm starts, kernels, schedules as arrays and negative momentum, alone and together."""

import copy
import itertools
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sgdcurves import Spectrum, features
from sgdcurves.linear import (
    SGD,
    DataProblem,
    GaussianProblem,
    _theory,
    final_mse,
    max_learning_rate,
    predict,
    simulate,
    tune,
    upper_bound,
)

AVERAGES = [{}, {"average_from": 0}, {"average_from": 2}, {"ema_decay": 0.6}]
each_average = pytest.mark.parametrize("average", AVERAGES, ids=str)
each_update = pytest.mark.parametrize(
    "sgd",
    [
        SGD(0.1),
        SGD(0.1, momentum=-0.5),
        SGD(0.1, weight_decay=0.4),
        SGD([0.1, 0.04, 0, 0.13, 0.08], momentum=0.7, weight_decay=0.3),
    ],
    ids=["plain", "negative momentum", "decay", "everything"],
)
POWER_LAW = GaussianProblem.power_law(50, feature_exponent=1, target_exponent=2, noise_variance=0.3)


def warm(problem):
    shape = problem.features.shape[1], *problem.targets.shape[1:]
    return replace(problem, initial_weights=np.random.default_rng(1).normal(size=shape))


def gaussian_table(eigenvalues, solution, noise_std):
    """Rows with a Gaussian's moments up to the fifth, which is more than the mean loss can see."""
    nodes = [-(3**0.5), 0, 0, 0, 0, 3**0.5]
    grid = np.array(list(itertools.product(nodes, repeat=len(solution))))
    x = np.repeat(grid, 2, axis=0) * np.sqrt(eigenvalues)
    y = x @ solution + noise_std * np.tile([-1, 1], len(grid))
    # Only the test rows use the last column.
    test = np.random.default_rng(0).normal(size=(4, len(solution) + 1)), np.ones(4)
    return DataProblem(np.pad(x, ((0, 0), (0, 1))), y, test=test)


@each_average
@each_update
@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize(("rows", "dim", "m", "last"), [(4, 2, 1, 5), (3, 5, 2, 4)])
def test_a_table_against_every_possible_run(
    sgd, average, is_warm, rows, dim, m, last, table, every_run
):
    problem, sgd = table(rows, dim), replace(sgd, batch_size=m, **average)
    problem = warm(problem) if is_warm else problem
    curve = predict(problem, sgd, range(last + 1))
    expected = [losses.mean(axis=1) for losses in every_run(problem, sgd, last)]
    assert_allclose(np.transpose([curve.mse, curve.test_mse]), expected, rtol=1e-9)


@each_average
@each_update
def test_gaussian_features_against_every_possible_run(sgd, average, every_run):
    rows, sgd = gaussian_table([1.5], [2.0], 0.5), replace(sgd, **average)
    expected = [losses[0].mean() for losses in every_run(rows, sgd, 4)]
    problem = GaussianProblem(Spectrum([1.5]), [6], noise_variance=0.25)
    assert_allclose(predict(problem, sgd, range(5)).mse, expected, rtol=1e-9)


@each_average
@each_update
@pytest.mark.parametrize("is_warm", [False, True])
def test_the_gaussian_theories_are_exact_on_a_table_with_gaussian_moments(sgd, average, is_warm):
    rows, sgd = gaussian_table([1.5, 0.4], [2, -1], 0.5), replace(sgd, batch_size=2, **average)
    rows = warm(rows) if is_warm else rows
    exact = predict(rows, sgd, range(6))
    for approximation in "gaussian", "kurtosis":
        curve = predict(rows, sgd, range(6), approximation=approximation)
        assert_allclose([curve.mse, curve.test_mse], [exact.mse, exact.test_mse], rtol=1e-9)
        curve = predict(replace(rows, test=None), sgd, range(6), approximation=approximation)
        assert_allclose(curve.mse, exact.mse, rtol=1e-9)
    if not (is_warm and sgd.weight_decay):
        assert_allclose(predict(rows.gaussian(), sgd, range(6)).mse, exact.mse, rtol=1e-9)
        bound = upper_bound(rows.gaussian(), sgd, range(6), moment_constant=1)
        assert_allclose(bound.mse, exact.mse, rtol=1e-9)


@each_average
@each_update
@pytest.mark.parametrize("dim", [2, 30], ids=["on weights", "on predictions"])
def test_each_simulated_run_is_one_of_the_possible_runs(sgd, average, dim, table, every_run):
    problem, sgd = warm(table(3, dim)), replace(sgd, **average)
    runs = simulate(problem, sgd, [4, 0], n_runs=20, rng=0)
    possible = every_run(problem, sgd, 4)
    for losses in np.stack([runs.mse, runs.test_mse], axis=2):
        assert np.abs(possible[4].T / losses[0] - 1).max(axis=1).min() < 1e-9
        assert_allclose(losses[1], possible[0][:, 0])
    # The weights are the last ones, whatever average the loss describes.
    last = simulate(problem, replace(sgd, average_from=None, ema_decay=None), [4], n_runs=20, rng=0)
    for (x, y), losses in (
        ((problem.features, problem.targets), last.mse),
        (problem.test, last.test_mse),
    ):
        assert_allclose(np.sum((x @ runs.weights - y) ** 2, axis=2).mean(axis=1), losses[:, 0])


@pytest.mark.slow
@pytest.mark.parametrize("average", [{"average_from": 100}, {"ema_decay": 0.98}], ids=str)
@pytest.mark.parametrize("kind", ["gaussian", "tall", "wide"])
def test_the_mean_of_many_runs_at_a_realistic_size(average, kind, table):
    problem = {"gaussian": POWER_LAW, "tall": warm(table(300, 30)), "wide": warm(table(40, 80))}[
        kind
    ]
    sgd = SGD(np.linspace(0.1, 0.05, 600), 4, momentum=0.5, weight_decay=0.01, **average)
    steps = [50, 200, 600]
    runs, curve = simulate(problem, sgd, steps, n_runs=400, rng=0), predict(problem, sgd, steps)
    for values, expected in (runs.mse, curve.mse), (runs.test_mse, curve.test_mse):
        if values is not None:
            assert np.all(np.abs(values.mean(axis=0) - expected) < 4 * values.std(axis=0) / 20)


@pytest.mark.parametrize("average", [{"average_from": 500}, {"ema_decay": 0.99}], ids=str)
def test_an_average_on_a_compressed_spectrum(average):
    problem = GaussianProblem.power_law(
        3000, feature_exponent=1.5, target_exponent=2, noise_variance=0.1
    )
    sgd, steps = SGD(0.05, momentum=0.5, **average), np.array([0, 10, 600, 3000])
    every_mode = _theory.of(problem).compiled(sgd, np.array([0.05]), steps)[0]
    assert_allclose(predict(problem, sgd, steps).mse, every_mode, rtol=1e-9)


def test_the_excess_loss_of_the_average_tends_to_the_law_of_bach_and_moulines():
    problem = GaussianProblem(Spectrum.isotropic(10), [1], noise_variance=0.5)
    # The factor 1 / (1 − S) on the noise is close to 1 at a small rate.
    sgd, t = SGD(0.002, 4, average_from=10**4), 10**6
    assert predict(problem, sgd, [10**4 + t]).mse[0] - 0.5 == pytest.approx(
        0.5 * 10 / (4 * t), rel=0.01
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"momentum": 0.6, "weight_decay": 0.2}, {"momentum": -0.5}]
)
def test_the_final_loss_of_an_average_is_where_its_curve_ends(options, table):
    gaussian = GaussianProblem(Spectrum([1, 0.4], [1, 3]), [1, 2], noise_variance=1)
    for problem in gaussian, warm(table(9, 2)):
        sgd = SGD(max_learning_rate(problem, **options) / 2, **options)
        moving, tail = replace(sgd, ema_decay=0.8), replace(sgd, average_from=1000)
        assert final_mse(problem, moving) == pytest.approx(
            predict(problem, moving, [1000]).mse[0], rel=1e-9
        )
        # The average's excess falls as 1/t, which extrapolation removes.
        first, second = predict(problem, tail, [3000, 5000]).mse
        assert final_mse(problem, tail) == pytest.approx(2 * second - first, rel=1e-4)
        assert final_mse(problem, tail) < final_mse(problem, moving) < final_mse(problem, sgd)


@pytest.mark.parametrize("outputs", [(), (1,), (2,)])
def test_training_can_stop_and_go_on(outputs):
    rng = np.random.default_rng(0)
    problem = DataProblem(rng.normal(size=(30, 4)), rng.normal(size=(30, *outputs)))
    runs = simulate(problem, SGD(0.05), [20, 3], n_runs=2, rng=0)
    assert runs.weights.shape == (2, 4, *outputs)
    resumed = replace(problem, initial_weights=runs.weights[1])
    for each in resumed, resumed.gaussian():
        assert predict(each, SGD(0.05), [0]).mse[0] == pytest.approx(runs.mse[1, 0])
    assert simulate(POWER_LAW, SGD(0.05), [1], rng=0).weights is None


def test_tune_slows_down_for_a_start_that_is_already_good(table):
    cold = table(20, 3)
    best = replace(cold, initial_weights=np.linalg.lstsq(cold.features, cold.targets)[0] + 0.01)
    rates = [tune(each, 30, batch_size=1).learning_rate for each in (cold, best)]
    assert rates[1] < rates[0] / 10


@each_update
@pytest.mark.parametrize("repeated", [False, True])
def test_a_kernel_against_every_run_in_function_space(sgd, repeated):
    points = np.random.default_rng(0).normal(size=(5, 3))
    points[1] = points[0] if repeated else points[1]
    kernel, y = features.ntk(points, depth=2), np.array([1, -0.5, 2, 0.3, 0])
    problem = DataProblem.from_kernel(kernel[:3, :3], y[:3], test=(kernel[3:, :3], y[3:]))
    misses = []
    for rows in itertools.product(range(3), repeat=4):
        f = buffer = np.zeros(5)
        for row, rate in zip(rows, np.resize(sgd.learning_rate, 4), strict=True):
            buffer = (
                sgd.momentum * buffer + (f[row] - y[row]) * kernel[:, row] + sgd.weight_decay * f
            )
            f = f - rate * buffer
        misses.append((f - y) ** 2)
    curve, mean = predict(problem, sgd, [4]), np.mean(misses, axis=0)
    assert_allclose([*curve.mse, *curve.test_mse], [mean[:3].mean(), mean[3:].mean()], rtol=1e-9)


@pytest.mark.parametrize(("rows", "dim"), [(60, 8), (40, 100)])
def test_the_linear_kernel_is_the_table_itself(rows, dim, table):
    problem, sgd = table(rows, dim), SGD(0.05, 2, ema_decay=0.9)
    x, (test_x, test_y) = problem.features, problem.test
    for precision, tolerance in (np.float64, 1e-9), (np.float32, 1e-4):
        test = precision(test_x @ x.T), test_y
        kernel = DataProblem.from_kernel(precision(x @ x.T), problem.targets, test=test)
        first, second = (predict(each, sgd, [0, 30, 300]) for each in (kernel, problem))
        assert_allclose([first.mse, first.test_mse], [second.mse, second.test_mse], rtol=tolerance)


def test_an_array_of_rates_is_a_copy_and_compares_by_value():
    rates = np.array([0.1, 0.2])
    sgd = SGD(rates)
    rates[0] = 5
    assert sgd == SGD([0.1, 0.2]) != SGD(0.1) and len({sgd, SGD((0.1, 0.2))}) == 1
    assert not copy.deepcopy(sgd).learning_rate.flags.writeable
    assert (
        predict(POWER_LAW, sgd, [2]).mse == predict(POWER_LAW, SGD([0.1, 0.2].__getitem__), [2]).mse
    )


ROWS = DataProblem(np.eye(3, 2), [1, 2, 3], initial_weights=[1, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: predict(POWER_LAW, SGD([0.1]), [2]), "each of the 2 steps, .* too short, with 1"),
        (lambda: predict(ROWS, SGD([0.1] * 4), [5]), "too short"),
        (lambda: simulate(ROWS, SGD([0.1] * 4), [5]), "too short"),
        (lambda: SGD([0.1, -0.1]), r"learning_rate must be at least 0, got -0.1 at \[1\]"),
        (lambda: final_mse(ROWS, SGD([0.1] * 4)), "constant learning_rate"),
        (lambda: SGD(0.1, average_from=0, ema_decay=0), "ema_decay must be None if average_from"),
        (lambda: SGD(0.1, ema_decay=1), "ema_decay must be below 1"),
        (lambda: SGD(0.1, momentum=-1), "momentum must be below 1 and above −1"),
        (
            lambda: replace(ROWS, initial_weights=[[1, 1]]),
            r"must have shape \(2,\), .* got \(1, 2\)",
        ),
        (lambda: replace(ROWS, targets=np.eye(3, 2)), r"initial_weights must have shape \(2, 2\)"),
        (lambda: DataProblem.from_kernel([[1, 1], [0, 1]], [1, 2]), "gram must be symmetric"),
        (lambda: DataProblem.from_kernel([[1, 2], [2, 1]], [1, 2]), "positive semi-definite"),
        (lambda: DataProblem.from_kernel(np.eye(2), [1, 2], test=([[1]], [1])), "per training row"),
        (
            lambda: DataProblem.from_kernel(np.ones((2, 2)), [1, 2], test=([[1, 0]], [1])),
            "same kernel",
        ),
        *(
            (
                lambda f=f, steps=steps: f(ROWS.gaussian(), SGD(0.1, weight_decay=1), *steps),
                "weight_decay must be 0 .* initial_weights",
            )
            for f, steps in [(predict, [[1]]), (simulate, [[1]]), (final_mse, [])]
        ),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()
