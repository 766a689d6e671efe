"""What `sgdcurves advise` does: from a file as it comes, to a report on training with it."""

import argparse
import os
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from sgdcurves import linear, plot
from sgdcurves._words import count, joined
from sgdcurves.datasets import _kinds, _table, _values
from sgdcurves.linear.advice import _recipes, _report

EPOCHS = 10, 30, 100, 300, 1000
MOST_EXAMPLES = 10**6  # We lengthen training of our own accord only up to here.
_READING = "categorical", "decimal", "header_row", "sheet", "missing", "separator"
_TRAINING = "batch_size", "standardise", "momentum", "weight_decay", "schedule"


class Consultation:
    """The table that some options describe, what was done to it, and the advice on it."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        if options.plot is not None:
            _require_a_picture(Path(options.plot))
        self.reading = {name: getattr(options, name) for name in _READING}
        leave_out: list[_kinds.Kind] = (
            [] if options.keep_all else [*_values.UNUSABLE, "an identifier"]
        )
        leave_out += ["categories"] if options.no_encode else []
        self.table, self.drop = _table._read(
            options.path, options.target, options.drop, leave_out=leave_out, **self.reading
        )
        self._require_few_classes()
        self.done = [self._summary(), *self.table.notes]
        if options.standardise:
            self.done.append("Standardised every column to mean 0 and variance 1.")
        if self.table.features.size > 10**6:
            print(f"{self._summary()} This may take a minute.", file=sys.stderr)
        self._advise()

    def _require_few_classes(self) -> None:
        classes, rows = len(self.table.class_names), len(self.table.targets)
        if (
            classes > min(_kinds.MOST_CATEGORIES, max(10, rows / 2))
            and not self.options.categorical
        ):
            raise ValueError(
                f"The target {self.table.target_name!r} holds {classes:,} different texts in "
                f"{rows:,} rows. Choose another, or pass --categorical if they are classes."
            )

    def _summary(self) -> str:
        table, (rows, columns) = self.table, self.table.features.shape
        classes = (
            f" ({joined(map(repr, table.class_names), 4)}, as 0/1 outputs)"
            if table.class_names
            else ""
        )
        size = f"{count(columns, 'column')} and {count(rows, 'row')}"
        return f"Predicting {table.target_name!r}{classes} from {size}."

    def _advise(self) -> None:
        """Unless the epochs are given, take the fewest that come near least squares."""
        table, rows = self.table, len(self.table.targets)
        training = {name: getattr(self.options, name) for name in _TRAINING}
        # More epochs cannot undo weight decay, and are no remedy for scale.
        is_fixed = self.options.weight_decay or not self.options.standardise
        ladder = [
            n for n in EPOCHS if n == EPOCHS[0] or (n * rows <= MOST_EXAMPLES and not is_fixed)
        ]
        for epochs in ladder if self.options.epochs is None else [self.options.epochs]:
            self.epochs = epochs
            self.advice = linear.advise(
                table.features,
                table.targets,
                epochs=epochs,
                feature_names=table.feature_names,
                rng=0,
                **training,
            )
            if (
                self.advice.curve.mse[-1]
                <= 1.15 * self.advice.least_mse + 1e-6 * table.targets.var()
            ):
                return

    def _blocks(self) -> list[_report.Block]:
        """The library's report, with the preparation after the answer, and in the code."""
        keywords = {"target": self.options.target, "drop": self.drop or None, **self.reading}
        if (
            self.options.target.removeprefix("-").isdigit()
            and self.table.target_name != self.options.target
        ):
            keywords["target"] = int(self.options.target)
        given = "".join(
            f"    {name}={value!r},\n" for name, value in keywords.items() if value is not None
        )
        path = os.path.abspath(os.path.expanduser(self.options.path))
        loading = (
            "from sgdcurves.datasets import read_table\n\n"
            f"table = read_table(\n    {path!r},\n{given})\n"
            "features, targets = table.features, table.targets"
        )
        blocks = [
            (kind, text.replace(f"\n{_recipes.YOUR_ARRAYS}", loading) if kind == "code" else text)
            for kind, text in self.advice._blocks
        ]
        place = blocks.index(("heading", "Expected loss"))
        blocks[place:place] = [
            ("heading", "What was done to the table"),
            *(("note", x) for x in self.done),
        ]
        return blocks

    def as_text(self) -> str:
        return _report.as_text(tuple(self._blocks()))

    def as_json(self) -> dict[str, Any]:
        advice, table = self.advice, self.table
        sklearn, torch = (text for kind, text in self._blocks() if kind == "code")
        return {
            "learning_rate": float(np.ravel(advice.sgd.learning_rate)[0]),  # type: ignore[arg-type]
            "max_learning_rate": advice.max_learning_rate,
            "expected_mse": float(advice.curve.mse[-1]),
            "least_mse": advice.least_mse,
            "method": advice.method,
            "epochs": self.epochs,
            "steps": int(advice.curve.steps[-1]),
            **{name: getattr(self.options, name) for name in _TRAINING},
            "rows": len(table.targets),
            "target_name": table.target_name,
            "class_names": table.class_names,
            "feature_names": table.feature_names,
            "notes": [*self.done, *advice.notes],
            "code": {"sklearn": sklearn, "torch": torch},
        }

    def save_plot(self, path: str) -> None:
        from matplotlib.figure import Figure

        curve, figure = self.advice.curve, Figure(figsize=(6, 4), layout="constrained")
        lowest = max(self.advice.least_mse, 1e-7 * curve.mse[0]) or 1.0
        ax = plot.theory(
            curve.steps, np.maximum(curve.mse, lowest), ax=figure.subplots(), label="Expected loss"
        )
        if lowest == self.advice.least_mse:
            ax.axhline(lowest, linestyle=":", label="Least squares")
        ax.set_xscale("symlog", linthresh=1, linscale=0.4)
        ax.set(xlabel="Steps", ylabel="Mean squared error", yscale="log", xlim=(0, curve.steps[-1]))
        ax.set_title(f"Predicting {self.table.target_name[:40]!r}", parse_math=False)
        ax.legend()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # The font shows a box in its place.
            figure.savefig(path, dpi=150)


def _require_a_picture(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
        raise ValueError(f"--plot must end in .png, .svg, .pdf or .jpg, got {str(path)!r}.")
    if not path.parent.is_dir():
        raise ValueError(
            f"--plot must be in a folder that exists, got {str(path.parent.resolve())!r}."
        )
