"""Failures that the user can act on."""


class SynthCephError(Exception):
    """Its message names the cause, and is shown to the user as it stands."""


class CancelledError(SynthCephError):
    """The user stopped the run."""


def explained(error: Exception) -> str:
    """One line for the user."""
    if isinstance(error, SynthCephError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if is_out_of_memory(error):
        return "There is not enough memory. Close other programs, or crop the volume."
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


def is_out_of_memory(error: BaseException) -> bool:
    """Of all the allocators in torch and ITK, only CUDA's has an exception class of its own."""
    signs = ("out of memory", "can't allocate memory", "not enough memory", "alloc_failed", "failed to allocate")
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in signs)
