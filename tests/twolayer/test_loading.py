import subprocess
import sys

import pytest

SIMULATE = """
import sys
from sgdcurves import Spectrum, twolayer
assert not {"numba", "joblib", "tqdm", "pandas", "matplotlib"} & set(sys.modules)
student, teacher = twolayer.Network([[1, 0, 2]]), twolayer.Network([[0, 1, 1]])
problem = twolayer.Problem(Spectrum([1, 2, 3]), student=student, teacher=teacher, activation="relu")
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    for start in problem, problem.order_parameters():
        twolayer.simulate(start, [1], scaled_learning_rate=0.1)
    assert "sgdcurves.twolayer._theory" not in sys.modules
    assert sys.modules["sgdcurves.twolayer._pointers"].compiled.cache_info().currsize == 3
    twolayer.predict(problem, [1], scaled_learning_rate=0.1)
print(len(recorder.buffer))
"""


@pytest.mark.slow
def test_simulators_load_no_theory_and_a_second_process_compiles_nothing():
    # The three functions that the simulators may load are g, g′ and I2.
    for _ in range(2):
        result = subprocess.run([sys.executable, "-c", SIMULATE], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
    assert result.stdout.strip() == "0"
