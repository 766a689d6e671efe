"""What a reader can set in a figure: a number from a range, or one of a few choices."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Range:
    """A number. Its slider runs from `low` to `high`, and under a kernel any other can be typed.

    Attributes:
        start: The paper's setting. The slider is stretched to hold it.
        log: Whether the slider is logarithmic. The number must then be positive.
        whole: Whether the number must be an integer.
        positions: How many the slider has in the built book, or which ones beside `start`.
        least, most: What may be typed, where meaning or cost sets a limit. Unless `low` is
            negative, no negative number may. ``most=math.inf`` admits ∞ itself.
    """

    label: str
    low: float
    high: float
    _: KW_ONLY
    start: float
    log: bool = False
    whole: bool = False
    positions: int | Sequence[float] = 25
    least: float | None = None
    most: float | None = None

    def __post_init__(self) -> None:
        if not self.low < self.high or (self.log and self.low <= 0):
            raise ValueError(f"{self.label!r} cannot run from {self.low} to {self.high}")

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the greatest finite value on the slider."""
        start = self.start if math.isfinite(self.start) else self.high
        return min(self.low, start), max(self.high, start)

    @property
    def values(self) -> list[Any]:
        """The slider's positions in the built book: round numbers, with `start` among them."""
        if not isinstance(self.positions, int):
            return sorted({*self.positions, self.start})
        low, high = self.ends
        grid = (np.geomspace if self.log else np.linspace)(low, high, self.positions)
        if self.whole:  # Each is at least one more than the last, where a logarithm crowds them.
            grid = np.minimum(np.maximum(grid, low + np.arange(self.positions)), high)
        for digits in range(2 if self.log else 3, 7):
            values = [self.rounded(value, digits) for value in grid]
            if len(set(values)) == self.positions:
                break
        values[0], values[-1] = (round(low), round(high)) if self.whole else (low, high)
        if self.start not in values:
            values[1 + np.argmin(np.abs(grid[1:-1] - min(self.start, high)))] = self.start
        return sorted(set(values))

    def rounded(self, value: float, digits: int = 3) -> float:
        """A place on the slider, as a number that a reader would write."""
        if not self.log:
            value = round(value, 12)  # A range that spans zero passes it by a rounding error.
        short = float(f"{value:.{digits}g}")
        return round(short) if self.whole else short

    def caption(self, value: float) -> str:
        """The value as the reader sees it, and could type it."""
        return str(value) if isinstance(value, int) else f"{value:.6g}".replace("inf", "∞")

    def parse(self, text: str) -> float:
        """The number that a reader typed. A ValueError says in a sentence why it will not do."""
        try:
            value = float(text.replace("∞", "inf").replace("−", "-"))
        except ValueError:
            value = math.nan
        least = self.least if self.least is not None else 0 if self.low >= 0 else -math.inf
        if math.isnan(value):
            example = self.caption(self.start)
            raise ValueError(f"Type a number such as {example}, with no comma and no unit.")
        if self.log and value <= 0 and self.least is None:
            raise ValueError("This must be more than 0.")
        if value < least:
            raise ValueError(f"This must be at least {self.caption(least)}.")
        if self.most is not None and value > self.most:
            raise ValueError(f"This can be at most {self.caption(self.most)} here.")
        if math.isinf(value) and value != self.most:
            raise ValueError("This must be a finite number.")
        if self.whole and math.isfinite(value):
            if not value.is_integer():
                raise ValueError("This must be a whole number.")
            return int(value)
        return value


@dataclass(frozen=True)
class Slider:
    """One of a few choices, such as a data set. It starts at `start`, or else at the first."""

    label: str
    values: Sequence[Any]
    start: Any = None

    def __post_init__(self) -> None:
        if len(set(map(self.caption, self.values))) < max(2, len(self.values)):
            raise ValueError(f"{self.label!r} needs two or more values, all distinct in print")
        if self.start is None:
            object.__setattr__(self, "start", self.values[0])
        if self.start not in self.values:
            raise ValueError(f"{self.label!r} starts at {self.start}, which is not in its values")

    def caption(self, value: Any) -> str:
        """The value as the reader sees it."""
        return value if isinstance(value, str) else f"{value:,g}".replace("inf", "∞")


Control = Range | Slider
