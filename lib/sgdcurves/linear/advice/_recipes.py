"""The advised training, in the conventions of scikit-learn and PyTorch."""

import textwrap
from dataclasses import dataclass
from typing import Any

from sgdcurves.linear.advice._search import Plan, rounded_down

Program = tuple[str, str]  # The imports, and what follows once `features` and `targets` are there.

_STANDARDISE = """\
mean, scale = x.mean(axis=0), x.std(axis=0)  # Prepare new rows with these too.
scale[scale <= 1e-13 * np.abs(mean)] = np.inf  # A constant column becomes 0.
x = (x - mean) / scale
"""
_RESCALE = """\
scale = np.sqrt(np.mean(x**2, axis=0))  # Divide new rows by this too.
x = x / np.where(scale > 0, scale, 1)
"""
_SCHEDULERS = {
    "linear": "LinearLR(optimiser, 1, 0, steps)",
    "cosine": "CosineAnnealingLR(optimiser, steps)",
}


@dataclass(frozen=True)
class Recipes:
    """`single` is the best that scikit-learn can do, if it lacks one of `plan`'s options."""

    plan: Plan
    single: Plan | None
    epochs: int
    intercept: bool
    standardise: bool
    largest_target: float

    @property
    def outputs(self) -> int:
        return self.plan.search.basis.residuals.shape[1]

    @property
    def torch_settings(self) -> dict[str, Any]:
        """MSELoss is 2 / outputs times our loss, and the weight decay has to keep pace with it."""
        plan, half = self.plan, self.outputs / 2
        values = {"lr": plan.rate * half, "momentum": plan.run.momentum}
        values["weight_decay"] = plan.search.decay / half
        return {name: float(f"{value:.15g}") for name, value in values.items() if value}

    @property
    def sklearn_settings(self) -> dict[str, Any]:
        plan = self.single or self.plan
        m, decay = plan.search.batch_size, plan.search.decay
        return {
            "learning_rate": "constant",
            "eta0": plan.rate if m == 1 else rounded_down(plan.rate / m, 3),
            **({"penalty": "l2", "alpha": decay} if decay else {"penalty": None}),
            "fit_intercept": self.intercept,
            "max_iter": self.epochs,
            "tol": None,
        }

    def sklearn(self) -> Program:
        imports, settings = ["linear_model import SGDRegressor"], self.sklearn_settings
        lines = ["y = y.ravel()"] * (self.outputs == 1)
        keywords = textwrap.fill(
            _keywords(settings), 76, initial_indent="    ", subsequent_indent="    "
        )
        lines += [f"model = SGDRegressor(\n{keywords}\n)"]
        if self.outputs > 1:
            imports += ["multioutput import MultiOutputRegressor"]
            lines += ["model = MultiOutputRegressor(model)"]
        if self.largest_target > 1e9:
            imports += [
                "compose import TransformedTargetRegressor",
                "preprocessing import MaxAbsScaler",
            ]
            lines += [
                "# SGDRegressor clips its errors at 1e12, so it gets the target in a larger unit."
            ]
            lines += ["model = TransformedTargetRegressor(model, transformer=MaxAbsScaler())"]
        lines += [
            "model.fit(x, y)",
            'print("Training MSE:", np.sum((model.predict(x) - y) ** 2) / len(x))',
        ]
        return self._program([f"from sklearn.{each}" for each in sorted(imports)], lines)

    def torch(self) -> Program:
        run, search, parameters = self.plan.run, self.plan.search, "model.parameters()"
        scheduler = _SCHEDULERS.get(run.schedule)
        if self.intercept and search.decay:
            parameters = '[{"params": model.weight}, {"params": model.bias, "weight_decay": 0}]'
        lines = [
            "x, y = torch.tensor(x), torch.tensor(y).reshape(len(x), -1)",
            f"model = torch.nn.Linear(x.shape[1], {self.outputs}, bias={self.intercept}).double()",
            "for weights in model.parameters():",
            "    _ = torch.nn.init.zeros_(weights)",
            # At Python's prompt, only a blank line ends a loop.
            f"\nsteps, batch_size = {run.n_steps}, {search.batch_size}",
            f"parameters = {parameters}",
            f"optimiser = torch.optim.SGD(parameters, {_keywords(self.torch_settings)})",
            scheduler and f"schedule = torch.optim.lr_scheduler.{scheduler}",
            "for _ in range(steps):",
            "    rows = torch.randint(len(x), (batch_size,))",
            "    optimiser.zero_grad()",
            "    torch.nn.functional.mse_loss(model(x[rows]), y[rows]).backward()",
            "    optimiser.step()",
            scheduler and "    schedule.step()",
            '\nprint("Training MSE:", torch.sum((model(x) - y) ** 2).item() / len(x))',
        ]
        return self._program(["import torch"], [line for line in lines if line])

    def _program(self, imports: list[str], lines: list[str]) -> Program:
        preparation = (_STANDARDISE if self.intercept else _RESCALE) * self.standardise
        arrays = "x, y = np.array(features, dtype=float), np.array(targets, dtype=float)"
        return "\n".join(["import numpy as np", *imports]), "\n".join([arrays, preparation, *lines])


def _keywords(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in settings.items())
