"""Stable limits and final losses against dense matrices built from the update rule."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sgdcurves import Spectrum
from sgdcurves.linear import (
    SGD,
    DataProblem,
    GaussianProblem,
    final_mse,
    max_learning_rate,
    predict,
)

OPTIONS = [{}, {"momentum": 0.9}, {"weight_decay": 0.4}, {"momentum": 0.5, "weight_decay": 0.1}]
OPTIONS += [{"momentum": -0.4}, {"momentum": -0.9, "weight_decay": 0.1}]
GAUSSIAN = GaussianProblem(Spectrum([1, 0.4, 0, 0.2], [1, 3, 2, 2]), [1, 2, 0, 3], noise_variance=1)


def spectral_radius(x, rate, batch_size, momentum=0.0, weight_decay=0.0):
    """Of the mean of T ⊗ T over all batches, where T maps (w, buffer) to its next value."""
    x = x @ np.linalg.svd(x)[2][: np.linalg.matrix_rank(x)].T
    eye, squares = np.eye(x.shape[1]), []
    for batch in itertools.product(x, repeat=batch_size):
        hessian = np.transpose(batch) @ batch / batch_size + weight_decay * eye
        step = np.block([[eye - rate * hessian, -rate * momentum * eye], [hessian, momentum * eye]])
        squares.append(np.kron(step, step))
    return np.abs(np.linalg.eigvals(np.mean(squares, axis=0))).max()


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(("rows", "dim", "m"), [(7, 3, 1), (5, 2, 3), (3, 5, 2), (4, 1, 2)])
def test_limit_on_a_table_is_where_the_spectral_radius_crosses_one(rows, dim, m, options, table):
    problem = table(rows, dim)
    limit = max_learning_rate(problem, batch_size=m, **options)
    for fraction in (0.01, 0.5, 0.9, 1 - 1e-8):
        assert spectral_radius(problem.features, fraction * limit, m, **options) < 1
    assert spectral_radius(problem.features, (1 + 1e-8) * limit, m, **options) > 1


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_gaussian_limit_is_where_the_spectral_radius_crosses_one(options):
    entries = np.sqrt(3) * np.array([-1, 0, 0, 0, 0, 1])  # A Gaussian's first four moments.
    x = np.array(list(itertools.product(entries, repeat=3))) * [1, 0.5, 0.5]
    limit = max_learning_rate(GaussianProblem(Spectrum([1, 0.25], [1, 2]), [1, 1]), **options)
    below, above = (spectral_radius(x, limit * (1 + gap), 1, **options) for gap in (-1e-8, 1e-8))
    assert below < 1 < above


@pytest.mark.parametrize("m", [1, 2.5, 1e6, 1e30])
def test_isotropic_limit(m):
    problem = GaussianProblem(Spectrum.isotropic(100, 4.0), [1.0])
    assert_allclose(max_learning_rate(problem, batch_size=m), m / (m + 101) / 2, rtol=1e-13)


def test_limits_worked_by_hand():
    problem = DataProblem([[1.0]] * 99 + [[30.0]], np.zeros(100))
    assert_allclose(max_learning_rate(problem), 2 * 9.99 / 8100.99)
    assert_allclose(max_learning_rate(problem.gaussian()), 2 / (3 * 9.99))
    for kind in (problem, problem.gaussian()):
        limit = max_learning_rate(kind, batch_size=math.inf, momentum=0.5, weight_decay=0.01)
        assert_allclose(limit, 0.3)
    for n in (2, 3, 30):  # Orthonormal rows: each step multiplies one residual by 1 − η.
        assert_allclose(max_learning_rate(DataProblem(np.eye(n), np.ones(n))), 2)
    assert max_learning_rate(DataProblem([[0.0]], [1.0])) == math.inf


@pytest.mark.slow
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("m", [1, 4.5, math.inf])
def test_final_mse_is_where_the_curve_ends(m, options, table):
    for problem in (GAUSSIAN, table(12, 3), table(3, 5), table(5, 1)):
        sgd = SGD(0.7 * max_learning_rate(problem, batch_size=m, **options), m, **options)
        # Negative momentum needs a tiny rate, and so takes longer to settle.
        late = predict(problem, sgd, [10_000 if sgd.momentum < 0 else 3000]).mse
        assert_allclose(final_mse(problem, sgd), late, rtol=1e-9, atol=1e-20)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("excess", [1, 1.001, 50])
def test_no_final_mse_from_the_limit_upwards(excess, options, table):
    for problem in (GAUSSIAN, table(12, 3)):
        limit = max_learning_rate(problem, batch_size=2, **options)
        with pytest.warns(RuntimeWarning, match=f"stable limit, {limit:.6g}"):
            assert final_mse(problem, SGD(excess * limit, 2, **options)) == math.inf
        assert final_mse(problem, SGD(0.99999 * limit, 2, **options)) < math.inf
