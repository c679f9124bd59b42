"""Rows, and the way that their times are taken."""

import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

KERNELS = Path(__file__).with_name("kernels.c")
TURNS = 20


class Row(NamedTuple):
    """It meets its target if `ours / theirs` is no more than that."""

    name: str
    unit: str
    ours: float
    theirs: float
    target: float | None


def median_seconds(runs: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """The wall clock of each, which must wait for its work.

    A host's speed drifts, so they take turns. The first half of each turn only warms up.
    """
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(TURNS):
        for run, own in zip(runs, times, strict=True):
            for k in range(2 * repeats):
                start = time.perf_counter()
                run()
                if k >= repeats:
                    own.append(time.perf_counter() - start)
    return list(map(statistics.median, times))


def require_same(name: str, ours: list[Any], theirs: list[Any]) -> None:
    """Of arrays on the host, in the relative 2-norm."""
    for got, want in zip(ours, theirs, strict=True):
        got, want = np.asarray(got, np.float64), np.asarray(want, np.float64)
        error = np.linalg.norm(got - want) / np.linalg.norm(want)
        if not error < 1e-3:
            raise SystemExit(f"{name} is wrong, by {error:.1e}")
