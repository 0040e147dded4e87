from __future__ import annotations

import time
from collections.abc import Callable
from statistics import median


def median_ms(rounds: int, *works: Callable[[], object]) -> list[float]:
    """Runs the works in turns, and gives the median time of each."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(rounds):
        for work, own in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            own.append((time.perf_counter() - start) * 1000)
    return [median(own) for own in times]
