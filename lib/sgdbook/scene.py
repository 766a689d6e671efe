"""A figure's one definition, which serves both the notebook and the built book."""

import re
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from typing import Any

import matplotlib

from sgdbook import svg
from sgdbook.controls import Control

STATIC = files("sgdbook") / "static"
# JupyterLab answers a slider in a thread of its own, even during Run All. Matplotlib cannot share.
_ONE_AT_A_TIME = threading.RLock()
# How the library words its warnings of divergence.
_DIVERGENCE = re.compile(r"does not converge|overflow|diverge")
_PAST_THE_LIMIT = re.compile(r"rate (\S+) is not below (.*?), (\S+), at batch_size (\S+):")


@dataclass(frozen=True)
class Frame:
    """The figure at one setting: its panels, and a line of HTML about them."""

    pictures: Sequence[svg.Picture]
    note: str


@dataclass(frozen=True)
class Scene:
    """A figure.

    Attributes:
        paint: Takes the settings, and a generator if SGD is to be run. Returns the pictures, and
            a sentence about them, which may be empty.
        can_run_sgd: Whether `paint` does anything with a generator.
    """

    paint: Callable[[Mapping[str, Any], Any], tuple[Sequence[svg.Picture], str]]
    controls: Mapping[str, Control]
    caption: str
    question: str
    can_run_sgd: bool

    @property
    def start(self) -> dict[str, Any]:
        """The settings at which the figure opens."""
        return {name: control.start for name, control in self.controls.items()}

    def frame(self, settings: Mapping[str, Any], rng: Any = None) -> Frame:
        """Draw the figure. The library's warnings become part of its note."""
        with (
            _ONE_AT_A_TIME,
            warnings.catch_warnings(record=True) as caught,
            matplotlib.rc_context(svg.RC),
        ):
            warnings.simplefilter("always", RuntimeWarning)
            pictures, sentence = self.paint(settings, rng)
        doubts: dict[str, None] = {}
        divergence = ""
        for warning in caught:
            message = str(warning.message)
            if warning.category is not RuntimeWarning:
                warnings.warn_explicit(warning.message, None, warning.filename, warning.lineno)  # type: ignore[arg-type]
            elif _DIVERGENCE.search(message):
                divergence = divergence or _divergent(message)
            else:
                doubts[message.split(". ")[0].rstrip(".") + "."] = None  # Not the advice on code.
        return Frame(pictures, f"{divergence} {escape(' '.join([sentence, *doubts]))}".strip())

    def html(self, frame: Frame, controls: str = "", data: str = "") -> str:
        """The ``<figure>``, with the HTML of its controls and of their data, if it has them."""
        panels = "".join(picture.svg() for picture in frame.pictures)
        name = frame.pictures[0].id or "figure"
        # An attribute, because JupyterLab runs no script that a widget holds.
        save = (STATIC / "save.js").read_text(encoding="utf-8").split("\n", 1)[1]
        note = f'<p class="sgd-note" role="status">{frame.note}</p>'
        return (
            f'<figure class="sgd-figure">{controls}<div class="sgd-panels">{panels}</div>'
            f"{note if self.controls or frame.note else ''}<figcaption>{escape(self.caption)} "
            f'<a href="#" download="{escape(name)}.svg" onclick="{escape(save)}">Save as SVG</a>'
            f"</figcaption>{data}</figure>"
        )

    def heading(self) -> str:
        """The question that the controls answer, as HTML."""
        return f'<p class="sgd-question">{escape(self.question)}</p>' if self.question else ""


def reset_label(frame: Frame) -> str:
    """What the button that returns to the start says."""
    from_a_paper = any(picture.id for picture in frame.pictures)
    return "Restore the paper's settings" if from_a_paper else "Restore the starting settings"


def _divergent(message: str) -> str:
    reason = "The loss grows without bound."
    if found := _PAST_THE_LIMIT.search(message):
        rate, name, limit, batch_size = found.groups()
        digits = 6 if f"{float(rate):.3g}" == f"{float(limit):.3g}" else 3
        rate, limit = (f"{float(value):.{digits}g}" for value in (rate, limit))
        reason = f"The rate {rate} is {'at' if rate == limit else 'past'} {name}, which is {limit}"
        reason += f" at batch size {batch_size.replace('inf', '∞')}."
    return f'<strong class="sgd-divergent">Divergent.</strong> {escape(reason)}'
