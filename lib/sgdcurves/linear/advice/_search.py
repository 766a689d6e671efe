"""The best stable rate on a table, by the most exact method that its size allows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Context
from functools import cache, partial
from typing import Literal

import numpy as np

from sgdcurves import _progress
from sgdcurves._types import Floats, Integers
from sgdcurves.linear._eigenbasis import Eigenbasis
from sgdcurves.linear._rate_search import best_among_ripples, best_rate
from sgdcurves.linear._theory.approximate import ApproximateTheory
from sgdcurves.linear._theory.safe_rates import guaranteed_limit, limit_with_options
from sgdcurves.linear._theory.table import TableTheory
from sgdcurves.linear.advice._reduced import Reduced
from sgdcurves.linear.advice._training import Training
from sgdcurves.linear.sgd import SGD

Method = Literal["exact", "coarse", "diagonal"]

# The most work in one product with the fourth moments. "exact" takes about 50, "coarse" about 10.
MAX_WORK: dict[Method, float] = {"exact": 4e9, "coarse": 2.5e10, "diagonal": math.inf}
# With momentum, weight decay or a schedule, the exact theory has to take every step. These are the
# most seconds that one such curve may need: in a search, as the result, and for a note.
TO_SEARCH, TO_REPORT, TO_NOTE = 0.4, 10.0, 1.0
# The diagonal approximation does not feel the limit coming, so it stays this far below it.
CAUTION = 0.85


@dataclass(frozen=True, eq=False)
class Plan:
    """A rate for some training on one table, with its expected final training loss."""

    basis: Eigenbasis
    training: Training
    method: Method
    limit: float
    is_limit_exact: bool
    rate: float
    loss: float
    losses: Callable[[Integers], Floats]  # At ascending steps, with any test loss as a second row.
    model: Reduced  # Of plain SGD at the same batch size.

    @property
    def start(self) -> float:
        return float(self.basis.noise_variance + self.basis.target_power.sum())

    @property
    def resolution(self) -> float:
        return _resolution(self.basis)


def affordable(basis: Eigenbasis) -> Method:
    """The best method for a table of this size."""
    rows, n = basis.features.shape
    work = (rows + 6000) * n * (n + 50)  # The constants stand for the costs beside the product.
    return next(method for method, most in MAX_WORK.items() if work <= most)


def plan(basis: Eigenbasis, training: Training, method: Method, *, is_quick: bool = False) -> Plan:
    """The best rate. A quick plan, for a note, spends less on momentum and schedules."""
    plain = _plain_plan(basis, Training(training.batch_size, training.n_steps), method)
    return plain if training.is_plain else with_options(plain, training, is_quick=is_quick)


def _plain_plan(basis: Eigenbasis, training: Training, method: Method) -> Plan:
    """Search, refine the model at the rate found, and repeat until that changes nothing."""
    batch_size, n_steps, last = training.batch_size, training.n_steps, np.array([training.n_steps])
    if method == "exact":
        limit = TableTheory(basis).stable_limit(SGD(1.0, batch_size))
    else:
        limit = guaranteed_limit(basis, batch_size, rounds=3 if method == "coarse" else 2)
    model = Reduced(basis, batch_size, diagonal=method == "diagonal")
    start, resolution = model.floor + model.target_power.sum(), _resolution(basis)

    def loss_at(rate: float) -> float:
        return float(model.losses(rate, last)[0, 0])

    model.refine(0.7 * limit, n_steps, 5e-2)
    most = limit * (CAUTION if method == "diagonal" else 1)
    for _ in range(8):
        rate, estimate = _choose(
            loss_at, lambda x: model.descent(x, last)[0], basis, most, training
        )
        # Errors are relative to the starting loss, so a loss far below it needs more digits.
        depth = math.sqrt(max(estimate, resolution) / start) if start else 1.0
        model.refine(rate, n_steps, depth * (1e-4 if method == "exact" else 5e-2), test=True)
        if abs((loss := loss_at(rate)) - estimate) <= 0.005 * loss + resolution / 10:
            break
    losses = partial(model.losses, rate, test=True)
    return Plan(basis, training, method, limit, method == "exact", rate, loss, losses, model)


def with_options(plain: Plan, training: Training, *, is_quick: bool) -> Plan:
    """The plan for momentum, weight decay or a schedule, given that for plain SGD."""
    basis, last, limit = plain.basis, np.array([training.n_steps]), plain.limit
    exact, diagonal = TableTheory(basis), ApproximateTheory.of(basis, "kurtosis")
    if training.momentum or training.weight_decay:
        constant = training.constant(1.0)
        limit = (
            exact.stable_limit(constant)
            if plain.is_limit_exact
            else limit_with_options(basis, constant, limit)
        )
    (rows, n), outputs = basis.features.shape, basis.residuals.shape[1]
    seconds = training.n_steps * (7e-5 + 1.5e-10 * rows * n * (n + outputs + 10))
    seconds = seconds if plain.method == "exact" else math.inf
    is_exact_search, bar = seconds <= TO_SEARCH and not is_quick, _progress.bar("Searching")

    def approximate(sgd: SGD, steps: Integers = last) -> Floats:
        with np.errstate(all="ignore"):
            losses = diagonal.training_curve(sgd, steps)
        return np.where(np.isfinite(losses), losses, np.inf)

    @cache
    def loss_at(rate: float) -> float:
        bar.update()
        if is_exact_search:
            return float(exact.losses(training.sgd(rate), last)[0, 0])
        # What the approximation misses for plain SGD at a like rate, it misses here too.
        mean = rate / (1 if training.schedule == "constant" else 2)
        like = min(mean / (1 - training.momentum), mean / limit * plain.limit)
        missed = (
            plain.model.losses(like, last)[0, 0] - approximate(SGD(like, training.batch_size))[0]
        )
        return float(approximate(training.sgd(rate))[0] + max(missed, 0))

    def descent(rate: float) -> float:
        return float(approximate(replace(training.sgd(rate), batch_size=math.inf))[0])

    with bar:
        most = limit * (1 if plain.is_limit_exact else CAUTION)
        # Until they have died down, swings about the solution give the loss many minima.
        ripples = training.n_steps * (1 - abs(training.momentum)) < 50
        n_fine = min(400, 10**9 // (training.n_steps * (n + 10))) * ripples
        rate, _ = _choose(loss_at, descent, basis, most, training, n_fine)
    sgd = training.sgd(rate)

    def approximate_both(steps: Integers) -> Floats:
        if basis.test is None:
            return approximate(sgd, steps)[None]
        weights = basis.test_moment.diagonal() / basis.eigenvalues
        train, variance = diagonal.compiled(sgd, sgd._learning_rates(last[0]), steps, weights)
        return np.array(
            [train, variance + exact.losses(replace(sgd, batch_size=math.inf), steps)[1]]
        )

    is_exact = seconds <= (TO_NOTE if is_quick else TO_REPORT)
    losses = partial(exact.losses, sgd) if is_exact else approximate_both
    method: Method = "exact" if is_exact else "diagonal"
    return replace(
        plain,
        training=training,
        method=method,
        limit=limit,
        rate=rate,
        loss=float(losses(last)[0, 0]),
        losses=losses,
    )


def _choose(
    loss_at: Callable[[float], float],
    descent: Callable[[float], float],
    basis: Eigenbasis,
    limit: float,
    training: Training,
    n_fine: int = 0,
) -> tuple[float, float]:
    """A short number at or below the best rate, which gives up next to nothing, and its loss.

    If the loss may have several minima, they are sought on a grid of `n_fine` rates.
    """
    is_costly = not training.is_plain
    floor, learnable = basis.noise_variance, basis.target_power.sum()
    negligible = _resolution(basis) / 100 + 1e-300

    def is_hopeless(rate: float, least: float) -> bool:
        # Below half the limit, a lower rate only slows gradient descent, which SGD cannot beat.
        return rate < limit / 2 and descent(rate) - floor > math.exp(least)

    def cost(rate: float) -> float:
        return math.log(min(max(loss_at(rate) - floor, negligible), 1e300))

    lower = np.arange(1, -math.log(training.n_steps) - 6, -1.5 if is_costly else -1)
    # Many rates may reach the least loss. Then one near a quarter of the limit gets there soon.
    best = best_rate(
        cost,
        limit,
        [6.0, 3.5, *lower] if is_costly else [9.0, 5.0, 3.0, 2.0, *lower],
        favourite=-1,
        tolerance=0.3 if is_costly else 0.05,
        is_hopeless=is_hopeless,
    )
    if n_fine > 2:
        fine = np.linspace(lower[-1] + math.log1p(-abs(training.momentum)), 6, n_fine)
        i = best_among_ripples(loss_at, descent, limit, fine)
        around = fine[max(i - 1, 0) : i + 2].tolist()
        other = best_rate(cost, limit, around, favourite=-1, tolerance=1e-3)
        best = other if cost(other) < cost(best) - 0.02 else best

    # Of rates that are equally good, the lower has the steadier runs and the wider margin.
    least = loss_at(best)
    slack = 0.01 * min(least - floor, max(floor + learnable - least, 0)) + 10 * negligible
    for fraction, digits in ((0.7, 2), (0.9, 2), (1, 2), (1, 3), (1, 4)):
        rate = rounded_down(fraction * best, digits)
        if (loss := loss_at(rate)) <= least + slack:
            return rate, loss
    return float(best), least


def _resolution(basis: Eigenbasis) -> float:
    """The least loss that a plan resolves. It is worth going deeper only to reach a floor."""
    floor, start = basis.noise_variance, basis.noise_variance + basis.target_power.sum()
    return float(floor if 1e-12 * start < floor < 1e-7 * start else 1e-7 * start)


def rounded_down(value: float, digits: int) -> float:
    """`value` cut to some significant digits, so that a printed limit is still a safe one."""
    return float(Context(digits, ROUND_FLOOR).create_decimal(f"{value:.12e}"))
