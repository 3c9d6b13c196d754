"""The errors of a launch, where Triton keeps them."""

from ..errors import OutOfResources, PTXASError, TilewrightError

__all__ = ["AutotunerError", "OutOfResources", "PTXASError"]


class AutotunerError(TilewrightError):
    """The autotuner is left with no configuration to try."""
