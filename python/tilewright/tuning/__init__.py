"""The parts of the autotuner's search. `runtime.autotuner` puts them together."""

# That imports these modules, and only this order has each part ready in time.
from .. import runtime as _runtime  # noqa: F401
