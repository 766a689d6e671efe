"""A problem's prediction is near real SGD, in any units, or else it is refused."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

from sgdcurves import Spectrum, datasets, twolayer
from sgdcurves.twolayer import Activation, Network, Problem, predict, simulate


def normal(*shape):
    return np.random.default_rng(1).standard_normal(shape)


def lognormal_lengths():
    return normal(3000, 100) * np.random.default_rng(2).lognormal(-1, 1, (3000, 1))


FAR = {
    "one-hot or repeated": lambda: 10 * np.eye(100)[np.arange(3000) % 100],
    "directions from 100 rows": lambda: normal(100, 100),
    "kurtosis": lognormal_lengths,
    "span only 4 dimensions": lambda: load_iris().data,
    "one step is not small: in 300": lambda: normal(2000, 300) + 1,
    "one step is not small: in 4": lambda: Spectrum.isotropic(4),
    "one step is not small: in 100": lambda: Spectrum([60, 0.4], [1, 99]),
}


@pytest.mark.parametrize("cause", FAR)
def test_what_the_equations_cannot_describe_is_refused_with_the_route(cause, random_problem):
    problem = random_problem(FAR[cause]())
    for work in (
        lambda: predict(problem, [50], scaled_learning_rate=1),
        lambda: twolayer.measure_plateau(problem, scaled_learning_rate=1),
        lambda: twolayer.max_learning_rate(problem),
    ):
        with pytest.raises(ValueError, match=rf"{cause}.*problem\.order_parameters\(\)"):
            work()
    start, soon = predict(problem.order_parameters(), [0, 1], scaled_learning_rate=0.01).half_mse
    assert soon < start


@pytest.mark.parametrize(
    "inputs",
    [Spectrum.isotropic(4), Spectrum([60, 0.4], [1, 99]), normal(2000, 100) + 0.3],
    ids=["few dimensions", "one large eigenvalue", "rows with a mean"],
)
def test_with_small_steps_such_inputs_are_predicted(inputs, random_problem):
    problem, times, sgd = random_problem(inputs), [10, 50], {"scaled_learning_rate": 0.02}
    runs = simulate(problem, times, n_runs=100, rng=0, **sgd).half_mse
    assert_allclose(predict(problem, times, **sgd).half_mse, runs.mean(axis=0), rtol=0.1)


@pytest.mark.slow
def test_a_table_has_its_own_mean(random_problem):
    pixels, sgd = datasets.mnist("sample").features, {"scaled_learning_rate": 1}
    problem = random_problem(pixels, activation="relu")
    runs = simulate(problem, [0, 1], n_runs=20, rng=0, **sgd).half_mse.mean(axis=0)
    assert_allclose(predict(problem, [0, 1], **sgd).half_mse, runs, rtol=0.2)
    no_mean = replace(problem, input_mean=np.zeros(784)).order_parameters()
    assert not np.allclose(predict(no_mean, [0, 1], **sgd).half_mse, runs, rtol=0.2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "readout", "activation"),
    [(1, [1, 1], "erf"), (0, [1, 1], "erf"), (0, [1, -1], "erf"), (1, [1, 1], "tanh")],
)
def test_equal_units_stay_equal(size, readout, activation):
    weights = normal(3, 200) / 200**0.5
    student, teacher = Network(size * weights[[0, 0]], readout), Network(weights[1:])
    problem = Problem(
        Spectrum.isotropic(200), student=student, teacher=teacher, activation=activation
    )
    times, sgd = np.linspace(1000, 1500, 50), {"scaled_learning_rate": 1}
    plateau = simulate(problem, times, rng=0, **sgd).half_mse.mean()
    overlaps = simulate(problem.order_parameters(), times, rng=0, **sgd)
    for curve in predict(problem, times, **sgd), overlaps:
        assert curve.half_mse.mean() == pytest.approx(plateau, rel=0.1)
        assert_allclose(np.abs(curve.Q / curve.Q[..., :1, :1]), 1, rtol=1e-9)


@pytest.mark.parametrize("overlaps", [[[0.1, 0.3], [0.1, 0.3]], [[0.1, 0.1], [0.3, 0.3]]])
def test_the_equations_keep_a_symmetry_that_the_noise_of_sgd_breaks(overlaps):
    block = np.block([[np.eye(2), np.array(overlaps)], [np.transpose(overlaps), np.eye(2)]])
    start = twolayer.OrderParameters(Spectrum.isotropic(100), [block], n_student=2)
    sgd = {"scaled_learning_rate": 1}
    early, late = predict(start, [1000, 1e5], **sgd).half_mse
    assert late == pytest.approx(early, rel=1e-3)

    weights = np.pad(np.linalg.cholesky(block), ((0, 0), (0, 96)))
    problem = Problem(start.spectrum, student=Network(weights[:2]), teacher=Network(weights[2:]))
    assert simulate(problem, [300], rng=0, **sgd).half_mse < late / 100
    with pytest.raises(ValueError, match="exactly symmetric"):
        predict(problem, [300], **sgd)
    with pytest.raises(ValueError, match=r"has no length\. Give a max_time"):
        twolayer.measure_plateau(start, terminal_rate=0.1, **sgd)


@pytest.mark.parametrize("readout", [1e-4, 100])
def test_the_plateau_does_not_depend_on_the_scale_of_the_readouts(readout, random_start):
    scaled = random_start(readout=[readout] * 2, teacher_readout=[readout] * 2)
    found = twolayer.measure_plateau(scaled, scaled_learning_rate=readout**-2.0)
    expected = twolayer.measure_plateau(random_start(), scaled_learning_rate=1)
    assert found.length == pytest.approx(expected.length, rel=1e-5)
    assert found.height == pytest.approx(expected.height * readout**2, rel=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["erf", "relu"])
def test_units_change_nothing_and_neither_does_spelling_out_the_activation(seed, name, functions):
    rng = np.random.default_rng(seed)
    weights, mean = rng.normal(size=(4, 50)) / 50**0.5, rng.normal(size=50) / 10 * (seed % 2)

    def losses(activation, inputs=1.0, fields=1.0, readout=1.0):
        student, teacher = (
            Network(each * fields / inputs, [readout, readout]) for each in np.split(weights, 2)
        )
        networks = {"student": student, "teacher": teacher, "activation": activation}
        problem = Problem(Spectrum.isotropic(50, inputs**2), input_mean=inputs * mean, **networks)
        sgd = {"scaled_learning_rate": 0.5 / (inputs * readout) ** 2}
        found = [
            predict(problem, [1], **sgd).half_mse[0],
            simulate(problem, [1], rng=0, **sgd).half_mse[0, 0],
            simulate(problem.order_parameters(), [1], rng=0, batch_size=10**4, **sgd).half_mse[
                0, 0
            ],
        ]
        return np.array(found) / (fields * readout) ** 2

    inputs, fields, readout = 10 ** rng.uniform(-15, 15, 3)
    fields = fields if name == "relu" else 1.0  # Only ReLU has no scale of its own.
    expected = losses(name)
    for activation in name, Activation(*functions[name]):
        # The overlaps' axes may change sign with the units, so only large batches agree.
        gaps = losses(activation, inputs, fields, readout) / expected - 1
        assert np.all(np.abs(gaps) < [2e-3, 2e-3, 0.01]), gaps
