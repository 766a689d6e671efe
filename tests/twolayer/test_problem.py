import dataclasses

import numpy as np
import pytest
from scipy.stats import ks_2samp

from sgdcurves import Spectrum, twolayer


def assert_overlaps(problem, sigma):
    student, teacher = problem.student.weights, problem.teacher.weights
    for order in range(4):
        power = np.linalg.matrix_power(sigma, order)
        pairs = (student, student), (student, teacher), (teacher, teacher)
        for got, (a, b) in zip(problem.order_parameters().overlaps(order), pairs, strict=True):
            np.testing.assert_allclose(got, a @ power @ b.T, rtol=1e-10, atol=1e-12)


def test_overlaps_repeat_each_eigenvalue_in_order(random_problem):
    problem = random_problem(Spectrum([2, 0, 0.5, 2], [3, 1, 4, 2]), k=3)
    assert_overlaps(problem, np.diag([2, 2, 2, 0, 0.5, 0.5, 0.5, 0.5, 2, 2]))


@pytest.mark.parametrize(("count", "blank"), [(30, 0), (30, 2), (3, 0)])
def test_rows_give_the_covariance_or_the_second_moment_about_a_given_mean(
    count, blank, random_problem
):
    rows = np.random.default_rng(1).normal(1, size=(count, 7))
    rows[:, :blank] = 0
    problem = random_problem(rows, m=3)
    assert_overlaps(problem, np.cov(rows.T, bias=True))
    assert_overlaps(dataclasses.replace(problem, input_mean=np.zeros(7)), rows.T @ rows / count)
    assert problem.order_parameters().spectrum.dim == 7


def test_random_overlaps_are_those_of_random_weights(random_start):
    spectrum, rng = Spectrum([1, 2, 3], [1, 3, 8]), np.random.default_rng(0)
    direct = np.array([random_start(spectrum, rng=rng).blocks for _ in range(1500)])
    parts = np.split(rng.normal(size=(1500, 4, 12)) / np.sqrt(12), [1, 4], axis=2)
    from_weights = np.stack([part @ part.mT for part in parts], axis=1)
    assert ks_2samp(direct, from_weights, method="asymp").pvalue.min() > 1e-3 / 30
    assert np.linalg.matrix_rank(direct[0]).tolist() == [1, 3, 4]


def test_random_overlaps_need_no_weights(random_start):
    start = random_start(Spectrum.isotropic(10**15, 2), k=3)
    np.testing.assert_allclose(start.Q, 2 * np.eye(3), atol=1e-6)
    np.testing.assert_allclose(start.T, 2 * np.eye(2), atol=1e-6)
    assert start.R.shape == (3, 2)


def test_a_seed_pairs_the_starts_of_a_sweep(random_start):
    narrow, wide = (random_start(Spectrum([1 - d, 1 + d], [50, 50])) for d in (0.1, 0.9))
    np.testing.assert_array_equal(narrow.blocks, wide.blocks)


def test_problems_are_frozen_copies():
    rows, weights = np.array([[1.0, 1.0], [-1.0, -1.0]]), np.ones((1, 2))
    network = twolayer.Network(weights)
    problem = twolayer.Problem(rows, student=network, teacher=network)
    rows[:], weights[:] = 5, 5
    start = problem.order_parameters()
    assert start.Q[0, 0] == pytest.approx(4)
    with pytest.raises(ValueError, match="read-only"):
        start.blocks[0] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        problem.activation = "relu"
    assert dataclasses.replace(start, noise_variance=2).noise_variance == 2
    assert dataclasses.replace(problem, activation="relu").order_parameters().activation == "relu"


def test_the_type_of_an_array_does_not_matter(random_problem):
    rows = np.random.default_rng(0).integers(-2, 3, size=(6, 3))
    forms = rows.tolist(), rows.astype(np.float32), np.asfortranarray(rows), rows.repeat(2, 0)[::2]
    losses = [
        twolayer.simulate(random_problem(form), [5], scaled_learning_rate=1, rng=0).half_mse.item()
        for form in (rows, *forms)
    ]
    assert len(set(losses)) == 1
