import numpy as np
import pytest

from sgdcurves import Spectrum, twolayer
from sgdcurves.twolayer import Network, OrderParameters, Problem

SPECTRUM, NETWORK = Spectrum.isotropic(5), Network(np.eye(2, 5))
START = OrderParameters.random(SPECTRUM, n_student=2, n_teacher=2, rng=0)
SGD = {"start": START, "scaled_learning_rate": 1}
GOOD = {
    Network: {"weights": np.eye(2)},
    Problem: {"inputs": SPECTRUM, "student": NETWORK, "teacher": NETWORK},
    OrderParameters: {"spectrum": SPECTRUM, "blocks": [np.eye(4)], "n_student": 2},
    OrderParameters.random: {"spectrum": SPECTRUM, "n_student": 2, "n_teacher": 2},
    START.overlaps: {},
    twolayer.i2: {"cov": np.eye(2)},
    twolayer.predict: {**SGD, "times": [1]},
    twolayer.simulate: {**SGD, "times": [1]},
    twolayer.measure_plateau: SGD,
}
BAD_SGD = {
    "start": [SPECTRUM, None],
    "scaled_learning_rate": [0, -1, np.nan, np.inf, "1"],
    "batch_size": [0, 0.5, np.nan],
    "train_readout": ["no"],
}
BAD_TIMES = [[], [-1], [np.nan], [np.inf], [[1]], 1]
BAD = {
    Network: {"weights": [[1, 2], [[np.nan]], [[]]], "readout": [[1], [1, np.inf]]},
    Problem: {
        "inputs": [[1, 2], np.full((2, 5), np.nan), np.empty((0, 5))],
        "student": [np.eye(2, 5), Network(np.eye(2))],
        "teacher": [Network(np.eye(2))],
        "activation": ["swish", np.tanh, (np.sin, np.cos)],
        "noise_variance": [-1, np.nan],
    },
    OrderParameters: {
        "spectrum": [[1.0]],
        "blocks": [np.eye(4), [np.eye(2)], [np.eye(4)] * 2, [-np.eye(4)], [np.tri(4)]],
        "n_student": [0, 1.5],
        "readout": [[1]],
        "teacher_readout": [[1, 2, 3]],
    },
    OrderParameters.random: {"n_teacher": [0], "rng": ["a", -1], "activation": ["ReLU"]},
    START.overlaps: {"order": [-1, 0.5]},
    twolayer.i2: {"cov": [np.eye(3), [[1, 2], [2, 1]], [[1, 0.5], [0, 1]]], "activation": [None]},
    twolayer.predict: {**BAD_SGD, "times": BAD_TIMES, "compress": [1]},
    twolayer.simulate: {
        **BAD_SGD,
        "times": [*BAD_TIMES, [1e300]],
        "batch_size": [0, 1.5, np.inf],
        "n_runs": [0, 1.5],
        "rng": [0.5],
    },
    twolayer.measure_plateau: {**BAD_SGD, "max_time": [0, np.inf], "terminal_rate": [0, np.nan]},
}


@pytest.mark.parametrize("function", BAD, ids=lambda function: function.__name__)
def test_errors_name_the_argument_and_what_came(function):
    function(**GOOD[function])
    for name, values in BAD[function].items():
        for value in values:
            with pytest.raises((ValueError, TypeError), match=f"^{name} must .* got"):
                function(**{**GOOD[function], name: value})


def test_blocks_that_no_weights_could_have_cannot_be_simulated():
    start = OrderParameters(Spectrum.isotropic(3), [np.eye(4)], n_student=2)
    with pytest.raises(ValueError, match="rank at most their multiplicity"):
        twolayer.simulate(start, [1], scaled_learning_rate=1)


def test_inputs_that_are_always_zero(random_start):
    with pytest.raises(ValueError, match="positive eigenvalue"):
        twolayer.predict(random_start(Spectrum([0], [9])), [1], scaled_learning_rate=1)


def test_work_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match=r"GB.*fewer units"):
        OrderParameters.random(SPECTRUM, n_student=10**7, n_teacher=2)
    with pytest.raises(MemoryError, match=r"GB.*fewer runs"):
        twolayer.simulate(START, [1], scaled_learning_rate=1, n_runs=10**13)
    start = OrderParameters.random(Spectrum.power_law(10**5, 1), n_student=2, n_teacher=2, rng=0)
    with pytest.raises(MemoryError, match=r"GB.*fewer"):
        twolayer.predict(start, np.arange(10**6), scaled_learning_rate=1, compress=False)
