"""What the GPU under test has, whether it is real or simulated. No other test module looks at the target's `arch`."""

import pytest

from tilewright.runtime import driver


def _capability():
    """0 for a GPU that is not NVIDIA's."""
    return driver.active.get_current_target().arch if is_nvidia() else 0


def is_nvidia():
    return driver.active.get_current_target().backend == "cuda"


def warp_size():
    return driver.active.get_current_target().warp_size


def has_clusters():
    return _capability() >= 90


def has_tma():
    return _capability() >= 90


def has_tdm():
    return driver.active.get_current_target().arch == "gfx1250"


def has_wgmma():
    return _capability() == 90


def has_tensor_memory():
    return _capability() in (100, 103)


def has_async_mma():
    """Whether products run in the background. Only such loops get roles, TMA for pointers, and TMA stores."""
    return has_wgmma() or has_tensor_memory()


def has_large_shared_memory():
    """Whether a CTA can have as much as on an A100."""
    return _capability() in (80, 90, 100, 103) or has_tdm()


def _needs(feature, name):
    # pytest evaluates a condition's truth when the test starts, so importing a module opens no driver.
    class Lacks:
        def __bool__(self):
            return not feature()

    return pytest.mark.skipif(Lacks(), reason=f"needs {name}")


needs_nvidia = _needs(is_nvidia, "PTX or libdevice")
needs_clusters = _needs(has_clusters, "clusters")
needs_tma = _needs(has_tma, "TMA")
needs_wgmma = _needs(has_wgmma, "wgmma")
needs_async_mma = _needs(has_async_mma, "wgmma or tensor memory")
