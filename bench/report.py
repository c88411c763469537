"""Printing the timings of one piece of work, as ratios."""

from math import ceil
from statistics import median

from .contenders import BARE, FREE, PEER, STATELOCK
from .work import Work


def report(work: Work, pace: str, burst: bool, samples: dict[str, list[float]]) -> list[bool]:
    """Print the figures, and return whether each target that could be judged was met."""
    figures = {name: (median(times) * 1000, _p95(times) * 1000) for name, times in samples.items()}
    print(f"\n{f'{work.title}, {pace}':<44}{'median':>10}{'p95':>10}")
    for name, (middle, tail) in figures.items():
        print(f"  {f'{name} (ms, {len(samples[name])} samples)':<42}{middle:10.1f}{tail:10.1f}")

    outcomes = []
    for over, under, bound, target in (
        (STATELOCK, BARE, "at most", work.most_in_burst if burst else work.most_over_bare),
        (FREE, BARE, "at most", None if burst else work.most_when_free),
        (PEER, BARE, "", None),
        (PEER, STATELOCK, "at least", None if burst else work.least_over_peer),
    ):
        if over not in figures or under not in figures:
            continue
        middle, tail = (a / b for a, b in zip(figures[over], figures[under], strict=True))
        line = f"  {f'{over} / {under}':<42}{middle:9.2f}x{tail:9.2f}x"
        if target:
            outcomes.append(middle <= target if bound == "at most" else middle >= target)
            line += f"   median {bound} {target:g}x: {'met' if outcomes[-1] else 'MISSED'}"
        print(line, flush=True)
    return outcomes


def _p95(times: list[float]) -> float:
    """The nearest-rank percentile, which is the slowest sample when there are fewer than 20."""
    return sorted(times)[ceil(len(times) * 0.95) - 1]
