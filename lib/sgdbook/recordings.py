"""Runs recorded at the papers' scale, each used only for the code and parameters that made it."""

import dis
import inspect
import json
import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from sgdbook import store
from sgdbook.source import digest, normalised

Experiment = Callable[..., Mapping[str, Any]]
RESAMPLE_VARIABLE = "SGDBOOK_RESAMPLE"


class Recording:
    """One experiment of a chapter, at given parameters."""

    def __init__(
        self, chapter: str, stem: str, experiment: Experiment, parameters: Mapping[str, Any]
    ) -> None:
        self.chapter, self.stem = chapter, stem
        # A computed setting may differ in its last digits on another processor.
        text = json.dumps(store.as_json(parameters), sort_keys=True)
        rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.9g}"))
        self.record = {"parameters": rounded, "code": code_hash(experiment)}
        self.file_name = f"{stem}.{digest(json.dumps(self.record))[:8]}.npz"

    def make(self, compute: Callable[[], store.Arrays], seed: int) -> store.Arrays:
        """Compute the run and keep it in the work folder, unless it is there already."""
        path = store.work_folder() / self.chapter / self.file_name
        arrays = store.resume(path, self.record | {"seed": seed}, compute)
        for superseded in set(self._versions(path.parent)) - {path}:
            superseded.unlink()
        return arrays

    def read(self) -> tuple[store.Arrays, str | None]:
        """The shipped run, and a sentence on how it differs from what was asked for, if it does."""
        folder, remedy = store.SHIPPED / self.chapter, f"Run `make paper CHAPTER={self.chapter}`."
        if not (versions := self._versions(folder)):
            raise FileNotFoundError(f"There is no recorded run {self.stem} in {folder}. {remedy}")
        path = min(versions, key=lambda one: one.name != self.file_name)
        arrays, kept = store.load(path)
        made, asked = kept["parameters"], self.record["parameters"]
        differences = [
            f"{name} = {made.get(name)}, not {asked.get(name)}"
            for name in made | asked
            if made.get(name) != asked.get(name)
        ]
        if kept["code"] != self.record["code"]:
            differences.append("other code than this")
        mismatch = f"{path.name} was made with {'; and '.join(differences)}. {remedy}"
        return arrays, mismatch if differences else None

    def _versions(self, folder: Path) -> list[Path]:
        return sorted(folder.glob(f"{self.stem}.{'[0-9a-f]' * 8}.npz"))


def code_hash(experiment: Experiment) -> str:
    """Changes with an experiment's code, and with the notebook's functions that it calls."""
    sources: dict[str, str] = {}
    waiting = [inspect.unwrap(experiment)]
    while waiting:
        function = waiting.pop()
        if function.__name__ not in sources:
            # Python's versions differ in how they quote an f-string.
            sources[function.__name__] = re.sub(
                "['\"]", "", normalised(inspect.getsource(function))
            )
            named = map(function.__globals__.get, _global_names(function.__code__))
            waiting += [
                inner
                for inner in map(inspect.unwrap, filter(callable, named))
                if inspect.isfunction(inner) and inner.__globals__ is function.__globals__
            ]
    return digest(json.dumps(sources, sort_keys=True))


def resampled(
    arrays: store.Arrays, axes: Mapping[str, int], rng: np.random.Generator
) -> store.Arrays:
    """The same runs, drawn with replacement. `axes` says which axis of an array numbers them."""
    (count,) = {arrays[name].shape[axis] for name, axis in axes.items()}
    drawn = rng.integers(count, size=count)
    return arrays | {name: arrays[name].take(drawn, axis) for name, axis in axes.items()}


def ship(work: Path) -> None:
    """Replace a chapter's shipped runs with those in its work folder."""
    shipped = store.SHIPPED / work.name
    for path in shipped.glob("*.npz"):
        path.unlink()
    shipped.mkdir(parents=True, exist_ok=True)
    for path in work.glob("[!.]*.npz"):
        shutil.copy(path, shipped)


def _global_names(code: CodeType) -> set[str]:
    own = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return own.union(*(_global_names(c) for c in code.co_consts if isinstance(c, CodeType)))
