"""Biases, offsets and inputs with a mean, in the theory and in both simulators."""

import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import expm

from sgdcurves import Spectrum, datasets, twolayer
from sgdcurves.twolayer import Network, Problem
from sgdcurves.twolayer._theory import general
from sgdcurves.twolayer._theory.general_system import GeneralSystem


def shifted(spectrum, activation, k=2, **options):
    """The mean has length 2, and lies partly along one of the teacher's units."""
    dim = spectrum.dim
    rows = np.random.default_rng(0).normal(size=(k + 3, dim)) / np.sqrt(dim)
    return Problem(
        spectrum,
        student=Network(rows[:k], [0.8, -0.5, 0.6][:k], biases=[0.3, 0, -0.2][:k], offset=0.1),
        teacher=Network(rows[k:-1], [1.2, -0.7], biases=[-0.5, 0.8], offset=-0.2),
        activation=activation,
        input_mean=1.9 * rows[-1] + 0.6 * rows[k],
        **options,
    )


def without_the_mean(start):
    """The fields start with the right means, but the mean no longer speeds their learning."""
    means = start._means
    return replace(start, mean_overlaps=None, biases=means[:2], teacher_biases=means[2:])


@pytest.mark.slow
@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_theory_is_within_three_per_cent_of_sgd_and_needs_each_term(activation, monkeypatch):
    start = shifted(Spectrum([0.4, 1.6], [60_000, 40_000]), activation).order_parameters()
    times, sgd = [0.25, 0.5, 1, 2, 4], {"scaled_learning_rate": 0.7}
    mean = twolayer.simulate(start, times, n_runs=4, rng=0, **sgd).half_mse.mean(axis=0)

    def gap(start):
        return np.abs(twolayer.predict(start, times, **sgd).half_mse / mean - 1).max()

    assert gap(start) < 0.03
    assert gap(without_the_mean(start)) > 0.03
    drift = general.drift
    monkeypatch.setattr(
        general, "drift", lambda *args: drift(*args)._replace(bias=0 * drift(*args).bias)
    )
    assert gap(start) > 0.03


@pytest.mark.slow
@pytest.mark.parametrize("on_weights", [True, False])
@pytest.mark.parametrize(
    ("k", "batch_size", "train_readout"), [(3, 1, True), (1, 3, True), (2, 2, False)]
)
def test_every_quantity_follows_sgd_with_noise_and_batches(
    k, batch_size, train_readout, on_weights
):
    # A third of the inputs never vary, so the mean acts there as a second bias.
    dim = 600 if on_weights else 30_000
    problem = shifted(Spectrum([0.3, 0, 2], [dim // 3] * 3), "tanh", k, noise_variance=0.3)
    sgd = {"scaled_learning_rate": 0.7, "batch_size": batch_size, "train_readout": train_readout}
    theory = twolayer.predict(problem, [2], **sgd)
    start = problem if on_weights else problem.order_parameters()
    runs = twolayer.simulate(start, [2], n_runs=25, rng=0, **sgd)
    for name in "half_mse", "Q", "R", "T", "readout", "means", "biases", "offset":
        values = getattr(runs, name)
        # Five standard errors, and room for a bias of order 1/N.
        allowed = values.std(axis=0, ddof=1) + 5 / dim
        assert np.all(np.abs(values.mean(axis=0) - getattr(theory, name)) < allowed), name
    assert (theory.offset[0] != pytest.approx(0.1)) == train_readout


def test_one_linear_unit_follows_the_gradient_flow_of_its_weights():
    rng = np.random.default_rng(0)
    variances, (weights, target, mean) = (
        np.r_[0, np.geomspace(0.01, 2, 99)],
        rng.normal(size=(3, 100)) / 5,
    )
    problem = Problem(
        Spectrum(variances),
        student=Network([weights], biases=[0.4]),
        teacher=Network([target], biases=[-1], offset=0.25),
        activation="linear",
        input_mean=mean,
    )
    moment = np.diag(np.r_[variances, 0]) + np.outer(np.r_[mean, 1], np.r_[mean, 1])
    times = [0, 0.1, 1, 10, 100]
    errors = np.array([expm(-t * moment) @ np.r_[weights - target, 0.4 + 0.75] for t in times])
    for compress in False, True:
        sgd = {"scaled_learning_rate": 1, "batch_size": np.inf, "compress": compress}
        curve = twolayer.predict(problem, times, **sgd)
        np.testing.assert_allclose(
            curve.half_mse, np.vecdot(errors @ moment, errors) / 2, rtol=2e-3
        )
        np.testing.assert_allclose(curve.biases[:, 0], errors[:, -1] - 0.75, atol=1e-3)


@pytest.mark.parametrize("batch_size", [1, 3])
@pytest.mark.parametrize(("biases", "offset"), [([0.3, -0.2], 0.1), (None, 0.1), ([0, 0], None)])
def test_steps_on_one_row_are_those_of_backpropagation(batch_size, biases, offset):
    x, J, w = (
        np.array([1.0, -2, 0.5]),
        np.array([[0.2, 0.1, -0.3], [0, 0.4, 0.1]]),
        np.array([1, -0.5]),
    )
    teacher = Network([[0.5, 0.5, 0.5]], [2], biases=[0.7], offset=-1)
    student = Network(J, w, biases=biases, offset=offset)
    problem = Problem([x], teacher=teacher, student=student, activation="tanh", input_mean=x / 2)
    sgd = {"scaled_learning_rate": 0.3, "batch_size": batch_size, "train_readout": True}
    run = twolayer.simulate(problem, [1], rng=0, **sgd)
    b, c, label = np.array(biases or [0, 0]), offset or 0, 2 * np.tanh(x.sum() / 2 + 0.7) - 1
    for _ in range(3):
        hidden = np.tanh(J @ x + b)
        step = 0.1 * (label - w @ hidden - c)
        push = step * w * (1 - hidden**2)
        J, w = J + np.outer(push, x), w + step * hidden
        b, c = b + push * (biases is not None), c + step * (offset is not None)
    assert run.half_mse[0, 0] == pytest.approx((label - w @ np.tanh(J @ x + b) - c) ** 2 / 2)
    assert run.offset[0, 0] == pytest.approx(c)
    np.testing.assert_allclose(run.biases[0, 0], b)
    np.testing.assert_allclose(run.means[0, 0], J @ x / 2 + b)
    np.testing.assert_allclose(run.Q[0, 0], np.outer(J @ x, J @ x) / 4)


@pytest.mark.parametrize(("name", "tolerance"), [("erf", 1e-6), ("relu", 2e-3)])
def test_the_loss_is_the_integral_over_the_inputs(name, tolerance, functions):
    problem, g = shifted(Spectrum([0.5, 2]), name), functions[name][0]
    grid = np.stack(np.meshgrid(*[np.linspace(-8, 8, 801)] * 2), axis=-1)
    x, density = grid * np.sqrt([0.5, 2]) + problem.input_mean, np.exp(-np.sum(grid**2, -1) / 2)
    ours, theirs = (
        g(x @ each.weights.T + each.biases) @ each.readout + each.offset
        for each in (problem.student, problem.teacher)
    )
    expected = np.average((ours - theirs) ** 2 / 2, weights=density)
    for function in twolayer.predict, twolayer.simulate:
        loss = function(problem, [0], scaled_learning_rate=1).half_mse.item()
        assert loss == pytest.approx(expected, rel=tolerance)


@pytest.mark.slow
def test_real_sgd_on_raw_mnist_has_a_median_gap_under_ten_per_cent():
    pixels, gaps = datasets.mnist("sample").features, []
    assert pixels.min() == 0 and pixels.max() == 1
    # The settings of YO Fig. 2b, to its thirtieth epoch.
    times = np.geomspace(0.1, 30, 12) * 60_000 / 784
    sgd = {"scaled_learning_rate": 0.005 * 784, "train_readout": True}
    for rng in np.random.default_rng(0).spawn(5):
        teacher, student = (
            Network(
                rng.normal(size=(2, 784)) / 28, rng.normal(size=2) / 2**0.5, biases=[0, 0], offset=0
            )
            for _ in range(2)
        )
        networks = {"teacher": teacher, "student": student, "activation": "logistic"}
        problem = Problem(pixels, input_mean=pixels.mean(axis=0), **networks)
        run = twolayer.simulate(problem, times, rng=rng, **sgd).half_mse[0]
        gaps.append(np.abs(run / twolayer.predict(problem, times, **sgd).half_mse - 1))
    print(f"Median {np.median(gaps):.1%}, worst {np.max(gaps):.1%}")
    assert np.median(gaps) < 0.1


@pytest.mark.slow
def test_the_plateau_with_biases_is_where_the_curve_is_slow():
    weights = np.random.default_rng(0).normal(size=(4, 1000)) / np.sqrt(1000)
    problem = Problem(
        Spectrum.isotropic(1000),
        student=Network(weights[:2], biases=[0, 0]),
        teacher=Network(weights[2:], biases=[0.1, 0.1]),
        input_mean=np.full(1000, 0.03),
    )
    plateau = twolayer.measure_plateau(problem, scaled_learning_rate=0.3)
    times = np.add.outer([plateau.start, plateau.end], [-0.5, 0.5]).ravel()
    losses = twolayer.predict(problem, times, scaled_learning_rate=0.3).half_mse
    assert plateau.length > 100
    np.testing.assert_allclose(
        np.log(losses[::2] / losses[1::2]), plateau.terminal_rate / 2, rtol=0.02
    )


@pytest.mark.slow
def test_the_solver_does_not_chase_rounding_error_at_late_times(monkeypatch):
    velocities, calls = GeneralSystem.velocities, itertools.count()

    def counted(system, states):
        assert next(calls) < 10_000
        return velocities(system, states)

    monkeypatch.setattr(GeneralSystem, "velocities", counted)
    problem = shifted(Spectrum([1e-6, 1e-3, 1], [500, 300, 200]), "tanh")
    curve = twolayer.predict(problem, [1e6, 1e9], scaled_learning_rate=0.7, train_readout=True)
    # What is left at first is the error in the directions of variance 1e-6.
    assert 1e-8 < curve.half_mse[0] < 1e-6 and curve.half_mse[1] < 1e-12


def test_the_jacobian_is_that_of_the_drift():
    start = shifted(Spectrum([0.3, 0, 2], [20] * 3), "tanh").order_parameters()
    system = GeneralSystem(start, 0.7, np.inf, True, True)
    nudges = 1e-6 * np.eye(len(system.state))
    differences = system.velocities(system.state + nudges) - system.velocities(
        system.state - nudges
    )
    np.testing.assert_allclose(system.jacobian(system.state), differences.T / 2e-6, atol=1e-5)


def test_zeros_that_do_not_learn_keep_the_closed_forms(random_problem):
    plain = random_problem(Spectrum.isotropic(100))
    teacher = replace(plain.teacher, biases=[0, 0], offset=0)
    zeros = replace(plain, teacher=teacher, input_mean=np.zeros(100))
    first, second = (
        twolayer.predict(each, [50], scaled_learning_rate=1) for each in (plain, zeros)
    )
    assert second.half_mse == pytest.approx(first.half_mse, rel=1e-10)
    assert not (first.means.any() or first.biases.any() or first.offset.any())


def test_a_problem_pickled_without_the_new_fields_still_works(random_problem):
    problem = random_problem(Spectrum.isotropic(100))
    expected = twolayer.predict(problem, [5], scaled_learning_rate=1).half_mse
    for part in problem, problem.student, problem.teacher, problem.order_parameters():
        for name in [name for name, value in vars(part).items() if value is None]:
            del vars(part)[name]
    again = pickle.loads(pickle.dumps(problem))
    assert twolayer.predict(again, [5], scaled_learning_rate=1).half_mse == expected


def test_a_mean_is_not_added_to_a_table_in_silence():
    rows = np.random.default_rng(0).normal(size=(500, 20))
    problem = replace(shifted(Spectrum.isotropic(20), "tanh"), inputs=rows)
    with pytest.raises(ValueError, match="input_mean is not the mean of the rows"):
        twolayer.predict(problem, [1], scaled_learning_rate=0.1)
    moved = replace(problem, inputs=rows + problem.input_mean).order_parameters()
    fields = rows @ problem.student.weights.T
    np.testing.assert_allclose(moved.Q, fields.T @ fields / 500)


def test_units_that_differ_only_in_their_biases_are_not_symmetric():
    teacher, weights = Network(np.eye(2, 50)), np.full((2, 50), 0.1)
    for biases in [0.1, 0.2], [0.1, 0.1]:
        problem = Problem(
            Spectrum.isotropic(50),
            teacher=replace(teacher, biases=[0, 1]),
            student=Network(weights, biases=biases),
        )
        (Q,) = twolayer.predict(problem, [1], scaled_learning_rate=1).Q
        assert (np.ptp(Q) < 1e-14) == (biases[0] == biases[1])
