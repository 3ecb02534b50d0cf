"""Failures that the user can act on."""


class SynthCephError(Exception):
    """Its message names the cause, and is shown to the user as it stands."""


class CancelledError(SynthCephError):
    """The user stopped the run."""
