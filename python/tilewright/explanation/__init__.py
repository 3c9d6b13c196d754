"""Says what the compiler made of each line of a kernel, and what may make it slow. It needs no GPU."""

from ._explanation import Explanation
from ._findings import Finding

__all__ = ["Explanation", "Finding"]
