"""What only the book's chapters need. Not public API: it changes with the book."""

from sgdbook.chapter import Chapter
from sgdbook.claims import above, below, between, claim, erratum, illustration, near
from sgdbook.controls import Range, Slider
from sgdbook.explorers import show
from sgdbook.figures import BROAD, COLOURS, YOUR_SGD, dots, panel, shades
from sgdbook.statistics import log_steps, standard_error, worst_z
from sgdbook.tables import table
from sgdbook.verdicts import verdict

__all__ = [
    "BROAD",
    "COLOURS",
    "YOUR_SGD",
    "Chapter",
    "Range",
    "Slider",
    "above",
    "below",
    "between",
    "claim",
    "dots",
    "erratum",
    "illustration",
    "log_steps",
    "near",
    "panel",
    "shades",
    "show",
    "standard_error",
    "table",
    "verdict",
    "worst_z",
]
