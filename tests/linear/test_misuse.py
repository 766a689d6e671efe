"""Calls that could give a misleading number in silence, or never end."""

import copy
import pickle

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from sgdcurves import Spectrum, fit_power_law, linear, twolayer
from sgdcurves.linear import SGD, DataProblem, GaussianProblem

ONE = GaussianProblem(Spectrum([1.0]), [1.0])
TABLE = DataProblem([[1.0], [2.0]], [1.0, 2.0], test=([[3.0]], [3.0]))
NETWORK = twolayer.Network([[1.0, 0.0]])
WEIGHTS = twolayer.Problem([[1.0, 2.0], [3.0, 1.0]], teacher=NETWORK, student=NETWORK)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_as_read_only_as_its_original(duplicate):
    limit = linear.max_learning_rate(TABLE)
    table, one, weights = map(duplicate, (TABLE, ONE, WEIGHTS))
    arrays = [table.features, table.targets, *table.test, one.target_power, weights.inputs]
    arrays += [one.spectrum.eigenvalues, weights.student.weights]
    for array in [*arrays, duplicate(WEIGHTS.order_parameters()).blocks]:
        with pytest.raises(ValueError, match="read-only"):
            array *= 10
    assert_allclose([limit, linear.max_learning_rate(table)], 2 * 2.5 / 8.5)


@pytest.mark.parametrize("problem", [ONE, TABLE])
def test_a_schedule_that_diverges_without_overflow_is_named(problem):
    with pytest.warns(RuntimeWarning, match="diverges.* reaches 1, and the stable limit is 0.[56]"):
        assert 1e50 < linear.predict(problem, SGD(lambda t: 1.0), [200]).mse[0] < np.inf
    # Passing the limit for a few steps does no harm.
    assert linear.predict(problem, SGD(lambda t: 1.0 if t < 3 else 0.2), [3, 200]).mse[1] < 1e-9


def test_a_schedule_may_return_the_scalars_of_other_libraries():
    for rate in jnp.asarray(0.25), np.float32(0.25), np.array(0.25):
        curve = linear.predict(ONE, SGD(lambda t, rate=rate: rate), [2])
        assert_allclose(curve.mse, (1 - 2 * 0.25 + 3 * 0.25**2) ** 2)


def test_an_eigensolvers_rounding_is_refused_with_its_remedy():
    with pytest.raises(ValueError, match=r"got -5e-10 at \[0\].*np.maximum\(eigenvalues, 0\)"):
        Spectrum([-5e-10, 1])
    with pytest.raises(ValueError, match=r"got -0.5 at \[1\]$"):
        Spectrum([1, -0.5])


def test_rising_eigenvalues_are_refused_and_a_rising_power_law_is_not():
    ranks = np.arange(1.0, 101)
    with pytest.raises(ValueError, match="sort them largest first"):
        fit_power_law(ranks, ranks[::-1] ** -2, window=(10, 90))
    assert_allclose(fit_power_law(ranks, ranks**2, window=(10, 90)).exponent, -2)
    assert_allclose(fit_power_law(ranks, 0 * ranks + 3, window=(10, 90)).exponent, 0, atol=1e-12)


@pytest.mark.parametrize(
    ("function", "problem", "momentum", "route"),
    [
        (linear.predict, ONE, 0.5, "Plain SGD jumps"),
        (linear.predict, TABLE, 0, r"\.gaussian\(\)"),
        (linear.simulate, ONE, 0, "Use predict"),
        (linear.simulate, TABLE, 0, "Use advise"),
    ],
)
def test_work_that_would_take_days_is_refused_with_a_cheaper_route(
    function, problem, momentum, route
):
    with pytest.raises(ValueError, match=f"would take about .* days.*{route}"):
        function(problem, SGD(0.01, momentum=momentum), [10**15])


def test_a_divergent_curve_ends_at_once_however_long_it_is():
    with pytest.warns(RuntimeWarning, match="does not converge"):
        assert linear.predict(TABLE, SGD(2), [10**15]).mse[0] == np.inf


def test_the_documented_conversion_to_mse_loss_takes_the_same_steps(torch_step):
    x, y = np.array([[1.0, 2.0]]), np.array([[1.0, -1.0, 3.0]])
    half = y.size / 2
    ours, theirs = (SGD(0.05 * c, momentum=0.5, weight_decay=0.3 / c) for c in (1, half))
    w, buffer = np.zeros((2, 3)), None
    for t in range(5):
        w, buffer = torch_step(w, buffer, 2 * x.T @ (x @ w - y) / y.size, theirs, t)
    assert_allclose(linear.predict(DataProblem(x, y), ours, [5]).mse, np.sum((x @ w - y) ** 2))
