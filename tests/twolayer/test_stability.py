from dataclasses import replace

import numpy as np
import pytest

from sgdcurves import Spectrum, twolayer
from sgdcurves.twolayer import Network, OrderParameters, Problem


def orthonormal(units, **options):
    return OrderParameters(
        Spectrum.isotropic(1000), [np.eye(2 * units)], n_student=units, **options
    )


def test_two_erf_units_against_their_closed_form_and_saad_and_solla():
    # ⟨g′₁⁴⟩, ⟨g′₁³ g′₂⟩ and ⟨g′₁² g′₂²⟩ are Gaussian integrals. G is diagonal along g′₁ ± g′₂.
    four, three, two = 4 / np.pi**2 / np.sqrt([5, 8, 9])
    curvatures = 2 / np.pi * (3**-0.5 + np.array([0.5, -0.5]))
    noise = np.array(
        [[four + 4 * three + 3 * two, four - two], [four - two, four - 4 * three + 3 * two]]
    )
    exact = 1 / np.linalg.eigvals(noise / (4 * curvatures)).max()
    limit = twolayer.max_learning_rate(orthonormal(2))
    assert limit == pytest.approx(exact, rel=1e-5) and round(limit, 4) == 2.3068
    assert limit / (np.pi * np.sqrt(3) / (1 + 3 / np.sqrt(5))) == pytest.approx(0.9927, abs=1e-4)


def test_closed_forms_for_linear_and_relu_units():
    readouts = {"readout": [2, -1], "teacher_readout": [2, -1]}
    start = replace(
        orthonormal(2, activation="linear", **readouts), spectrum=Spectrum.isotropic(1000, 4)
    )
    assert twolayer.max_learning_rate(start, batch_size=3) == pytest.approx(2 * 3 / (4 * 5))
    assert twolayer.max_learning_rate(start, batch_size=np.inf) == np.inf
    assert twolayer.max_learning_rate(orthonormal(1, activation="relu")) == pytest.approx(2)


@pytest.mark.slow
@pytest.mark.parametrize("is_shifted", [False, True])
def test_sgd_and_the_equations_settle_below_the_limit_and_leave_above_it(is_shifted):
    rows = np.random.default_rng(0).normal(size=(5, 2000)) / np.sqrt(2000)
    shifts = {"biases": [0.8, -0.3], "offset": 0.5} if is_shifted else {}
    start = Problem(
        Spectrum([0.5, 2], [1000, 1000]),
        teacher=Network(rows[:2], [1.2, -0.7], **shifts),
        student=Network(rows[:2] + 1e-3 * rows[2:4], [1.2, -0.7], **shifts),
        activation="tanh" if is_shifted else "erf",
        input_mean=rows[4] + rows[0] / 2 if is_shifted else None,
    ).order_parameters()
    sgd = {"batch_size": 2, "train_readout": is_shifted}
    limit = twolayer.max_learning_rate(start, **sgd)
    for factor in 0.99, 1.01:
        curve = twolayer.predict(start, [30, 40], scaled_learning_rate=factor * limit, **sgd)
        assert (np.diff(curve.half_mse) > 0) == (factor > 1)
    for factor in 0.9, 1.1:
        run = twolayer.simulate(start, [0, 40], scaled_learning_rate=factor * limit, rng=0, **sgd)
        assert (np.diff(run.half_mse) > 0) == (factor > 1)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (
            {"n_student": 3, "readout": None, "teacher_readout": None},
            "has 3 units and the teacher has 1",
        ),
        ({"readout": [1, 2]}, "Pass train_readout=True"),
        ({"readout": [1, -1], "activation": "relu"}, "readout differs"),
        ({"teacher_biases": [0, 1]}, "the teacher has biases"),
        ({"teacher_offset": 1, "offset": 0}, "offset differs"),
    ],
)
def test_a_student_that_cannot_copy_the_teacher_is_refused(changes, cause):
    with pytest.raises(ValueError, match=cause):
        twolayer.max_learning_rate(replace(orthonormal(2), **changes))


def test_the_readout_may_differ_if_it_learns_or_only_in_sign():
    limit = twolayer.max_learning_rate(orthonormal(2))
    assert twolayer.max_learning_rate(orthonormal(2, readout=[1, -1])) == limit
    assert twolayer.max_learning_rate(orthonormal(2, readout=[3, 0]), train_readout=True) == limit
