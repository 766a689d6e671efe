"""The expected learning curves, as a file."""

import warnings
from pathlib import Path

import numpy as np

from sgdcurves._command.consultation import Consultation


def require_a_place(path: Path, overwrite: bool) -> None:
    """Refuse a name that `save` could not use, before the work begins."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg", ".jpeg"):
        raise ValueError(f"--plot must end in .png, .svg, .pdf or .jpg, got {str(path)!r}.")
    if not path.parent.is_dir():
        folder = str(path.parent.resolve())
        raise ValueError(f"--plot must be in a folder that exists, got {folder!r}.")
    if path.exists() and not overwrite:
        raise ValueError(f"{str(path)!r} exists. Choose another name, or pass --overwrite.")


def save(result: Consultation, path: Path, overwrite: bool) -> None:
    from matplotlib.figure import Figure

    advice, figure = result.advice, Figure(figsize=(6, 4), layout="constrained")
    ax, steps = figure.subplots(), advice.curve.steps
    variance = result.table.targets.var(axis=0).sum()
    for label, curve in {"New rows": advice.held_out, "Training rows": advice.curve}.items():
        ax.plot(steps, np.maximum(curve.mse, 1e-7 * variance or 1e-30), label=label)
    if variance:
        ax.axhline(variance, linestyle=":", color="grey", label="Predicting the mean")
    ax.set_xscale("symlog", linthresh=1, linscale=0.4)
    ax.set(xlabel="Steps", ylabel="Mean squared error", yscale="log", xlim=(0, steps[-1]))
    ax.set_title(f"Predicting {result.table.target_name[:40]!r}", parse_math=False)
    ax.legend()
    with warnings.catch_warnings(), path.open("wb" if overwrite else "xb") as file:
        warnings.filterwarnings("ignore", "Glyph")  # The font shows a box in its place.
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)
