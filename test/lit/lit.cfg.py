"""How lit runs the tests in this folder. lit defines `config` before it reads this file."""

# ruff: noqa: F821
import os
import shutil

import lit.formats

config.name = "Tilewright"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.environment["PATH"] = os.pathsep.join([*config.tool_dirs, config.environment["PATH"]])
config.environment["TILEWRIGHT_VERIFY_EACH"] = "1"
config.substitutions.append(("%lld", shutil.which("ld.lld", path=config.environment["PATH"]) or "ld.lld"))
