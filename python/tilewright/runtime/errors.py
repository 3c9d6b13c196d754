"""The errors of a launch, where Triton keeps them."""

from ..errors import OutOfResources, PTXASError

__all__ = ["OutOfResources", "PTXASError"]
