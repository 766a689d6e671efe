import dataclasses

import numpy as np
import pytest

from sgdcurves import Spectrum, twolayer


def assert_near_reference(plateau, length, height):
    # The references come from the authors' method, which differs a little in the η² term and
    # takes a geometric mean for the height.
    assert plateau.length == pytest.approx(length, abs=2, rel=0.02)
    assert plateau.height == pytest.approx(height, rel=0.12)


@pytest.mark.parametrize(
    ("mu1", "length", "height"), [(1, 68, 0.0224), (0.5, 273, 0.00410), (0.2, 2405, 0.000407)]
)
def test_figure_5(mu1, length, height, paper_start):
    start = paper_start(42, Spectrum.isotropic(100, mu1))
    assert_near_reference(twolayer.measure_plateau(start, scaled_learning_rate=1), length, height)


@pytest.fixture
def figure_7(paper_start):
    def measure(mu2):
        spread = np.sqrt(mu2 - 1)
        start = paper_start(42, Spectrum([1 - spread, 1 + spread], [50, 50]))
        return twolayer.measure_plateau(start, scaled_learning_rate=1, batch_size=np.inf)

    return measure


@pytest.mark.parametrize(
    ("mu2", "length", "height"), [(1, 64, 0.0111), (1.3, 39, 0.0124), (1.6, 17, 0.0126)]
)
def test_figure_7(mu2, length, height, figure_7):
    assert_near_reference(figure_7(mu2), length, height)


@pytest.mark.parametrize("mu2", [1.8, 1.9])
def test_figure_7_has_no_plateau_at_the_widest_spreads(mu2, figure_7):
    plateau = figure_7(mu2)
    assert plateau.length == 0
    assert np.isnan([plateau.height, plateau.start, plateau.end]).all()
    assert plateau.specialisation_time > 0


@pytest.mark.parametrize(
    ("activation", "readout"), [("erf", False), ("erf", True), ("relu", False)]
)
def test_the_plateau_is_that_of_a_finely_sampled_curve(activation, readout, random_start):
    start = random_start(activation=activation)
    sgd = {"scaled_learning_rate": 0.5, "train_readout": readout}
    plateau = twolayer.measure_plateau(start, **sgd)
    times = np.linspace(0, 3000, 60_001)
    curve = twolayer.predict(start, times, **sgd)
    converged = np.argmax(curve.half_mse < 1e-9)
    speed = -np.gradient(np.log(curve.half_mse[:converged]), times[:converged])
    assert plateau.terminal_rate == pytest.approx(np.median(speed[-100:]), rel=0.01)
    slow = np.flatnonzero(speed < plateau.terminal_rate / 2)
    assert [plateau.start, plateau.end] == pytest.approx(times[slow[[0, -1]]], abs=0.1)
    assert plateau.height == pytest.approx(np.median(curve.half_mse[slow]), rel=1e-3)
    assert plateau.specialisation_time == pytest.approx(curve.specialisation_time, rel=1e-4)


def test_the_terminal_rate_of_a_linear_unit(random_start):
    start = random_start(Spectrum.isotropic(100, 1e-6), 1, 1, activation="linear")
    plateau = twolayer.measure_plateau(start, scaled_learning_rate=5e5)
    assert plateau.terminal_rate == pytest.approx(2 * 0.5 - 0.5**2, rel=1e-4)
    assert plateau.length == 0


def test_the_escape_from_the_symmetric_point_has_its_closed_form_rate(random_start):
    # Shrinking the asymmetry a hundredfold delays the escape by log(100) over its rate.
    q, r = 1 / 3, 1 / np.sqrt(6)
    rate = 2 / np.pi * r / ((1 + q) * 2 - r**2) ** 1.5

    def escape(size):
        student = twolayer.Network(r + size * np.array([[1, -1], [-1, 1]]))
        start = twolayer.Problem(
            Spectrum([1], [2]), student=student, teacher=twolayer.Network(np.eye(2))
        )
        plateau = twolayer.measure_plateau(
            start.order_parameters(), scaled_learning_rate=1, batch_size=np.inf
        )
        return plateau.specialisation_time

    assert escape(1e-7) - escape(1e-5) == pytest.approx(np.log(100) / rate, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "max_time", "message"),
    [
        ({"noise_variance": 0.01, "m": 3}, None, "has not converged"),
        ({"m": 3}, None, "has not converged"),
        ({}, 200, "has not converged"),
        ({"k": 3, "activation": "relu"}, None, "has not settled"),
    ],
)
def test_a_loss_without_a_terminal_rate_is_reported(options, max_time, message, random_start):
    start = random_start(rng=1, **options)
    with pytest.warns(RuntimeWarning, match=message):
        plateau = twolayer.measure_plateau(start, scaled_learning_rate=0.7, max_time=max_time)
    *rest, specialisation_time = dataclasses.astuple(plateau)
    assert np.isnan(rest).all()
    assert specialisation_time > 0


def test_a_given_terminal_rate_sets_the_threshold(random_start):
    def measure(**options):
        return twolayer.measure_plateau(random_start(), scaled_learning_rate=1, **options)

    own = measure()
    assert measure(terminal_rate=own.terminal_rate, max_time=150).length == pytest.approx(
        own.length, rel=1e-3
    )
    assert 0 < measure(terminal_rate=own.terminal_rate / 4).length < own.length
    with pytest.warns(RuntimeWarning, match="has not ended by time 40"):
        cut = measure(terminal_rate=own.terminal_rate, max_time=40)
    assert cut.end == 40
    assert np.isnan(cut.specialisation_time)


def test_a_student_that_starts_as_its_teacher():
    network = twolayer.Network(np.eye(2, 5))
    problem = twolayer.Problem(Spectrum.isotropic(5), student=network, teacher=network)
    with pytest.warns(RuntimeWarning, match="already converged"):
        assert twolayer.measure_plateau(problem, scaled_learning_rate=0.5).specialisation_time == 0


def test_specialisation_of_two_units(random_start):
    times = np.arange(150.0)[::-1]
    runs = twolayer.simulate(random_start(), times, scaled_learning_rate=1, n_runs=3, rng=0)
    contrast = np.array([1, -1])
    expected = np.abs(contrast @ runs.R @ contrast) / (contrast @ runs.T @ contrast)
    np.testing.assert_allclose(runs.specialisation, expected, atol=1e-12)
    first = np.array([times[run >= 0.5].min() for run in expected])
    assert np.all((first - 1 < runs.specialisation_time) & (runs.specialisation_time <= first))


@pytest.mark.parametrize(
    ("mixing", "readout", "expected"),
    [
        (np.eye(3)[[2, 0, 1]], [1, 1, 1], 1),
        (np.diag([1, -1, 1]), [1, -1, 1], 1),
        ([[0.2, 0.5, 0.1]] * 3, [1, 2, 3], 0),
    ],
)
def test_specialisation_of_more_units(mixing, readout, expected):
    weights = np.random.default_rng(0).normal(size=(3, 8))
    student, teacher = twolayer.Network(mixing @ weights, readout), twolayer.Network(weights)
    problem = twolayer.Problem(Spectrum.isotropic(8), student=student, teacher=teacher)
    curve = twolayer.predict(problem, [0], scaled_learning_rate=1)
    assert curve.specialisation[0] == pytest.approx(expected, abs=1e-12)


def test_a_single_teacher_unit_has_no_specialisation(random_start):
    curve = twolayer.predict(random_start(m=1), [0, 10], scaled_learning_rate=1)
    assert np.isnan([*curve.specialisation, curve.specialisation_time]).all()
