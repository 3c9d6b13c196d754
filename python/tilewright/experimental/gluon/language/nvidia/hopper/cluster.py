"""The barrier of a cluster."""

from ... import _core

__all__ = ["barrier"]


def barrier(relaxed: bool = False) -> None:
    """Waits for all threads of the cluster. It orders their accesses even if `relaxed`."""
    _core.barrier(cluster=True)
