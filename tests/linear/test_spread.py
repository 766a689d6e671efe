"""`loss_std` against enumeration, closed forms and runs."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sgdcurves import Spectrum
from sgdcurves.linear import SGD, DataProblem, GaussianProblem, loss_std, predict, simulate
from sgdcurves.linear._theory import spread


def enumerated(eigenvalues, solution, noise_std, rate, m, n_steps):
    """The loss is a polynomial of degree 8 in each draw, so five Gauss nodes average it exactly."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(5)
    width = len(solution) + (noise_std > 0)
    picks = np.array(list(itertools.product(range(5), repeat=m * width)))
    chances, draws = (
        np.prod(weights[picks] / weights.sum(), axis=1),
        nodes[picks].reshape(-1, m, width),
    )
    x, noise = draws[..., : len(solution)] * np.sqrt(eigenvalues), noise_std * draws[..., -1]
    errors, probabilities = -np.array([solution], dtype=float), np.ones(1)
    for _ in range(n_steps):
        residuals = np.einsum("bik,rk->rbi", x, errors) - noise
        errors = errors[:, None] - rate / m * np.einsum("rbi,bik->rbk", residuals, x)
        errors, probabilities = (
            errors.reshape(-1, len(solution)),
            np.outer(probabilities, chances).ravel(),
        )
    losses = errors**2 @ eigenvalues
    return np.sqrt(probabilities @ (losses - probabilities @ losses) ** 2)


@pytest.mark.parametrize(
    ("eigenvalues", "solution", "noise_std", "m", "n_steps"),
    [
        ([1, 0.3], [1, -2], 0.5, 1, 3),
        ([1, 0.3], [1, -2], 0, 2, 2),
        ([1.5], [2], 0.7, 2, 2),
        ([0.5], [1], 0, 3, 3),
        ([1, 0.3, 0.6], [1, 0, 2], 0, 1, 3),
    ],
)
def test_against_every_possible_run(eigenvalues, solution, noise_std, m, n_steps):
    power = np.multiply(eigenvalues, np.square(solution))
    problem = GaussianProblem(Spectrum(eigenvalues), power, noise_variance=noise_std**2)
    expected = enumerated(eigenvalues, solution, noise_std, 0.3, m, n_steps)
    assert_allclose(loss_std(problem, SGD(0.3, m), [n_steps, 0]), [expected, 0], rtol=1e-9)


def test_a_multiplicity_is_the_same_as_repeated_eigenvalues():
    grouped = GaussianProblem(Spectrum([1, 0.3, 0], [2, 3, 4]), [3, 1, 0], noise_variance=0.1)
    listed = GaussianProblem(Spectrum([1, 1, 0.3, 0.3, 0.3]), [1, 2, 0, 0, 1], noise_variance=0.1)
    assert_allclose(
        *(loss_std(each, SGD(0.1, 2), [1, 40]) for each in (grouped, listed)), rtol=1e-12
    )


@pytest.mark.parametrize(("rate", "last"), [(0.2, 1500), (0.6, 300)])
@pytest.mark.parametrize("unit", [1e-100, 1, 1e200])
def test_one_mode_has_a_closed_form_whose_variance_diverges_first(rate, last, unit):
    # Each step multiplies the loss by (1 − ηz²)². The mean is stable below η = 2/3.
    second, fourth = 1 - 2 * rate + 3 * rate**2, np.polyval([105, -60, 18, -4, 1], rate)
    steps = np.array([1, 10, last // 10, last // 2])
    expected = unit * np.sqrt(fourth**steps - second ** (2 * steps))
    assert_allclose(
        loss_std(GaussianProblem(Spectrum([1]), [unit]), SGD(rate), steps), expected, rtol=1e-9
    )
    assert second < 1 and (fourth > 1) == (rate == 0.6)


def test_a_huge_batch_has_a_tiny_spread_with_all_its_digits():
    problem = GaussianProblem(Spectrum([1]), [1])
    assert loss_std(problem, SGD(0.5, 1e14), [1])[0] == pytest.approx(
        0.5 * np.sqrt(2e-14), rel=1e-9
    )
    assert loss_std(problem, SGD(0.5, np.inf), [5]) == 0


@pytest.mark.slow
def test_against_runs_at_a_realistic_size():
    problem = GaussianProblem.power_law(
        500, feature_exponent=1, target_exponent=2, noise_variance=0.05
    )
    sgd, steps = SGD(0.1, 4), [1, 10, 100, 300]
    runs = simulate(problem, sgd, steps, n_runs=1600, rng=0).mse
    squares = (runs - predict(problem, sgd, steps).mse) ** 2
    gaps = squares.mean(axis=0) - loss_std(problem, sgd, steps) ** 2
    assert np.all(np.abs(gaps) < 4 * squares.std(axis=0) / 40)


@pytest.mark.slow
def test_a_few_modes_stand_in_for_many(monkeypatch):
    problem = GaussianProblem.power_law(
        600, feature_exponent=1.5, target_exponent=2, noise_variance=0.01
    )
    steps, every, sizes = np.array([0, 3, 100, 1000]), spread.standard_deviations, []
    modes = 0.2 * problem.spectrum.eigenvalues, np.ones(600)
    expected = every(*modes, 2, problem.target_power, 0.01, steps)
    monkeypatch.setattr(
        spread, "standard_deviations", lambda x, *rest: sizes.append(len(x)) or every(x, *rest)
    )
    assert_allclose(loss_std(problem, SGD(0.2, 2), steps), expected, rtol=1e-9)
    assert max(sizes) < 200


def test_divergence_is_named():
    problem = GaussianProblem(Spectrum([1]), [1])
    with pytest.warns(RuntimeWarning, match="not below the stable limit"):
        assert loss_std(problem, SGD(1), [10**4]) == np.inf
    with pytest.warns(RuntimeWarning, match="spread of the loss overflows by step 10000"):
        assert np.isinf(loss_std(problem, SGD(0.6), [10, 10**4])).tolist() == [False, True]


@pytest.mark.parametrize(
    ("sgd", "name"),
    [
        (SGD(0.1, momentum=0.5), "momentum"),
        (SGD(0.1, weight_decay=0.5), "weight_decay"),
        (SGD(0.1, average_from=0), "average_from"),
        (SGD(0.1, ema_decay=0.5), "ema_decay"),
        (SGD([0.1]), "a schedule"),
    ],
)
def test_it_says_what_it_covers(sgd, name):
    rows = DataProblem([[1], [2]], [1, 1])
    with pytest.raises(ValueError, match=f"must be plain SGD .* got {name}\\."):
        loss_std(rows.gaussian(), sgd, [1])
    with pytest.raises(ValueError, match=r"only Gaussian features.*gaussian\(\)"):
        loss_std(rows, SGD(0.1), [1])
