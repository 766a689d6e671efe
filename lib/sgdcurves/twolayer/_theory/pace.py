"""How fast a start can learn, roughly. Every grid, step and horizon takes its scale from here."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from sgdcurves.twolayer import _pointers
from sgdcurves.twolayer.order_parameters import OrderParameters

_QUANTILES = ndtri((np.arange(64) + 0.5) / 64)


class Pace(NamedTuple):
    """Shares of an error that are removed in a unit of time. Over N, they are those of one step."""

    weights: float  # η Σ w² ⟨g′²⟩, for each unit of an eigenvalue, in the steeper network.
    fastest: float  # Along the largest eigenvalue, the mean or the readout.
    typical: float  # Along the mean eigenvalue or the readout, if that is slower, at the teacher.


def of(start: OrderParameters, eta: float, train_readout: bool) -> Pace:
    """The rates for this start. They follow the readouts, and the units of inputs and outputs."""
    spectrum, k = start.spectrum, start.n_student
    fields = start._means[:, None] + np.sqrt(np.abs(start._cov.diagonal()))[:, None] * _QUANTILES
    squares, slopes = (
        np.mean(_pointers.on_arrays(start.activation, name)(fields) ** 2, axis=1)
        for name in ("g", "g_prime")
    )
    student, teacher = start.readout**2 @ slopes[:k], start.teacher_readout**2 @ slopes[k:]
    weights = eta * float(max(student, teacher) or 1)
    fastest = weights * max(float(spectrum.eigenvalues.max()), start._mean_square)
    typical = (eta * float(teacher) or weights) * spectrum.moment(1)
    if train_readout:
        readout = eta * float(squares.max())
        fastest = max(fastest, k * readout + eta * (start.offset is not None))
        typical = min(typical, readout or typical)
    return Pace(weights, fastest, typical)
