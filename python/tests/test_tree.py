"""The manual agrees with the code, and the folders depend on each other in one direction."""

import ast
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_a_pages_code_runs(run_python, page):
    assert run_python("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))).stdout


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`|\n    [^\n]*", "", page.read_text(), flags=re.DOTALL)
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


@pytest.mark.skipif(not shutil.which("llvm-config-22"), reason="needs LLVM")
@pytest.mark.parametrize("dialect", ["tile", "tile_gpu"])
def test_the_dialect_reference_is_current(dialect):
    fresh = subprocess.check_output([sys.executable, ROOT / "tools/dialect_reference.py", dialect], text=True)
    assert (ROOT / f"docs/dialect-{dialect.replace('_', '-')}.md").read_text() == fresh


def test_folders_include_only_those_above_them():
    order = re.findall(r"add_subdirectory\((.*)\)", (ROOT / "lib/CMakeLists.txt").read_text())
    allowed = {folder: order[: index + 1] for index, folder in enumerate(order)}
    # A launch needs no compiler, and the simulator must not share its mistakes.
    allowed |= {"Runtime": ["Launch", "Runtime"], "Simulator": ["Launch", "Runtime", "Simulator"]}
    without_ir = "Launch", "Layout", "Target", "Runtime", "Simulator"
    wrong = []
    for folder in order:
        for file in [*(ROOT / "lib" / folder).rglob("*.[ch]*"), *(ROOT / "include/tilewright" / folder).rglob("*.h")]:
            for header in re.findall(r'#include "(.*)"', file.read_text()):
                if header.startswith("tilewright/"):
                    is_right = header.removeprefix("tilewright/").rpartition("/")[0] in allowed[folder]
                else:
                    is_inside = (file.parent / header).resolve().is_relative_to((ROOT / "lib" / folder).resolve())
                    is_right = (
                        is_inside
                        if header.startswith("..")
                        else not (header.startswith("mlir") and folder in without_ir)
                    )
                wrong += [f"{file.relative_to(ROOT)}: {header}"] * (not is_right)
    assert len(order) > 10 and wrong == []


def test_the_packages_import_only_those_above_them():
    """An import inside a function may look the other way, for a method that Triton has in that place."""
    table = (ROOT / "docs/architecture.md").read_text().partition("| Package |")[2].partition("\n\n")[0]
    order = re.findall(r"`(\w+)`", " ".join(row.split("|")[1] for row in table.splitlines()[2:]))
    package, wrong = ROOT / "python/tilewright", []
    for file in package.rglob("*.py"):
        path = file.relative_to(package).with_suffix("").parts
        for node in ast.parse(file.read_text()).body:
            if isinstance(node, ast.ImportFrom) and node.level == len(path) and not path[0].startswith("__"):
                names = [node.module.partition(".")[0]] if node.module else [name.name for name in node.names]
                wrong += [f"{file}: {name}" for name in names if name not in order[: order.index(path[0])]]
    assert len(order) > 10 and wrong == []
