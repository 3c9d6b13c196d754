"""The errors of a launch, where Triton keeps them."""

from ..errors import OutOfResources, PTXASError, TilewrightError

__all__ = ["AutotunerError", "OutOfResources", "PTXASError"]


class AutotunerError(TilewrightError):
    """The autotuner has no configuration to try, or its configurations or ranks disagree."""
