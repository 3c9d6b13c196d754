"""The kernels of docs/explicit-guide.md give NumPy's product, and its mistakes give the reports that it quotes."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest

GUIDE = (Path(__file__).parents[3] / "docs" / "explicit-guide.md").read_text()
SOURCE = "\n".join(re.findall(r"^```python\n(.*?)^```", GUIDE, re.S | re.M))
STEPS = {
    re.search(r"Run it with `(.*?)`", section)[1]: re.findall(r"\| `(.*)` \| `(.*)` \| `(.*)` \|$", section, re.M)
    for section in re.split(r"^## \d\. ", GUIDE, flags=re.M)[1:]
}

pytestmark = pytest.mark.usefixtures("hopper")


@pytest.fixture
def hopper(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", "sm_90a")


def run(folder, source, call, a, b):
    script = folder / "guide.py"
    script.write_text(f"{source}\nresult = {call}\n")
    return runpy.run_path(str(script), {"a": a, "b": b})["result"]


def operands(rng, depth):
    """Small integers, whose products add up exactly. Of the result's four tiles, three cross an edge."""
    return (rng.integers(-2, 3, shape).astype(np.float16) for shape in [(200, depth), (depth, 136)])


def test_all_steps_and_mistakes_are_found():
    assert [len(mistakes) for mistakes in STEPS.values()] == [2] * 5


@pytest.mark.parametrize("depth", [40, 424])
@pytest.mark.parametrize("call", STEPS)
def test_step(tmp_path, rng, call, depth):
    a, b = operands(rng, depth)
    np.testing.assert_array_equal(run(tmp_path, SOURCE, call, a, b), a.astype(np.float32) @ b.astype(np.float32))


@pytest.mark.parametrize(("call", "right", "wrong", "report"), [(call, *row) for call in STEPS for row in STEPS[call]])
def test_mistake(tmp_path, rng, call, right, wrong, report):
    assert right in SOURCE
    with pytest.raises(RuntimeError, match=re.escape(report)):
        run(tmp_path, SOURCE.replace(right, wrong), call, *operands(rng, 424))
