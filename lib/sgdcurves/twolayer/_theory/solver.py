"""Integrate a `System`, with the solver that suits its size."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.integrate import BDF, RK45, ode, solve_ivp

from sgdcurves import _memory, _progress, _time
from sgdcurves._types import Floats
from sgdcurves.twolayer._theory import caveats
from sgdcurves.twolayer._theory.general_system import GeneralSystem
from sgdcurves.twolayer._theory.system import System

# The loss is a small difference of overlaps, so it needs nearly all their digits.
RELATIVE_TOLERANCE = 1e-12
ABSOLUTE_TOLERANCE = 1e-14
# Quadrature is less smooth than that, and costs more. Its tolerance shrinks along with the loss.
TOLERANCE_PER_LOSS = 1e-5
_TYPICAL_VELOCITIES = 2000
_SMALL = 100  # Up to this many equations, a whole Jacobian is cheap.
_ONE_LSODA_AT_A_TIME = threading.Lock()  # Before SciPy 1.17 its state is global, as filters are.

_Velocity = Callable[[float, Floats], Floats]


def solve(
    system: System | GeneralSystem,
    pieces: Sequence[Floats],
    visit: Callable[[Floats, Floats], object],
) -> None:
    """Call `visit(times, states)` on each piece of a rising grid, until it returns True."""
    size, count, end = len(system.state), sum(map(len, pieces)), float(pieces[-1][-1])
    # An explicit solver takes steps in proportion to the fastest rate. LSODA does not, but it
    # factorises a dense Jacobian. That is worth it, too, if it costs less than a few velocities.
    is_stiff = system.fastest_rate * end > size**2 / 30
    is_implicit = size <= _SMALL or is_stiff or 1e-11 * size**3 < 10 * system.noise_seconds
    work = f"Solving {size:,} equations at {count:,} times"
    _time.require(
        _TYPICAL_VELOCITIES * (system.drift_seconds + system.noise_seconds) * (end > 0),
        work,
        "Use fewer units, or pass batch_size=inf, which drops the costliest term.",
    )
    _memory.require(
        4.0 * count * (size + len(system.v) ** 2) + (6.0 * size if is_implicit else 20) * size,
        work,
        "Ask for fewer or earlier times, or use fewer units or eigenvalues.",
    )
    if end > 0:  # The loss at the start is a Gaussian average, in any dimension.
        caveats.warn_if_far_from_the_limit(system.start, system.eta)
    caveats.warn_if_symmetric(system.start, system.blocks)

    def velocity(time: float, state: Floats) -> Floats:
        if time > bar.n + end / 1000:  # An update costs as much as a small network's velocity.
            bar.update(time - bar.n)
        return system.velocities(state[None])[0]

    def follow(solutions: Iterator[Floats]) -> None:
        for times, states in zip(pieces, solutions, strict=True):
            if not np.all(np.abs(states) < 1e150):  # The averages multiply overlaps together.
                raise _failure(times[-1], "the overlaps overflowed")
            if visit(times, states):
                return

    with _progress.bar("Time", end) as bar, np.errstate(all="ignore"):
        if isinstance(system, GeneralSystem):
            follow(_adaptive(system, velocity, pieces, is_stiff or size <= 5 * _SMALL))
            return system.warn_if_unconverged()
        if not is_implicit:
            return follow(_runge_kutta(system, velocity, pieces))
        with _ONE_LSODA_AT_A_TIME, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "lsoda")  # A failure raises instead.
            follow(_lsoda(system, velocity, pieces))


def _lsoda(system: System, velocity: _Velocity, pieces: Sequence[Floats]) -> Iterator[Floats]:
    # One solver for all pieces: restarted near a fixed point, it never notices the stiffness.
    solver = ode(velocity, lambda _, state: _jacobian(system, state))
    solver.set_initial_value(system.state.copy())
    first_step = 1e-8 / system.fastest_rate
    solver.set_integrator("lsoda", first_step=first_step, nsteps=10**5, **_tolerances(system))
    for times in pieces:
        states = np.empty((len(times), len(system.state)))
        for row, time in enumerate(times.tolist()):
            states[row] = solver.integrate(time) if time > 0 else system.state
            if not solver.successful():
                raise _failure(time, f"LSODA lost its accuracy at time {solver.t:g}")
        yield states


def _runge_kutta(system: System, velocity: _Velocity, pieces: Sequence[Floats]) -> Iterator[Floats]:
    now, states = 0.0, system.state[None].copy()
    for times in pieces:
        if times[-1] > now:
            span, tolerances = (now, times[-1]), _tolerances(system)
            result = solve_ivp(velocity, span, states[-1], "DOP853", times, **tolerances)
            if not result.success:
                raise _failure(times[-1], "DOP853 could not keep its accuracy")
            now, states = times[-1], np.ascontiguousarray(result.y.T)
        yield states


def _adaptive(
    system: GeneralSystem, velocity: _Velocity, pieces: Sequence[Floats], is_implicit: bool
) -> Iterator[Floats]:
    """One step at a time, so that the quadrature and the tolerance can follow the state."""
    options = {"rtol": 1e-13, "first_step": 1e-6 / system.fastest_rate}
    if is_implicit:
        solver = BDF(
            velocity, 0, system.state, np.inf, jac=lambda _, y: system.jacobian(y), **options
        )
    else:
        solver = RK45(velocity, 0, system.state, np.inf, **options)
    taken = 0
    for times in pieces:
        states = np.empty((len(times), len(system.state)))
        for row, time in enumerate(times.tolist()):
            while solver.t < time:
                if taken % 4 == 0:
                    # A long step multiplies the velocity's rounding error, and cannot do better.
                    rounding = min(1e-17 * solver.t * (system.rates @ system.shares), 1e-11)
                    wanted = TOLERANCE_PER_LOSS * system.adapt(solver.y)
                    solver.atol = max(wanted, rounding, ABSOLUTE_TOLERANCE) * system.scales
                taken += 1
                if solver.step() or not np.abs(solver.y / system.scales).max() < 1e12:
                    raise _failure(time, f"the overlaps blew up at time {solver.t:g}")
            states[row] = solver.dense_output()(time) if time > 0 else system.state
        yield states


def _jacobian(system: System, state: Floats) -> Floats:
    """LSODA only steers its iteration by this, so an error here costs steps and not accuracy."""
    # LSODA's own differences shrink with each entry, and are all rounding where one tends to 0.
    nudges = 1e-8 * (np.abs(state) + system.scales)
    nudged = np.vstack([state, state + np.diag(nudges)])
    # In a wide network the noise term is nearly all of a velocity's cost.
    velocities = system.velocities(nudged, with_noise=len(state) <= _SMALL)
    return (velocities[1:] - velocities[0]).T / nudges


def _tolerances(system: System) -> dict[str, float | Floats]:
    return {"rtol": RELATIVE_TOLERANCE, "atol": ABSOLUTE_TOLERANCE * system.scales}


def _failure(time: float, reason: str) -> RuntimeError:
    return RuntimeError(
        f"The ODE solver failed before time {time:g}: {reason}. If learning diverges, lower "
        "scaled_learning_rate, raise batch_size or stop earlier."
    )
