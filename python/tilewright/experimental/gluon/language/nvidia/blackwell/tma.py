"""The same as Hopper's."""

from ..hopper.tma import *  # noqa: F403
