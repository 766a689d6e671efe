import itertools

import joblib
import numpy as np
import pytest
from scipy.stats import ks_2samp

from sgdcurves import Spectrum, twolayer
from sgdcurves.twolayer import simulation


@pytest.mark.slow
@pytest.mark.parametrize("activation", ["erf", "relu", "linear"])
@pytest.mark.parametrize(("batch_size", "train_readout"), [(1, False), (1, True), (2, True)])
def test_two_steps_on_rows_follow_equation_1(
    activation, batch_size, train_readout, random_problem, functions
):
    rows, (g, slope) = np.array([[1, -2, 0.5], [0.3, 1, -1]]), functions[activation]
    problem = random_problem(rows, 3, 2, [1, -0.5, 2], [0.7, 1.3], activation=activation)
    labels = g(rows @ problem.teacher.weights.T) @ problem.teacher.readout
    possible = []
    for draws in itertools.product([0, 1], repeat=2 * batch_size):
        weights, readout = problem.student.weights, problem.student.readout
        for batch in np.reshape(draws, (2, batch_size)):
            fields = rows[batch] @ weights.T
            error = 0.6 / 3 * (labels[batch] - g(fields) @ readout) / batch_size
            weights = weights + (error[:, None] * readout * slope(fields)).T @ rows[batch]
            readout = readout + train_readout * error @ g(fields)
        fields = rows @ weights.T
        loss = np.mean((labels - g(fields) @ readout) ** 2) / 2
        possible.append([loss, *readout, *np.cov(fields.T, bias=True).ravel()])

    sgd = {"scaled_learning_rate": 0.6, "batch_size": batch_size, "train_readout": train_readout}
    runs = twolayer.simulate(problem, [2 / 3], n_runs=200, rng=0, **sgd)
    found = np.hstack([runs.half_mse, runs.readout[:, 0], runs.Q.reshape(200, -1)])
    distances = np.abs(found[:, None] - np.array(possible)).max(axis=2)
    assert distances.min(axis=1).max() < 1e-12, "a run ended where no sequence of rows leads"
    assert distances.min(axis=0).max() < 1e-12, "a sequence of rows was never drawn"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("activation", "k", "batch_size", "multiplicities"),
    [
        ("erf", 2, 1, [1, 5, 10]),
        ("erf", 3, 2, [2, 6, 9]),
        ("relu", 2, 3, [4, 5, 7]),
        ("linear", 3, 4, [1, 6, 12]),
    ],
)
def test_sgd_on_overlaps_has_the_distribution_of_sgd_on_weights(
    activation, k, batch_size, multiplicities, random_problem
):
    spectrum = Spectrum([1.5, 1, 0.4], multiplicities)
    problem = random_problem(spectrum, k, 2, activation=activation, noise_variance=0.5)
    sgd = {"scaled_learning_rate": 1, "batch_size": batch_size, "train_readout": True}

    def statistics(start, seed):
        runs = twolayer.simulate(start, [2], n_runs=2000, rng=seed, **sgd)
        parts = runs.half_mse, runs.Q, runs.R, runs.readout, np.linalg.det(runs.Q)
        return np.hstack([part.reshape(2000, -1) for part in parts])

    weights, overlaps = statistics(problem, 1), statistics(problem.order_parameters(), 2)
    assert ks_2samp(weights, overlaps, method="asymp").pvalue.min() > 1e-3 / weights.shape[1]
    # At this N a typical run is visibly off the ODE, so this is not the large-N limit at work.
    theory = twolayer.predict(problem, [2], **sgd).half_mse[0]
    assert np.median(np.abs(weights[:, 0] / theory - 1)) > 0.03


@pytest.fixture(params=["gaussian", "rows", "overlaps"])
def start(request, random_problem):
    rows = np.random.default_rng(1).normal(size=(30, 20))
    inputs = rows if request.param == "rows" else Spectrum([0.5, 1.5], [10, 10])
    problem = random_problem(inputs, noise_variance=0.1)
    return problem.order_parameters() if request.param == "overlaps" else problem


def test_a_time_is_rounded_to_the_nearest_step(start):
    times = np.array([3, 0, 2.6, 3.4, 2.5, 2, 0.4, 3]) / 20
    runs = twolayer.simulate(start, times, scaled_learning_rate=1, rng=0)
    whole = twolayer.simulate(start, np.arange(4) / 20, scaled_learning_rate=1, rng=0)
    assert len(set(whole.half_mse[0])) == 4
    np.testing.assert_array_equal(runs.half_mse, whole.half_mse[:, [3, 0, 3, 3, 2, 2, 0, 3]])
    np.testing.assert_array_equal(runs.times, times)


@pytest.mark.slow
def test_a_seed_fixes_each_run_however_the_work_is_split(start, monkeypatch):
    def final(n_runs, times=(5,)):
        return twolayer.simulate(start, times, scaled_learning_rate=1, n_runs=n_runs, rng=7).Q[
            :, -1
        ]

    expected = final(4)
    assert len(np.unique(expected[:, 0, 0])) == 4
    np.testing.assert_array_equal(final(2, [1, 2, 5]), expected[:2])
    for backend in "threading", "loky":
        with joblib.parallel_config(backend, n_jobs=2):
            np.testing.assert_array_equal(final(4), expected)
    monkeypatch.setattr(simulation, "_WORK_PER_CHUNK", 1)
    np.testing.assert_array_equal(final(4), expected)


def test_results_have_a_run_axis_first(random_start):
    start = random_start(k=3, m=2)
    runs = twolayer.simulate(start, [0, 1, 1, 0], scaled_learning_rate=1, n_runs=5, rng=0)
    curve = twolayer.predict(start, [0, 1, 1, 0], scaled_learning_rate=1)
    shapes = {"half_mse": (), "Q": (3, 3), "R": (3, 2), "T": (2, 2), "readout": (3,)}
    for name, shape in shapes.items():
        assert getattr(curve, name).shape == (4, *shape)
        assert getattr(runs, name).shape == (5, 4, *shape)
        np.testing.assert_allclose(getattr(runs, name)[2, 0], getattr(curve, name)[0], atol=1e-13)


def test_the_loss_on_rows_is_not_the_gaussian_formula(random_problem, functions):
    rows = 3 * np.eye(4)
    problem, (g, _) = random_problem(rows, noise_variance=0.2), functions["erf"]
    errors = (g(rows @ problem.teacher.weights.T) - g(rows @ problem.student.weights.T)).sum(axis=1)
    loss = twolayer.simulate(problem, [0], scaled_learning_rate=1).half_mse.item()
    assert loss == pytest.approx(np.mean(errors**2) / 2 + 0.1, rel=1e-12)
    assert abs(twolayer.predict(problem, [0], scaled_learning_rate=1).half_mse[0] - loss) > 0.01


@pytest.mark.parametrize("activation", ["linear", "relu"])
@pytest.mark.parametrize("overlaps", [False, True])
def test_divergence_warns_and_gives_infinity(activation, overlaps, random_problem):
    problem = random_problem(Spectrum.isotropic(200), activation=activation)
    start = problem.order_parameters() if overlaps else problem
    with pytest.warns(RuntimeWarning, match="2 of 2 runs diverged"):
        runs = twolayer.simulate(start, [0, 100], scaled_learning_rate=20, n_runs=2, rng=0)
    assert np.isfinite(runs.half_mse[:, 0]).all()
    assert np.isposinf(runs.half_mse[:, 1]).all()
