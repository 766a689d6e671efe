"""Rates that are proved to be stable on a table, for a small part of the exact limit's cost."""

import numpy as np
from scipy.linalg import eigh

from sgdcurves.linear._eigenbasis import Eigenbasis
from sgdcurves.linear._theory.table import TableTheory, on_each_row, weighted_moment
from sgdcurves.linear.sgd import SGD


def guaranteed_limit(basis: Eigenbasis, batch_size: float, rounds: int) -> float:
    """A rate that is proved to be at most the exact stable limit. More rounds bring it closer.

    If ηBH ⪯ DH for one positive definite H, then Tr(HV) cannot grow. The first H is the identity,
    and each round moves it towards the matrix that decides the limit, as in the power method.
    """
    features, eigenvalues = basis.features, basis.eigenvalues
    n, roots = len(eigenvalues), np.sqrt(np.outer(eigenvalues, eigenvalues))
    damped, limit = np.eye(n), 0.0  # DH and BH are held divided by `roots`, to keep their digits.
    for round_ in range(rounds):
        witness = damped * roots / np.add.outer(eigenvalues, eigenvalues)
        by_row = on_each_row(features, witness) if round_ else np.vecdot(features, features) / 2
        grown = weighted_moment(features, np.maximum(by_row, 0)) / (roots * batch_size)
        grown += (1 - 1 / batch_size) * roots * witness
        top = eigh(grown, damped if round_ else None, eigvals_only=True)[-1]
        damped, limit = grown / top + 1e-6 * np.eye(n), max(limit, 1 / top)
    return float(limit * (1 - 1e-9))


def limit_with_options(basis: Eigenbasis, sgd: SGD, plain_limit: float) -> float:
    """A guaranteed limit for momentum and weight decay, from one for plain SGD at the same batch.

    A limit η at batch size m says that M/m ⪯ D/η − (1 − 1/m) Λ·Λ, and those act entry by entry.
    """
    lam, m = basis.eigenvalues, sgd.batch_size
    damping, growth = TableTheory(basis).balance(sgd)
    sums = np.add.outer(lam, lam)
    bounds = [sums / plain_limit - (1 - 1 / m) * np.outer(lam, lam)]
    if m > 1:
        bounds.append(sums / (m * guaranteed_limit(basis, 1, rounds=2)))
    return float(max(1 / np.max((growth + noise) / damping) for noise in bounds))


def is_stable(basis: Eigenbasis, sgd: SGD, rate: float) -> bool:
    """`TableTheory.is_stable`, which seeks the exact limit only if no bound settles the matter."""
    table, key = TableTheory(basis), (sgd.batch_size, sgd.momentum, sgd.weight_decay)
    if table.surely_stable(sgd, rate):
        return True
    if key not in basis.safe_rates:
        plain = guaranteed_limit(basis, sgd.batch_size, rounds=2)
        basis.safe_rates[key] = limit_with_options(basis, sgd, plain) if any(key[1:]) else plain
    return rate < basis.safe_rates[key] or rate < table.stable_limit(sgd)
