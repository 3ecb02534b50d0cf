"""How long work tells its caller where it stands."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Takes the stage's name and the finished fraction of the whole job."""


def silent(stage: str, fraction: float) -> None:
    """The progress callback of a caller who does not ask."""


def within(progress: Progress, start: float, end: float, label: str = "") -> Progress:
    """A callback for one step, whose 0 to 1 is `start` to `end` of the whole job."""
    return lambda stage, fraction: progress(label + stage, start + (end - start) * fraction)
