"""Integrate a `System`, with the solver that suits its size."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.integrate import BDF, RK45, ode, solve_ivp
from scipy.sparse import csr_array

from sgdcurves import _memory, _progress, _time
from sgdcurves._types import Floats
from sgdcurves.twolayer import _symmetry
from sgdcurves.twolayer._theory.general_system import GeneralSystem
from sgdcurves.twolayer._theory.system import SMALL, System

# The loss is a small difference of overlaps, so it needs nearly all their digits.
RELATIVE_TOLERANCE = 1e-12
ABSOLUTE_TOLERANCE = 1e-14
# Quadrature is less smooth than that, and costs more. Its tolerance shrinks along with the loss.
TOLERANCE_PER_LOSS = 1e-5
_TYPICAL_VELOCITIES = 2000
_ONE_LSODA_AT_A_TIME = threading.Lock()  # Before SciPy 1.17 its state is global, as filters are.

_Velocity = Callable[[float, Floats], Floats]
_Jacobian = _Velocity


def solve(
    system: System | GeneralSystem,
    pieces: Sequence[Floats],
    visit: Callable[[Floats, Floats], object],
) -> None:
    """Call `visit(times, states)` on each piece of a rising grid, until it returns True."""
    size, count, end = len(system.state), sum(map(len, pieces)), float(pieces[-1][-1])
    # An explicit solver takes steps in proportion to the fastest rate. LSODA does not, but it
    # factorises a dense Jacobian. That is worth it, too, if it costs less than a few velocities.
    is_stiff = system.pace.fastest * end > size**2 / 30
    is_implicit = size <= SMALL or is_stiff or 1e-11 * size**3 < 10 * system.noise_seconds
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

    def any_velocity(time: float, state: Floats) -> Floats:
        if time > bar.n + end / 1000:  # An update costs as much as a small network's velocity.
            bar.update(time - bar.n)
        return system.velocities(state[None])[0]

    def follow(solutions: Iterator[Floats]) -> None:
        for times, states in zip(pieces, solutions, strict=True):
            if not np.all(np.abs(states) < 1e150):  # The averages multiply overlaps together.
                raise _failure(times[-1], "the overlaps overflowed")
            if visit(times, states):
                return

    velocity, jacobian = _symmetric(system, any_velocity)
    with _progress.bar("Time", end) as bar, np.errstate(all="ignore"):
        if isinstance(system, GeneralSystem):
            steering = jacobian if is_stiff or size <= 5 * SMALL else None
            return follow(_adaptive(system, velocity, steering, pieces))
        if not is_implicit:
            return follow(_runge_kutta(system, velocity, pieces))
        with _ONE_LSODA_AT_A_TIME, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "lsoda")  # A failure raises instead.
            follow(_lsoda(system, velocity, jacobian, pieces))


def _lsoda(
    system: System, velocity: _Velocity, jacobian: _Jacobian, pieces: Sequence[Floats]
) -> Iterator[Floats]:
    # One solver for all pieces: restarted near a fixed point, it never notices the stiffness.
    solver = ode(velocity, jacobian)
    solver.set_initial_value(system.state.copy())
    first_step = 1e-8 / system.pace.fastest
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
    system: GeneralSystem, velocity: _Velocity, jacobian: _Jacobian | None, pieces: Sequence[Floats]
) -> Iterator[Floats]:
    """One step at a time, so that the quadrature and the tolerance can follow the state."""
    options = {"rtol": 1e-13, "first_step": 1e-6 / system.pace.fastest}
    if jacobian:
        solver = BDF(velocity, 0, system.state, np.inf, jac=jacobian, **options)
    else:
        solver = RK45(velocity, 0, system.state, np.inf, **options)
    taken = 0
    for times in pieces:
        states = np.empty((len(times), len(system.state)))
        for row, time in enumerate(times.tolist()):
            while solver.t < time:
                if taken % 4 == 0:
                    # A long step multiplies the velocity's rounding error, and cannot do better.
                    rounding = min(1e-17 * solver.t * system.pace.typical, 1e-11)
                    wanted = TOLERANCE_PER_LOSS * system.adapt(solver.y)
                    solver.atol = max(wanted, rounding, ABSOLUTE_TOLERANCE) * system.scales
                taken += 1
                if solver.step() or not np.abs(solver.y / system.scales).max() < 1e12:
                    raise _failure(time, f"the overlaps blew up at time {solver.t:g}")
            states[row] = solver.dense_output()(time) if time > 0 else system.state
        yield states


def _symmetric(system: System | GeneralSystem, velocity: _Velocity) -> tuple[_Velocity, _Jacobian]:
    """The velocity and its Jacobian, with any entries that must stay equal read from the first."""
    if (symmetry := _symmetry.of(system.start)) is None:
        return velocity, lambda _, state: system.jacobian(state)
    k, size = system.start.n_student, len(system.state)
    sources, signs, at = np.arange(size), np.ones(size), 0
    overlaps, units = symmetry.sources(system.rows, system.columns), symmetry[:2]
    # After the blocks come the student's constants and its readout, if the state has them.
    parts = [overlaps] * len(system.blocks) + [tuple(each[:k] for each in units)] * 2
    for first, sign in parts:
        if at < size:
            sources[at : at + len(first)], signs[at : at + len(first)] = at + first, sign
            at += len(first)
    copy = csr_array((signs, (np.arange(size), sources)), shape=(size, size))
    return (
        lambda time, state: signs * velocity(time, signs * state[sources])[sources],
        lambda _, state: copy @ system.jacobian(signs * state[sources]) @ copy,
    )


def _tolerances(system: System) -> dict[str, float | Floats]:
    return {"rtol": RELATIVE_TOLERANCE, "atol": ABSOLUTE_TOLERANCE * system.scales}


def _failure(time: float, reason: str) -> RuntimeError:
    return RuntimeError(
        f"The ODE solver failed before time {time:g}: {reason}. If learning diverges, lower "
        "scaled_learning_rate, raise batch_size or stop earlier."
    )
