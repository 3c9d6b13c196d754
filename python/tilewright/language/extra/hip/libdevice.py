"""Another name for `extra.libdevice`, which follows the target."""

from .. import libdevice as _library
from ..libdevice import *  # noqa: F403

__all__: list[str] = []
__all__ += _library.__all__
