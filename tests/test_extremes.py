"""Far from the usual scales, an answer is right or it is refused."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sgdcurves import Spectrum, linear, twolayer
from sgdcurves.linear import SGD, DataProblem, GaussianProblem

quick = settings(max_examples=20, deadline=None, derandomize=True, database=None)


def table(seed=0, rows=12, dim=3):
    rng = np.random.default_rng(seed)
    return rng.exponential(size=(rows, dim)) - 0.6, rng.normal(size=rows)


def everything(x_unit, y_unit):
    """What the linear theory and simulator say about one table, brought back to units of 1."""
    x, y = table()
    x, y, rate = x * x_unit, y * y_unit, 0.02 / x_unit**2
    problem = DataProblem(x[3:], y[3:], test=(x[:3], y[:3]))
    gaussians = GaussianProblem.from_kernel(x @ x.T, y), GaussianProblem.from_batches([(x, y)])
    losses = []
    for sgd in SGD(rate, 2), SGD(rate, 2, momentum=0.5, weight_decay=0.1 * x_unit**2):
        for approximation in None, "gaussian", "kurtosis":
            curve = linear.predict(problem, sgd, [20], approximation=approximation)
            losses += [*curve.mse, *curve.test_mse]
        for each in problem, *gaussians:
            losses += [*linear.predict(each, sgd, [20]).mse, linear.final_mse(each, sgd)]
        losses += [*linear.simulate(problem, sgd, [20], rng=0).mse[0]]
    limits = [linear.max_learning_rate(each, momentum=0.5) for each in (problem, *gaussians)]
    return np.r_[np.array(losses) / y_unit**2, np.array(limits) * x_unit**2]


@pytest.mark.parametrize("x_unit", [1e-39, 1e39])
@pytest.mark.parametrize("y_unit", [1e-39, 1e39])
def test_units_change_nothing_up_to_the_stated_limits(x_unit, y_unit):
    assert_allclose(everything(x_unit, y_unit), everything(1, 1), rtol=1e-9)


@pytest.mark.parametrize("unit", [1e-170, 1e-110, 1e110, 1e170])
def test_units_beyond_the_limits_are_refused(unit):
    x, y = table()
    network = twolayer.Network(x[:2])
    for name, attempt in [
        ("features", lambda: DataProblem(x * unit, y)),
        ("targets", lambda: DataProblem(x, y * unit)),
        ("features", lambda: GaussianProblem.from_batches([(x * unit, y)])),
        ("gram", lambda: GaussianProblem.from_kernel(x @ x.T * unit, y)),
        ("eigenvalues", lambda: Spectrum([unit, 0])),
        ("x", lambda: Spectrum.from_data(x * unit)),
        ("weights", lambda: twolayer.Network(x * unit)),
        ("inputs", lambda: twolayer.Problem(x * unit, teacher=network, student=network)),
        ("cov", lambda: twolayer.i2(np.ones((2, 2)) * unit)),
    ]:
        with pytest.raises(ValueError, match=f"{name} must have a largest size"):
            attempt()


def test_sizes_that_would_overflow_are_refused():
    with pytest.raises(ValueError, match="weight_decay must be at most"):
        SGD(1e-201, weight_decay=1e200)
    with pytest.raises(ValueError, match="multiplicities must add up"):
        Spectrum(np.ones(4096), np.full(4096, 2**52))


def test_ordinary_columns_survive_beside_timestamps():
    rng = np.random.default_rng(0)
    ordinary = np.c_[rng.integers(1000, size=5000), rng.normal(size=(5000, 2))]
    x = ordinary + np.array([1.7e12, 0, 0])
    expected = np.linalg.eigvalsh(np.cov(ordinary.T, bias=True))[::-1]
    assert_allclose(Spectrum.from_data(x, center=True).eigenvalues, expected, rtol=1e-9)
    # Uncentred, the timestamps act as an intercept, which leaves the covariance of the rest.
    expected = np.linalg.eigvalsh(np.cov(ordinary[:, 1:].T, bias=True))[::-1]
    network = twolayer.Network([[0, 1, 1]])
    start = twolayer.Problem(x, teacher=network, student=network).order_parameters()
    for spectrum in Spectrum.from_data(x), start.spectrum, DataProblem(x, x).gaussian().spectrum:
        assert_allclose(spectrum.eigenvalues[1:], expected, rtol=1e-3)


@pytest.mark.parametrize("center", [False, True])
def test_a_column_that_is_the_sum_of_others_adds_an_exact_zero(center):
    x = np.random.default_rng(0).normal(1e6, 1, size=(5000, 2))
    spectrum = Spectrum.from_data(np.c_[x, x.sum(axis=1)], center=center)
    assert (spectrum.eigenvalues > 0).tolist() == [True, True, False]


def test_a_tiny_rate_gives_gradient_flow():
    gaussian = DataProblem(*table()).gaussian()
    flow = gaussian.target_power @ np.exp(-2 * gaussian.spectrum.eigenvalues)
    curve = linear.predict(gaussian, SGD(1e-15), [1e15])
    assert_allclose(curve.mse, flow + gaussian.noise_variance, rtol=1e-11)


@pytest.mark.parametrize("variance", [1e4, 1e6])
def test_erf_averages_keep_their_digits_when_units_saturate(variance):
    # With z1 = z2 = z3 and z4 = z1 / 2, the weight g′(z1)² leaves z1 the variance s.
    s, direction = variance / (1 + 2 * variance), np.array([1, 1, 1, 0.5])
    angle = np.arcsin(s / 2 / np.sqrt((1 + s) * (1 + s / 4)))
    expected = 4 / np.pi**2 / np.sqrt(1 + 2 * variance) * angle
    assert_allclose(twolayer.i4(variance * np.outer(direction, direction)), expected, rtol=1e-9)


def test_inputs_the_size_of_raw_pixels_can_be_predicted():
    spectrum = Spectrum.isotropic(10**4, 5000.0)
    start = twolayer.OrderParameters.random(spectrum, n_student=2, n_teacher=2, rng=0)
    theory = twolayer.predict(start, [10], scaled_learning_rate=0.5).half_mse[0]
    runs = twolayer.simulate(start, [10], scaled_learning_rate=0.5, n_runs=16, rng=0).half_mse
    assert abs(runs.mean() - theory) < 5 * runs.std(ddof=1) / 4


@pytest.mark.parametrize("tiny", [[1], [3, 4, 5]], ids=["a student unit", "the teacher"])
def test_sgd_on_overlaps_keeps_a_tiny_unit(tiny):
    weights = np.random.default_rng(0).normal(size=(6, 50))
    weights[tiny] *= 1e-10
    student, teacher = map(twolayer.Network, np.split(weights, 2))
    problem = twolayer.Problem(Spectrum.isotropic(50), teacher=teacher, student=student)
    run = twolayer.simulate(problem.order_parameters(), [0], scaled_learning_rate=1)
    Q, R, T = run.Q[0, 0], run.R[0, 0], run.T[0, 0]
    assert_allclose(np.block([[Q, R], [R.T, T]]), weights @ weights.T, rtol=1e-10)


def test_a_huge_output_does_not_hide_the_noise_of_another():
    x, y = np.ones((4, 1)), np.array([1.0, -1, 1, -1])
    assert_allclose(DataProblem(x, np.c_[1e15 * x, y]).gaussian().noise_variance, 1)


def test_overlaps_too_large_for_the_loss_count_as_divergence():
    start = twolayer.OrderParameters.random(Spectrum.isotropic(9), n_student=1, n_teacher=1, rng=0)
    with pytest.warns(RuntimeWarning, match="diverged"):
        runs = twolayer.simulate(start, [1], scaled_learning_rate=1e100, rng=0)
    assert runs.half_mse[0, 0] == np.inf


tables = st.builds(table, st.integers(0, 999), st.integers(1, 6), st.integers(1, 4))
extensions = st.fixed_dictionaries(
    {"momentum": st.sampled_from([0, 0.5, 0.9]), "weight_decay": st.sampled_from([0, 0.3])}
)


@quick
@given(tables, extensions, st.floats(0.01, 0.99), st.floats(1, 50))
def test_on_a_table_a_larger_batch_never_raises_the_loss(data, options, fraction, m):
    problem = DataProblem(*data)
    rate = fraction * linear.max_learning_rate(problem, **options)
    small, large = (linear.predict(problem, SGD(rate, k, **options), range(30)).mse for k in (1, m))
    assert np.all(large <= small * (1 + 1e-10) + 1e-14)


@pytest.mark.slow
@quick
@given(tables, extensions, st.sampled_from([1, 3, np.inf]))
def test_on_a_table_the_loss_is_bounded_just_below_the_limit_and_not_just_above(data, options, m):
    problem = DataProblem(*data)
    limit = linear.max_learning_rate(problem, batch_size=m, **options)

    def growth(rate):
        mse = linear.predict(problem, SGD(rate, m, **options), range(2000)).mse
        return mse[1000:].max() / mse[:1000].max()

    # Above the limit, each doubling of the steps would at least double the loss.
    assert growth(0.97 * limit) < 1.9
    with pytest.warns(RuntimeWarning, match="stable limit"):
        assert growth(1.03 * limit) > 2.1


@quick
@given(tables, extensions, st.integers(0, 999))
def test_repeated_and_empty_columns_change_nothing(data, options, seed):
    """Splitting a column into two copies, each of 1/√2 its size, is a rotation."""
    x, y = data
    wide = np.c_[x[:, 1:], np.zeros(len(x)), x[:, [0, 0]] / np.sqrt(2)]
    sgd = SGD(linear.max_learning_rate(DataProblem(x, y), **options) / 2, **options)
    results = [
        np.r_[
            linear.predict(problem, sgd, [1, 40]).mse,
            linear.simulate(problem, sgd, [1, 40], rng=seed).mse[0],
            linear.final_mse(problem, sgd),
            linear.max_learning_rate(problem),
        ]
        for problem in (DataProblem(x, y), DataProblem(wide, y))
    ]
    assert_allclose(*results, rtol=1e-7, atol=1e-13)
