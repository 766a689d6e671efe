"""Calls that could give a wrong number in silence, or never return."""

import math
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sgdcurves import Spectrum, datasets, twolayer
from sgdcurves.twolayer._theory import system


def random_start(units=2, teachers=2, **options):
    spectrum = Spectrum.isotropic(1000)
    return twolayer.OrderParameters.random(
        spectrum, n_student=units, n_teacher=teachers, rng=0, **options
    )


def on_rows(rows, seed=0):
    normal, dim = np.random.default_rng(seed).standard_normal, rows.shape[1]
    student, teacher = (twolayer.Network(normal((2, dim)) / dim**0.5) for _ in range(2))
    return twolayer.Problem(rows, student=student, teacher=teacher, input_mean=np.zeros(dim))


def test_the_loss_at_the_start_needs_no_limit_and_gets_no_warning():
    student, teacher = twolayer.Network([[1.0, 2.0]]), twolayer.Network([[0.0, 0.0]])
    problem = twolayer.Problem(
        Spectrum([3.0, 1.0]), student=student, teacher=teacher, activation="linear"
    )
    assert twolayer.predict(problem, [0], scaled_learning_rate=1).half_mse == pytest.approx([3.5])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The loss has not converged")
@pytest.mark.parametrize("seed", range(4))
def test_the_specialisation_time_is_the_lasting_crossing(seed):
    start = on_rows(datasets.mnist("sample").features, seed).order_parameters()
    time = twolayer.measure_plateau(start, scaled_learning_rate=1, max_time=5e3).specialisation_time
    times = time * np.append(0.99, np.geomspace(1.01, 20, 200))
    before, *after = twolayer.predict(start, times, scaled_learning_rate=1).specialisation
    assert before < 0.5 < min(after)


def test_with_label_noise_the_plateau_is_measured_above_the_floor():
    start = random_start(noise_variance=0.01)
    plateau = twolayer.measure_plateau(start, scaled_learning_rate=0.5)

    def excess(*times):
        *losses, floor = twolayer.predict(start, [*times, 1e5], scaled_learning_rate=0.5).half_mse
        return np.array(losses) - floor

    def rate(time):
        return -np.diff(np.log(excess(time - 0.05, time + 0.05)))[0] / 0.1

    noiseless = twolayer.measure_plateau(random_start(), scaled_learning_rate=0.5)
    assert plateau.terminal_rate == noiseless.terminal_rate
    assert_allclose([rate(plateau.start), rate(plateau.end)], plateau.terminal_rate / 2, rtol=0.01)


def test_threads_agree_and_leave_no_warnings_filter_behind():
    def length(eta):
        return twolayer.measure_plateau(random_start(), scaled_learning_rate=eta).length

    rates = [0.2, 0.4, 0.6, 0.8]
    alone, filters = list(map(length, rates)), list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(length, rates)) == alone
    assert warnings.filters == filters


@pytest.mark.parametrize(
    ("work", "remedy"),
    [
        (lambda **eta: twolayer.predict(random_start(300, 300), [1], **eta), "fewer units"),
        (lambda **eta: twolayer.simulate(random_start(), [1e10], **eta), "twolayer.predict"),
    ],
)
def test_days_of_work_are_refused(work, remedy):
    with pytest.raises(ValueError, match=f"days.*{remedy}"):
        work(scaled_learning_rate=1)


@pytest.mark.slow
def test_a_wide_network_solves_as_with_an_explicit_solver():
    from scipy.integrate import solve_ivp

    start, times = random_start(9, 9), [0, 5, 60]
    equations = system.System(start, 0.1, 1, False, False)
    assert len(equations.state) > 100  # So the Jacobian leaves out the noise term.
    solution = solve_ivp(
        lambda _, state: equations.velocities(state[None])[0],
        (0, 60), equations.state, "DOP853", times, rtol=1e-10, atol=1e-12,
    )  # fmt: skip
    expected = equations.observe(solution.y.T.copy())[0]
    curve = twolayer.predict(start, times, scaled_learning_rate=0.1)
    assert_allclose(curve.half_mse, expected, rtol=1e-7)


@pytest.mark.parametrize("batch_size", [3, math.inf])
def test_cutting_a_velocity_into_short_calls_changes_nothing(batch_size, monkeypatch):
    equations = system.System(random_start(3, 2), 0.7, batch_size, True, False)
    states = np.outer([1, 1.1, 0.9], equations.state)
    whole = equations.velocities(states)
    monkeypatch.setattr(system, "_SECONDS_PER_CALL", 1e-12)
    assert_allclose(equations.velocities(states), whole, rtol=1e-13)
