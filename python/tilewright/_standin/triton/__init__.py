"""Tilewright under Triton's name. `compat.install` and `tilewright run` put the folder above first on the path."""

import importlib.util as _util
import os as _os
import sys as _sys

#: The release of Triton whose behaviour Tilewright follows, as in the metadata beside this. Libraries branch on it.
__version__ = "3.6.0"

if "tilewright" not in _sys.modules:
    # A child process may lack the entry of `sys.path` through which its parent found Tilewright.
    _home = _os.path.dirname(_os.path.dirname(_os.path.dirname(_os.path.abspath(__file__))))
    _spec = _util.spec_from_file_location("tilewright", _os.path.join(_home, "__init__.py"))
    assert _spec and _spec.loader
    _sys.modules["tilewright"] = _util.module_from_spec(_spec)
    try:
        _spec.loader.exec_module(_sys.modules["tilewright"])
    except BaseException:
        del _sys.modules["tilewright"]
        raise

import tilewright as _tilewright

globals().update({name: getattr(_tilewright, name) for name in _tilewright.__all__})
_tilewright.compat._alias_submodules()
__all__ = list(_tilewright.__all__)
# `import triton.x` does not set the attribute for a submodule that is already loaded.
globals().update({name: value for name, value in vars(_tilewright).items() if f"triton.{name}" in _sys.modules})
