"""How to train a linear model on a table so that it does well on new rows, and what to expect."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from sgdcurves import _checks, _memory, _rank
from sgdcurves._types import Floats, Integers
from sgdcurves.linear._eigenbasis import Eigenbasis, Table, diagonalise
from sgdcurves.linear.advice import _held_out, _notes, _report, _search
from sgdcurves.linear.advice._recipes import Recipes
from sgdcurves.linear.advice._search import Run, Search
from sgdcurves.linear.problem import DataProblem
from sgdcurves.linear.results import Curve
from sgdcurves.linear.sgd import SGD

MOST_STEPS_WITH_OPTIONS = 10**7
# The most that we advise of our own accord, unless ten epochs are more. Options make it a tenth.
MOST_EXAMPLES = 10**7


@dataclass(frozen=True, eq=False, repr=False)
class Advice:
    """The result of `advise`, which prints as a report in a terminal or a notebook.

    Attributes:
        sgd: The advised `SGD`. With a schedule, its `learning_rate` is an array that starts at the
            peak. Its `weight_decay` is not meant for the intercept.
        max_learning_rate: The stable limit, at a constant rate, if `method` is `"exact"`.
            Otherwise it is a rate that does not exceed the limit. For plain SGD that is usually
            within a fifth of it.
        curve: The `Curve` of the mean training loss, up to step `epochs * rows // batch_size`.
        method: How the curve was computed, which depends on the size of the table.

            - `"exact"` solves the theory of `predict` to three digits or more, down to
              :math:`10^{-7}` of the starting loss.
            - `"coarse"`, for large tables or with weight decay, solves it to about two digits.
            - `"diagonal"`, for huge tables, neglects the correlations between the errors of
              different modes. It can be out by tens of per cent if the rows are heavy-tailed.
              With momentum or a schedule, it is also used if the exact curve would take
              more than about ten seconds.
        notes: Plain sentences on what you could act on, such as outliers or a leaked target.
        least_mse: The training loss of the least-squares weights, which no training can beat.
        torch_settings: Keywords for `torch.optim.SGD`, to use with `torch.nn.MSELoss`. Their `lr`
            is the advised rate, or a schedule's peak, times half the number of outputs. Any
            `weight_decay` is divided by that same number, and is for the weights alone.
        sklearn_settings: Keywords for scikit-learn's `SGDRegressor`, on dense features. It takes
            one row at each step, so for a batch size :math:`m` it is given the rate :math:`η/m`.
            That is always stable, but it gives a different curve. `SGDRegressor` also shuffles the
            rows in each epoch. To get the predicted curve at batch size 1, fit it to rows drawn
            with replacement, with `shuffle=False, max_iter=1`. It has no momentum and neither
            schedule, so with those it is given its own best constant rate.
        held_out: The `Curve` of the mean loss on new rows, at the same steps. It is that on `test`
            if you gave one, and otherwise an estimate by cross-validation, or NaN for one row.
        accuracy: The share of new rows that the mean weights put in the right class, if the targets
            are one-hot or all 0 and 1. Otherwise it is `None`.
    """

    sgd: SGD
    max_learning_rate: float
    curve: Curve
    method: _search.Method
    notes: tuple[str, ...]
    least_mse: float
    torch_settings: dict[str, Any]
    sklearn_settings: dict[str, Any]
    held_out: Curve
    accuracy: float | None
    _report: _report.Report

    @property
    def held_out_mse(self) -> float:
        """The expected loss on new rows, after the last step."""
        return float(self.held_out.mse[-1])

    def __repr__(self) -> str:
        return _report.as_text(self._report.blocks)

    def _repr_html_(self) -> str:
        return _report.as_html(self._report.blocks)


def advise(
    features: ArrayLike,
    targets: ArrayLike,
    *,
    epochs: int | None = None,
    batch_size: int | None = None,
    intercept: bool = True,
    test: tuple[ArrayLike, ArrayLike] | None = None,
    feature_names: Iterable[Any] | None = None,
    rng: int | np.random.Generator | None = None,
    standardise: bool = False,
    momentum: float = 0.0,
    weight_decay: float | None = None,
    schedule: Literal["constant", "linear", "cosine"] = "constant",
) -> Advice:
    """Find how to train a linear model on a table, and the loss to expect, without training it.

    We assume that SGD starts from zero and draws rows with replacement. The advised rate is always
    below the exact stable limit on all the rows, which can be far below the Gaussian theory's.

    By default the advice is for new rows. We predict their loss on `test`, or else by
    cross-validation, and take the fewest epochs that come within about 2% of the least, with the
    best rate for them. Weight decay is added if it saves more than that. If you give `epochs`, the
    rate is chosen for the training loss instead. That is then at most 1.1 times the loss at the
    best stable rate, plus :math:`10^{-6}` of the starting loss, if `Advice.method` is `"exact"`.

    A small table takes about a second. For plain SGD the time hardly depends on `epochs`. With
    momentum or a schedule it grows with the steps, of which there may be ten million. The chapter
    :doc:`/chapters/beyond/your-own-data` works through an example, and
    :doc:`/chapters/beyond/limit-of-a-table` derives the limit.

    Args:
        features: Shape (rows, dim). A pandas frame also supplies the names of columns and rows.
        targets: Shape (rows,) or (rows, outputs). The loss is summed over the outputs.
        epochs: The length of training. SGD takes `epochs * rows // batch_size` steps.
        batch_size: The default is 1, which learns the most from each example (BP's section 4.1).
        intercept: Whether to append a column of ones, both to `features` and in `test`.
        test: A pair (features, targets) of new rows, to use in place of cross-validation.
        feature_names: A name for each column, to use in `Advice.notes`.
        rng: A seed or a generator that deals the rows into folds. The default is a fixed seed, so
            that the same table always gets the same advice.
        standardise: Whether to advise for columns scaled to mean 0 and variance 1, as the report's
            code then scales them. Without an intercept they are only divided by their root mean
            square. The targets stay as they are, so losses are in their own units.
        momentum: The momentum, as in `SGD`.
        weight_decay: The weight decay, as in `SGD`, except that it spares the intercept. By default
            it is chosen along with the epochs, and is 0 if you give those.
        schedule: Whether the rate stays constant, or falls from its peak to zero over the whole
            run, along a line or half a cosine. The peak stays under the limit for a constant rate.

    Returns:
        An `Advice`, which you can print as a report.

    Examples:
        Five epochs on four rows make 20 steps::

            from sgdcurves import linear

            x, y = [[1], [2], [3], [4]], [1, 3, 2, 5]
            advice = linear.advise(x, y, epochs=5)
            print(advice.method)  # exact
            print(round(advice.max_learning_rate, 3))  # 0.16
            print(advice.curve.steps[-1])  # 20
    """
    m = 1 if batch_size is None else _checks.whole_number("batch_size", batch_size)
    intercept, dealer = (
        _checks.flag("intercept", intercept),
        _checks.generator(0 if rng is None else rng),
    )
    standardise = _checks.flag("standardise", standardise)
    options = SGD(1.0, momentum=momentum, weight_decay=0 if weight_decay is None else weight_decay)
    _checks.choice("schedule", schedule, ("constant", "linear", "cosine"))
    (x, y), *given = _prepared(DataProblem(features, targets, test=test), standardise, intercept)
    rows, is_plain = len(x), not options.momentum and schedule == "constant"
    names, ladder = (
        _names(features, feature_names, x.shape[1] - intercept, test),
        _ladder(epochs, rows, m, is_plain),
    )

    z, new = _narrowed(x, given[0] if given else None, intercept)
    held_out = _held_out.HeldOut(z, y, new, intercept, dealer)
    is_for_new_rows = epochs is None and (rows > 1 or new is not None)
    search = Search.of(diagonalise(z, y, new), m, y, is_quick=False)
    if options.weight_decay:
        search = search.decayed(z, y, options.weight_decay * held_out.decayed)
    if is_for_new_rows:
        search, length = _for_new_rows(search, held_out, ladder, (z, y), weight_decay is None)
    else:
        length = int(ladder[-1] if epochs else ladder[ladder >= 10][0])
    score = held_out.score(search.decay)
    aim, run = (
        score if is_for_new_rows else None,
        Run(length * rows // m, options.momentum, schedule),
    )
    plan, single = search.plan(run, aim), None
    if not is_plain:  # scikit-learn has neither option, and no batches.
        row_by_row = Search.of(search.table, 1, y, is_quick=search.method == "diagonal")
        row_by_row = replace(
            row_by_row, basis=search.basis, decay=search.decay, method=search.method
        )
        single = row_by_row.plan(Run(length * rows), aim)
    recipes = Recipes(plan, single, length, intercept, standardise, float(np.abs(y).max()))

    marks = {epoch: epoch * rows // m for epoch in _round_epochs(length)}
    spread = np.geomspace(1, run.n_steps, 40).round().astype(np.int64)
    steps = np.unique(np.concatenate([list(marks.values()), spread]))
    (train, *tested), times = plan.losses(steps), plan.rate * run.times(steps)
    # The gap between new and training rows is that of the mean weights. Noise adds to both alike.
    on_new = (
        tested[0] if tested else np.maximum(train + [score(t) - search.flow(t) for t in times], 0)
    )
    is_known = rows > 1 or new is not None
    curves = (
        Curve(steps, train, on_new if new else None),
        Curve(steps, on_new if is_known else np.nan * on_new),
    )
    accuracy = (
        held_out.accuracy(search.decay, times[-1])
        if is_known and _held_out.are_classes(y)
        else None
    )

    floor = _least_mse(x, y, search.table)
    notes = _notes.Notes(
        x, y, names, _row_labels(features, rows), standardise, plan, floor, epochs is not None
    )
    written = notes.write(curves[1])
    return Advice(
        SGD(plan.rate * run.shape, m, momentum=run.momentum, weight_decay=search.decay),
        plan.limit,
        curves[0],
        plan.method,
        written,
        floor,
        recipes.torch_settings,
        recipes.sklearn_settings,
        curves[1],
        accuracy[0] if accuracy else None,
        _report.compose(recipes, curves, marks, floor, held_out, accuracy, written),
    )


def _prepared(problem: DataProblem, standardise: bool, intercept: bool) -> list[Table]:
    """The training rows, and any test rows, as SGD is to see them."""
    tables, (rows, dim) = [], problem.features.shape
    _memory.require(2 * rows * dim, f"Advice on {rows:,} × {dim:,}", "Use fewer rows or columns.")
    for given, y in problem._tables:
        x = np.ones((len(given), dim + intercept))
        x[:, :dim] = given
        if standardise:
            _notes.standardised(given, problem.features, intercept, out=x[:, :dim])
        tables.append((x, y))
    for name, values, least in zip(("features", "targets"), tables[0], (1e-30, 0), strict=True):
        # The theory multiplies fourth powers of the features by squares of the targets.
        if not least <= (largest := max(values.max(), -values.min())) <= 1e30:
            raise ValueError(
                f"{name} must have a largest size from {least:g} to 1e30, got {largest:g}"
            )
    return tables


def _narrowed(x: Floats, test: Table | None, intercept: bool) -> tuple[Floats, Table | None]:
    """A wide table along the directions that its rows span, where SGD takes the same steps."""
    if (dim := x.shape[1] - intercept) <= len(x):
        return x, test
    _memory.require(x.size + 12 * len(x) ** 2, f"Advice on {len(x):,} rows", "Use fewer rows.")
    singular, left = _rank.principal_axes(x[:, :dim].T)
    if test is not None:
        along = test[0][:, :dim] @ x[:, :dim].T @ (left / singular)
        test = np.column_stack([along, test[0][:, dim:]]), test[1]
    return np.column_stack([left * singular, x[:, dim:]]), test


def _ladder(epochs: int | None, rows: int, batch_size: int, is_plain: bool) -> Integers:
    """The numbers of epochs to choose from."""
    if epochs is None:
        most = max(10, MOST_EXAMPLES / (1 if is_plain else 10) / rows, 100 * batch_size / rows)
        rungs = np.outer(10 ** np.arange(16), [1, 2, 3, 5]).ravel()
        return rungs[(rungs <= most) & (rungs >= batch_size / rows)]
    if batch_size > (examples := _checks.whole_number("epochs", epochs) * rows):
        raise ValueError(
            f"batch_size must be at most epochs × rows ({examples:,}), got {batch_size:,}"
        )
    if examples > 10**12:
        raise ValueError(f"epochs must be at most {10**12 // rows:,} here, got {epochs:,}")
    if not is_plain and examples // batch_size > MOST_STEPS_WITH_OPTIONS:
        raise ValueError(
            f"epochs must make at most {MOST_STEPS_WITH_OPTIONS:,} steps with momentum or a "
            f"schedule, got {examples // batch_size:,}. Use fewer epochs or a larger batch"
        )
    return np.array([examples // rows])


def _for_new_rows(
    search: Search, held_out: _held_out.HeldOut, ladder: Integers, table: Table, may_decay: bool
) -> tuple[Search, int]:
    """The search with weight decay if that earns its cost, and the fewest epochs that will do."""
    lengths = ladder * len(table[0]) // search.batch_size
    losses = search.least_by_length(lengths, held_out.score(search.decay))
    decay, ridge_loss = held_out.best_ridge() if may_decay else (0, 0)
    if decay and ridge_loss < 0.97 * losses.min() - search.resolution:
        decayed = search.decayed(*table, decay * held_out.decayed)
        with_decay = decayed.least_by_length(lengths, held_out.score(decay))
        if with_decay.min() < 0.98 * losses.min():
            search, losses = decayed, with_decay
    # Where the model gains little over the mean, 2% of the loss would be most of that gain.
    least = losses.min()
    slack = np.clip(0.1 * (held_out.guess - least), 0.005 * least, 0.02 * least)
    return search, int(ladder[np.argmax(losses <= least + slack + 10 * search.resolution)])


def _row_labels(features: Any, rows: int) -> tuple[str, Sequence[object]]:
    """What the notes call a row, and each row's label: a frame's own, or its position from 0."""
    index: Any = getattr(features, "index", None)
    if getattr(index, "dtype", None) != np.int64:
        return "row", range(rows)
    return "line" if index.name == "line" else "row", index


def _names(features: Any, given: Iterable[Any] | None, dim: int, test: Any) -> list[str]:
    """Each column as the notes call it: a name in quotes, or a position."""
    columns = getattr(features, "columns", None)
    if test is not None:
        _checks.same_columns("test features", test[0], features, may_be_renamed=False)
    if given is None:
        given = range(dim) if columns is None else columns
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"feature_names must be a sequence of names, got {given!r}")
    # repr keeps line breaks and terminal codes in a name from acting.
    names = [str(name) if isinstance(name, int) else repr(str(name)) for name in given]
    if len(names) != dim:
        raise ValueError(f"feature_names must have one name per column ({dim}), got {len(names)}")
    return names


def _least_mse(x: Floats, y: Floats, basis: Eigenbasis) -> float:
    """A huge column, such as a time stamp, can hide from `basis` modes that a solver would find."""
    sizes = np.maximum(x.max(axis=0), -x.min(axis=0))
    if sizes.max() > 1e8 * sizes[sizes > 0].min():
        basis = diagonalise(x / np.where(sizes > 0, sizes, 1), y, None)
    return basis.noise_variance


def _round_epochs(epochs: int) -> list[int]:
    """The start, the end, and up to three round numbers of epochs before it."""
    ladder = [k * 10**power for power in range(int(math.log10(epochs)) + 1) for k in (1, 2, 5)]
    return [0, *[epoch for epoch in ladder if epoch < epochs][-3:], epochs]
