"""Claims and errata: statements about the papers that fail their notebook when they stop holding.

Each stands in a chapter's `claims` block, which shows a failure and leaves it to the last cell to
raise. Each also leaves the notebook as display metadata, from which the scoreboard and the list of
errata are built.
"""

import hashlib
import math
import re
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from html import escape
from typing import Any

METADATA_KEY = "sgdbook"
PANELS = [
    f"{paper} {figure}{letter}"
    for paper, figures in {
        "BP": {"1": "abcdef", "2": "abc", "3": "abcdef", "4": "ab", "5": "abcdef", "F.1": "ab"},
        "YO": {"1": "ab", "2": "abc", "3": "", "4": "ab", "5": "abc", "6": "", "7": "abc"}
        | {"A.8": "ab"},
    }.items()
    for figure, letters in figures.items()
    for letter in letters or [""]
]
SOURCES = {
    "paper": "the paper's text",
    "authors' output": "the authors' stored output",
    "authors' code": "the authors' code, run again",
    "derivation": "this book's derivation",
}

HINDSIGHT = "This check was chosen after its result was seen."

GREEN, AMBER, RED = "#009e73", "#e69f00", "#d62728"
EDGES = {"deviates": AMBER, "erratum": "#cc79a7", "illustration": "#777777"}


def panel_id(panel: str) -> str:
    """A panel's HTML id: "bp-f-1a" for "BP F.1a"."""
    return panel.lower().replace(" ", "-").replace(".", "-")


@dataclass(frozen=True)
class Finding:
    """A claim or an erratum as checked: its box, its record, and what went wrong, if anything."""

    html: str
    record: dict[str, Any]
    failure: str | None


OPEN_BLOCK: ContextVar[list[Finding] | None] = ContextVar("open block", default=None)


@dataclass(frozen=True)
class Tolerance:
    """The closed interval in which a measured value must lie. NaN lies in none."""

    low: float
    high: float
    text: str

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high


def near(reference: float, *, rel: float = 0.0, abs: float = 0.0) -> Tolerance:
    """Within the larger of `abs` and the fraction `rel` of `reference`."""
    margin = max(rel * math.fabs(reference), abs)
    width = _print(abs) if abs and margin == abs else f"{100 * rel:.3g}%"
    text = f"{_print(reference)} ± {width}" if margin else f"exactly {_print(reference)}"
    return Tolerance(reference - margin, reference + margin, text)


def between(low: float, high: float) -> Tolerance:
    """From `low` to `high`."""
    return Tolerance(low, high, f"{_print(low)} to {_print(high)}")


def below(limit: float) -> Tolerance:
    """At most `limit`."""
    return Tolerance(-math.inf, limit, f"at most {_print(limit)}")


def above(limit: float) -> Tolerance:
    """At least `limit`."""
    return Tolerance(limit, math.inf, f"at least {_print(limit)}")


def claim(
    where: str,
    statement: str,
    *,
    measure: str,
    value: float,
    expect: Tolerance,
    source: str = "paper",
    because: str | None = None,
    instead: Tolerance | None = None,
    rejects: Mapping[str, float] | None = None,
    hindsight: bool = False,
) -> None:
    """Check a claim, and show it.

    Args:
        where: A panel ("BP 1a", "YO A.8b"), a passage ("BP §4.3"), or "Ours".
        statement: What the paper says, in our words.
        measure: What `value` is.
        value: What this run measured.
        expect: Where the value lies if the statement is true.
        source: Where the reference comes from: a key of `SOURCES`.
        because: Why the statement fails, if it does. The value must then lie outside `expect`.
        instead: With `because`: where the explanation puts the value.
        rejects: Wrong answers, such as "a rate 25% too high", each with the value that the same
            measure then takes. The claim fails if it would accept one of them.
        hindsight: Whether the measure or its tolerance was chosen after the result was seen.
    """
    if source not in SOURCES:
        raise ValueError(f"source must be one of {list(SOURCES)}, got {source!r}")
    if (because is None) != (instead is None):
        raise ValueError("A claim that deviates needs both `because` and `instead`")
    value, rejects = float(value), rejects or {}

    def accepts(value: float) -> bool:
        return value in expect if instead is None else value in instead and value not in expect

    status = "deviates" if because else "holds" if where == "Ours" else "reproduced"
    result = f"{escape(measure)}: {_number(_print(value))} (expected: {_number(expect.text)})."
    if because and instead:
        result += f" It deviates, because {escape(because)} (so: {_number(instead.text)})."
    for wrong, other in rejects.items():
        result += f" With {escape(wrong)} it is {_number(_print(other))}, and the check "
        result += "still passes." if accepts(other) else "fails, as it should."
    result += f" {HINDSIGHT}" * hindsight
    record: dict[str, Any] = {"measure": measure, "value": _print(value), "expected": expect.text}
    record |= {"source": SOURCES[source], "because": because or "", "hindsight": hindsight}
    record["rejects"] = {wrong: _print(other) for wrong, other in rejects.items()}
    wanted = expect.text if instead is None else f"{instead.text}, and not {expect.text}"
    failure = None
    if not accepts(value):
        failure = f"Claim {where} failed. {measure}: {value:.6g}; expected {wanted}."
    elif accepted := [wrong for wrong, other in rejects.items() if accepts(other)]:
        failure = f"Claim {where} failed. {measure}: it cannot tell {accepted[0]} from the truth."
    _show_claim(where, statement, "FAILED" if failure else status, result, record, failure)


def illustration(where: str, statement: str) -> None:
    """Record a panel that is a diagram, with nothing to measure."""
    _show_claim(where, statement, "illustration", "", {}, None)


def erratum(
    where: str,
    *,
    printed: str,
    right: str,
    example: str,
    as_printed: float,
    corrected: float,
    truth: Tolerance,
    changes: str = "",
) -> None:
    """Check that a counterexample tells the two versions apart, and show it.

    Formulas in the texts are TeX between dollar signs.

    Args:
        where: Such as "BP 66" or "YO §A.3".
        printed: What the paper has.
        right: What it should have.
        example: The case that was computed, and the independent method behind `truth`.
        as_printed: The printed version's value, which must lie outside `truth`.
        corrected: The right version's value, which must lie inside.
        truth: The independent result, with its tolerance.
        changes: For an error that changes a result, a sentence on which and how. A misprint that
            the paper's next step does not carry along has none.
    """
    record = {"kind": "erratum", "where": where, "printed": printed, "right": right}
    record["changes"] = changes
    failure = None
    if corrected not in truth or as_printed in truth:
        failure = (
            f"Erratum {where} failed: printed {as_printed:.6g}, corrected {corrected:.6g}, "
            f"truth {truth.text}."
        )
    show_finding(
        f"Erratum · {where}{' · FAILED' if failure else ''}",
        EDGES["erratum"],
        f"<p>Printed: {typeset(printed)}. Right: {typeset(right)}. {typeset(changes)}</p>"
        f"<p>{typeset(example)}: "
        f"{_number(truth.text)}. As printed, {_number(_print(as_printed))}; "
        f"corrected, {_number(_print(corrected))}.</p>",
        record | {"anchor": _anchor("erratum", where, printed)},
        failure,
    )


def box(body: str, edge: str, attributes: str = "", tag: str = "div") -> str:
    """HTML with a coloured edge. The style is inline, since a notebook has no style sheet."""
    ground = "rgba(214, 39, 40, 0.13)" if edge == RED else "rgba(128, 128, 128, 0.08)"
    style = f"border-left: 4px solid {edge}; background-color: {ground}; padding: 0.3em 0.8em"
    return f'<{tag} {attributes} style="{style}; margin: 0.3em 0">{body}</{tag}>'


def _show_claim(
    where: str,
    statement: str,
    status: str,
    result: str,
    details: dict[str, Any],
    failure: str | None,
) -> None:
    if where not in PANELS and where != "Ours" and not where.startswith(("BP §", "YO §")):
        raise ValueError(f"where must be a panel, a passage such as 'BP §4.3', or 'Ours': {where}")
    place = where.replace(" ", " Fig. ") if where in PANELS else where
    record = {"kind": "claim", "where": where, "statement": statement, "status": status}
    show_finding(
        f"{'Our claim' if where == 'Ours' else place} · {status}",
        EDGES.get(status, GREEN),
        f"<p>{escape(statement)}</p>" + (f"<p>{result}</p>" if result else ""),
        record | details | {"anchor": _anchor("claim", where, statement, details.get("measure"))},
        failure,
    )


def show_finding(
    title: str, edge: str, body: str, record: dict[str, Any], failure: str | None
) -> None:
    """Add a finding to the open block."""
    if (block := OPEN_BLOCK.get()) is None:
        raise RuntimeError("A claim, an erratum or a verdict belongs in `with chapter.claims():`")
    page = box(
        f"<p><strong>{escape(title)}</strong></p>{body}",
        RED if failure else edge,
        f'class="sgd-claim" id="{record["anchor"]}"',
    )
    block.append(Finding(page, record, failure))


def _anchor(kind: str, *identity: str | None) -> str:
    return f"{kind}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:8]}"


def typeset(text: str) -> str:
    """Text as HTML, in which TeX between dollar signs becomes a formula."""
    return re.sub(r"\$(.+?)\$", r'<span class="math">\\(\1\\)</span>', escape(text))


def _number(text: str) -> str:
    # nbval skips these: the tolerance guards them, and last digits differ between processors.
    return f'<span class="sgd-number">{escape(text)}</span>'


def _print(value: float) -> str:
    return (f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}").replace("-", "−")
