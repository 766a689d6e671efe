"""A chapter that survives a reader's experiments, and is as strict as ever in its last cell."""

import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from typing import Any, TypeVar

import numpy as np
from IPython import get_ipython
from IPython.display import display
from IPython.utils.capture import capture_output

from sgdbook import published, recordings, static_page, store
from sgdbook.claims import AMBER, GREEN, METADATA_KEY, OPEN_BLOCK, RED, Finding, box, typeset
from sgdbook.recordings import Experiment
from sgdbook.source import refuse_unknown_parameters
from sgdbook.verdicts import STATUSES

Value = TypeVar("Value")


@dataclass(frozen=True)
class _Outcome:
    cell: str | None
    execution: int | None
    failure: str | None


# For each chapter, how each check came out when it last ran. It outlives a rerun of the set-up.
_OUTCOMES: dict[str, dict[str, _Outcome]] = {}
_SCALES = {
    "quick": "This notebook runs its experiments for real, at a quick scale, so that an edit takes "
    "effect in seconds. Captions give the sizes. The book draws larger runs that were recorded "
    'beforehand, and scale = "recorded" shows those here.',
    "recorded": "The larger experiments on this page were run beforehand, by the code that you "
    "see. Their theory is computed afresh whenever the book is built.",
    "paper": "This notebook runs its experiments at the papers' scale, and keeps each as it ends.",
}


class Chapter:
    """Runs a notebook's experiments at the scale that it asks for, and keeps its score.

    An experiment is a function ``f(rng, **parameters)`` that returns a dict of arrays. Everything
    that it depends on must be a parameter, since that is what a result file records.

    Args:
        namespace: The notebook's ``globals()``, from which `scale` and `seed` are read at each use.
    """

    def __init__(self, name: str, namespace: Mapping[str, Any]) -> None:
        self.name, self._namespace = name, namespace
        self._outcomes = _OUTCOMES.setdefault(name, {})
        _ = self.scale, self.seed  # Bad parameters are refused here, and not at their first use.
        # papermill runs the parameters, its own cell, and then this one, and names none of them.
        shell = get_ipython()
        if shell and len(shell.user_ns["In"]) == 4 and not _cell_id():
            refuse_unknown_parameters(shell.user_ns["In"])

    @property
    def scale(self) -> str:
        """Whether experiments are "quick", run at "paper" scale, or "recorded" at that scale."""
        if (scale := self._namespace["scale"]) not in list(_SCALES):
            raise ValueError(f"scale must be 'quick', 'recorded' or 'paper', got {scale!r}")
        return scale

    @property
    def seed(self) -> int:
        """What every stream of random numbers starts from."""
        seed = self._namespace["seed"]
        if isinstance(seed, bool) or not isinstance(seed, int) or seed < 0:
            raise ValueError(f"seed must be a non-negative integer, got {seed!r}")
        return seed

    def describe_scale(self) -> None:
        """Tell the reader whether the runs below are real or recorded."""
        sentence = escape(_SCALES[self.scale])
        display({"text/html": f'<p class="sgd-scale"><em>{sentence}</em></p>'}, raw=True)

    def pick(self, *, quick: Value, paper: Value) -> Value:
        """The setting for this scale."""
        return quick if self.scale == "quick" else paper

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream of its own for each purpose, so that cells can be run again in any order."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    def run(self, experiment: Experiment, label: str = "", **parameters: Any) -> store.Arrays:
        """Run an experiment, or at the recorded scale read it. `label` tells its runs apart."""
        if self.scale == "quick":
            return self._compute(experiment, _file_stem(experiment, label), parameters)
        return self.stored(experiment, label, **parameters)

    def stored(
        self,
        experiment: Experiment,
        label: str = "",
        resample: Mapping[str, int] | None = None,
        **parameters: Any,
    ) -> store.Arrays:
        """As `run`, for what the quick scale cannot compute: it reads the recorded run too.

        A run recorded with other parameters or code is returned, and counts as a failed check.

        Args:
            resample: For each array of independent runs, the axis that numbers them. `make seeds`
                draws them with replacement, since it cannot run them again.
        """
        stem = _file_stem(experiment, label)
        recording = recordings.Recording(self.name, stem, experiment, parameters)
        if self.scale == "paper":
            return recording.make(lambda: self._compute(experiment, stem, parameters), self.seed)
        arrays, mismatch = recording.read()
        self._record(f"recorded {stem}", mismatch)
        if mismatch:
            title = "This run is recorded, so it cannot follow your edit. It is shown as it was."
            display({"text/html": _failed(title, mismatch)}, raw=True)
        if resample and recordings.RESAMPLE_VARIABLE in os.environ:
            return recordings.resampled(arrays, resample, self.rng(stem))
        return arrays

    @contextmanager
    def claims(self, method: str = "") -> Iterator[None]:
        """Fold the claims and errata of a block into one line. Any that fail are shown open.

        Args:
            method: How they are measured, and why their tolerances are what they are. It opens the
                fold. Blank lines part its paragraphs, and TeX stands between dollar signs.
        """
        findings: list[Finding] = []
        token, unmeasured = OPEN_BLOCK.set(findings), None
        try:
            yield
        except Exception as error:  # Such as a fit to a curve that has diverged.
            unmeasured = f"A claim could not be measured. {_reason(error)}"
        finally:
            OPEN_BLOCK.reset(token)
        for finding in findings:
            self._record(finding.record["anchor"], finding.failure)
        self._record(unmeasured or "claims", unmeasured)

        failed = {finding.record["where"] for finding in findings if finding.failure}
        held = [
            each
            for each in findings
            if not each.failure
            and not (
                each.record["kind"] == "verdict" and (unmeasured or each.record["where"] in failed)
            )
        ]
        page = "".join(finding.html for finding in findings if finding.failure)
        page += _failed("Not every claim could be measured.", unmeasured) if unmeasured else ""
        page = (page and page + self._excuse()) + (_fold(held, method) if held else "")
        records = {"kind": "block", "records": [finding.record for finding in findings]}
        display({"text/html": page}, metadata={METADATA_KEY: records}, raw=True)

    @contextmanager
    def check(self, statement: str) -> Iterator[None]:
        """Say whether the assertions of a block hold. `statement` is what they show, a sentence."""
        try:
            yield
        except Exception as error:
            self._record(statement, f"Check failed: {statement} {_reason(error)}")
            page = _failed(f"This check FAILED: {statement}", _reason(error)) + self._excuse()
        else:
            self._record(statement, None)
            page = box(f"✓ {escape(statement)}", GREEN, 'class="sgd-claim"')
        display({"text/html": page}, raw=True)

    @contextmanager
    def solution(self, statement: str) -> Iterator[None]:
        """A `check` whose output is folded, so that Run All gives no answer away."""
        if static_page.is_static():  # There the whole cell is inside the solution's fold.
            with self.check(statement):
                yield
            return
        with capture_output(stderr=False) as captured, self.check(statement):
            yield
        page = f"<pre>{escape(captured.stdout)}</pre>" if captured.stdout else ""
        page += "".join(
            _as_html(output.data) for output in captured.outputs if not output.transient
        )
        if not self._outcomes[statement].failure:
            page = f"<details><summary>What the solution's code finds</summary>{page}</details>"
        display({"text/html": page}, raw=True)

    def finish(self) -> None:
        """The last cell: raise AssertionError if any claim, erratum or check did not hold."""
        if failures := [each.failure for each in self._outcomes.values() if each.failure]:
            lines = [f"{len(failures)} of this chapter's claims and checks did not hold."]
            lines += [published.departure(self.name, self._namespace), *failures]
            error = AssertionError("\n".join(filter(None, lines)))
            # IPython shows this in place of a traceback, which would point at no cause.
            error._render_traceback_ = lambda: [f"AssertionError: {error}"]  # type: ignore[attr-defined]
            raise error
        page = box("✓ Every claim and check in this chapter holds.", GREEN, 'class="sgd-claim"')
        display({"text/html": page}, raw=True)

    def _compute(
        self, experiment: Experiment, stem: str, parameters: Mapping[str, Any]
    ) -> store.Arrays:
        """Run an experiment, and return its result as it would read back from a file."""
        result = experiment(self.rng(stem), **parameters)
        return {key: np.asarray(value) for key, value in result.items()}

    def _record(self, key: str, failure: str | None) -> None:
        cell, execution = _running_cell()
        for old, outcome in list(self._outcomes.items()):
            if outcome.cell == cell and outcome.execution != execution:  # From its last run.
                del self._outcomes[old]
        self._outcomes[key] = _Outcome(cell, execution, failure)

    def _excuse(self) -> str:
        sentence = published.departure(self.name, self._namespace)
        return f"<p>{escape(sentence)} The chapter goes on.</p>" if sentence else ""


def _file_stem(experiment: Experiment, label: str) -> str:
    """What a run's file and its stream of random numbers are named after."""
    return f"{experiment.__name__}-{label}" if label else experiment.__name__


def _cell_id() -> str | None:
    """The running cell's id, if the front end sent one, as JupyterLab does."""
    request = getattr(get_ipython(), "parent_header", None) or {}
    return request.get("metadata", {}).get("cellId")


def _running_cell() -> tuple[str | None, int | None]:
    """What tells the running cell from the others, and this run of it from the last."""
    if shell := get_ipython():
        return _cell_id() or shell.user_ns["In"][-1], shell.execution_count
    return None, None


def _as_html(bundle: Mapping[str, str]) -> str:
    return bundle.get("text/html") or f"<pre>{escape(bundle.get('text/plain', ''))}</pre>"


def _reason(error: Exception) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, AssertionError) else f"{type(error).__name__}: {text}"


def _failed(title: str, reason: str) -> str:
    body = f"<p><strong>✗ {escape(title)}</strong></p><p>{escape(reason)}</p>"
    return box(body, RED, 'class="sgd-claim"')


def _fold(findings: list[Finding], method: str) -> str:
    """One line that names the verdicts and counts the claims, and opens on the details."""
    places: dict[str, list[str]] = {}
    for finding in sorted(findings, key=lambda finding: finding.record["kind"] != "verdict"):
        places.setdefault(finding.record.get("status", "erratum"), []).append(
            finding.record["where"]
        )
    parts, judged = [], {where for status in STATUSES for where in places.get(status, [])}
    for status, where in places.items():
        if status in STATUSES:
            parts.append(f"{', '.join(where)}: {STATUSES[status][0]}")
            continue
        one, several = _COUNTS[status]
        named = [place for place in dict.fromkeys(where) if place not in {"Ours", *judged}]
        count = one if len(where) == 1 else several.format(len(where))
        parts.append(count + (f" ({', '.join(named)})" if named else ""))
    summary = f"<summary>{escape('; '.join(parts))}</summary>"
    edge = AMBER if "deviates" in places else GREEN
    paragraphs = (" ".join(text.split()) for text in re.split(r"\n\s*\n", method) if text.strip())
    body = summary + "".join(f"<p>{typeset(text)}</p>" for text in paragraphs)
    body += "".join(finding.html for finding in findings)
    return box(body, edge, 'class="sgd-claims"', tag="details")


_COUNTS = {
    "reproduced": ("1 claim holds", "{} claims hold"),
    "deviates": (
        "1 claim does not hold, and we explain why",
        "{} claims do not hold, and we explain why",
    ),
    "holds": ("1 claim of ours holds", "{} claims of ours hold"),
    "illustration": (
        "1 figure is a diagram, and needs no check",
        "{} figures are diagrams, and need no check",
    ),
    "erratum": ("1 erratum, with its counterexample", "{} errata, with their counterexamples"),
}
