"""A kernel compiles the same however its file was saved, and wherever it was typed."""

import ast
import codecs
import re
import runpy

import pytest
from snippets import HEADER, body_to_ir, define, to_ir

from tilewright.errors import CompilationError
from tilewright.frontend import KernelSource

PLAIN = """\
def keep(*ignored, **options):
    return lambda function: function
if True:
    @jit
    def kernel(p, n):
        for i in range(n):
            size = i * 41
            tl.store(p + i, size)
"""

LONG_HEADER = """\
    @keep(
        lambda x: (x,
    1), key=[
"def kernel(a):"])
    # def kernel(b):

    @jit
    def kernel(
        p,  # (
n
    ) -> (
        None
    ):
"""


def declared(encoding, comment):
    return lambda text: f"# -*- coding: {encoding} -*-\n{text}".replace("41", f"41  # {comment}").encode(encoding)


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "tabs": lambda text: text.replace("    ", "\t"),
    "form feeds": lambda text: text.replace("    @jit", "\f\n\f    @jit").replace("    def k", "\f    def k"),
    "other line breaks": lambda text: text.replace("41", "41  # \u2028 \x85 \x1c \f"),
    "no last newline": str.rstrip,
    "names": lambda text: text.replace("size", "größe_大小_ﬁ"),
    "latin-1": declared("latin-1", "größe"),
    "shift_jis": declared("shift_jis", "大きさ"),
    "long header": lambda text: text.replace("    @jit\n    def kernel(p, n):\n", LONG_HEADER),
    "margin": lambda text: text.replace("        for", '        """A\nB\n  """\n# C\n        for'),
    "backslash": lambda text: text.replace("i * 41", "i * \\\n41").replace("def kernel", "def \\\n kernel"),
}


@pytest.mark.parametrize("how", SAVED)
def test_as_people_save_it(tmp_path, how):
    path = tmp_path / "a folder" / "größe (1).py"
    path.parent.mkdir()
    saved = SAVED[how](HEADER + PLAIN)
    path.write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    kernels = [runpy.run_path(str(path))["kernel"], define(tmp_path, PLAIN)["kernel"]]
    got, want = (re.findall(r"(?:arith|scf|tile)\.\w+(?: \d+)?", to_ir(each, p="*i32", n="i32")) for each in kernels)
    assert got == want and "arith.constant 41" in got
    assert kernels[0].src.startswith("def ")
    compile(kernels[0].src, "src", "exec")


def test_caret_under_wide_and_combining_characters(tmp_path):
    with pytest.raises(CompilationError) as caught:
        body_to_ir(tmp_path, "大 = 'e\u0301';\tx = 小小")
    assert str(caught.value).splitlines()[2] == " " * len("    .. = 'e';") + "\t    ^^^^"


FACTORY = "def make():\n    @jit\n    def kernel(p):\n        tl.store(p, 41)\n    return kernel\n"


def test_edit_after_decoration_changes_nothing(tmp_path):
    kernel = define(tmp_path, FACTORY)["make"]()
    define(tmp_path, "\n" + FACTORY.replace("41", "420"))["make"]()
    assert "constant 41 :" in to_ir(kernel, p="*i32")
    with pytest.raises(CompilationError, match=r"tl\.store\(p, 41\)"):
        to_ir(kernel, p="i32")


def test_edit_before_decoration(tmp_path):
    make = define(tmp_path, FACTORY)["make"]
    define(tmp_path, "# The function has only moved.\n\n" + FACTORY)
    assert "constant 41 :" in to_ir(make(), p="*i32")
    for text in (FACTORY.replace("41", "42"), "def (", ""):
        (tmp_path / "snippet.py").write_text(HEADER + text)
        with pytest.raises(CompilationError, match="changed since it was imported"):
            make()


def test_file_that_ran_a_statement_at_a_time(tmp_path):
    path, scope = tmp_path / "cell.py", {}
    path.write_text(HEADER + FACTORY)
    for statement in ast.parse(HEADER + FACTORY).body:
        exec(compile(ast.Module([statement], []), str(path), "exec"), scope)
    assert "constant 41 :" in to_ir(scope["make"](), p="*i32")


def test_no_source():
    scope = {}
    exec("def kernel(): pass", scope)
    with pytest.raises(CompilationError, match="cannot read the source of 'kernel'"):
        KernelSource(scope["kernel"])


def test_replaced_source(tmp_path):
    kernel = define(tmp_path, FACTORY)["make"]()
    key = kernel.cache_key
    kernel._unsafe_update_src(kernel.src.replace("41", "int(math.pi)"))
    assert "constant 3 :" in to_ir(kernel, p="*i32") and kernel.cache_key != key


def test_ipython(run_python, tmp_path):
    script = r"""
        from IPython.core.interactiveshell import InteractiveShell

        shell = InteractiveShell.instance()
        kernel = "%pwd\n@tilewright.jit\ndef fill(p):\n    tl.store(p, value() * GAIN)\nawait asyncio.sleep(0)"
        launch = "fill[(1,)](out); seen.append(int(out.numpy()[0]))"
        for cell in [
            "import asyncio, numpy as np, tilewright, tilewright.language as tl\nGAIN, seen = 2, []",
            "out = tilewright.to_device(np.zeros(1, np.int32))",
            "@tilewright.jit\ndef value():\n    return 3",
            kernel,
            launch,
            "GAIN = 5",
            launch,
            "  @tilewright.jit\n  def value():\n    return 4",
            launch,
            "@tilewright.jit\ndef value():\n    return 1 + missing",
        ]:
            shell.run_cell(cell, store_history=True).raise_error()
        assert shell.user_ns["seen"] == [6, 15, 20]
        assert "    return 1 + missing\n               ^^^^^^^" in str(shell.run_cell(launch).error_in_exec)
    """
    run_python(script, IPYTHONDIR=tmp_path)
