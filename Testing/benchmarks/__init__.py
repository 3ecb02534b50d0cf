"""Measurements for the manual. Run one with `python3 tools/run.py benchmark NAME`."""

import time


def timed(work, repeats=3):
    """The median of a few runs, after one that warms up, in seconds."""
    if repeats > 1:
        work()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return sorted(times)[len(times) // 2]


def row(*cells):
    """Prints one line of a Markdown table."""
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def heading(*columns):
    print()
    row(*columns)
    print("|" + "---|" * len(columns))
