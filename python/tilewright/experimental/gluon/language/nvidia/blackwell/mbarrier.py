"""The same as Hopper's."""

from ..hopper.mbarrier import *  # noqa: F403
