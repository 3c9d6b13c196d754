"""A short run of each fuzzer, and of the means by which they tell a fault. `./dev fuzz` makes longer ones."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("target, count", [("walker", 60), ("ir", 100), ("ptx", 60), ("recipe", 60)])
def test_mutated_input_is_accepted_or_refused(target, count):
    command = [sys.executable, Path(__file__).with_name("fuzzing.py"), "--only", target, "--count", str(count)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert " accepted" in result.stdout and " refused" in result.stdout


def test_each_kind_of_fault_is_noticed(run_python, tmp_path):
    result = run_python(f"""
        import itertools, os, signal
        from fuzz.fuzzing import run_isolated

        crash = lambda: os.kill(os.getpid(), signal.SIGKILL)
        for action in (lambda: True, lambda: False, crash, lambda: sum(itertools.count()), lambda: 1 / 0):
            print(run_isolated(action, 0.3, {str(tmp_path / "log")!r}), flush=True)
    """)
    assert result.stdout.split() == ["accepted", "refused", "SIGKILL", "hang", "exception"]
