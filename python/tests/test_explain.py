"""`explain` names the line and the cause. The simulator's counters, which share no code with it, check its figures."""

import html
import inspect
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tilewright as tw
import tilewright.language as tl
from tilewright import gpu, simulator

DEMO = Path(__file__).parents[2] / "examples/demo.py"


@pytest.fixture(autouse=True)
def hopper(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", "sm_90a")


def line_of(kernel, text):
    lines, first = inspect.getsourcelines(kernel.fn)
    return first + next(i for i, line in enumerate(lines) if text in line)


def causes(explanation):
    return [(it.line, it.text) for it in explanation.findings if it.is_slow]


@tw.jit
def column(x, out, stride):
    i = tl.arange(0, 512)
    values = tl.load(x + i * stride)
    tl.store(out + i, values)


def test_an_uncoalesced_load():
    x, out = tw.to_device(np.zeros(512 * 64, np.float32)), tw.to_device(np.zeros(512, np.float32))
    [(line, text)] = causes(column.explain(x, out, 64))
    assert line == line_of(column, "tl.load") and re.match("uncoalesced: .* only 4 of each 32 bytes", text)
    with simulator.count() as counts:
        column[1,](x, out, 64)
    assert counts[__file__, line].bytes_used == 4 * counts[__file__, line].sectors

    fast = column.explain(x, out, 1)
    assert not causes(fast) and fast.layouts == ["512 over lanes 32, warps 4"]
    assert "values = tl.load(x + i * stride)\n          loads 512, 16 bytes a thread at a time [L0]" in str(fast)
    assert "16 CTAs on a processor, 100% of its threads; limited by threads" in str(fast)


@tw.jit
def centre(x, N: tl.constexpr):
    at = x + tl.arange(0, N)
    row = tl.load(at)
    mean = tl.sum(row) / N
    tl.store(at, row - mean)


def test_a_spill():
    assert not causes(centre.explain(np.float32, 4096, num_ctas=1))
    [(line, text)] = causes(centre.explain(np.float32, 65536, num_ctas=1))
    assert line == line_of(centre, "tl.sum")
    assert re.match(r"registers spill: .* take 256 KiB, about 512 registers for each thread", text)


@tw.jit
def recur(x, w, steps):
    square = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)
    for t in range(steps):
        y = tl.dot(tl.load(x + t * 4096 + square), tl.load(w + square))
        tl.store(x + (t + 1) * 4096 + square, y)


@pytest.mark.parametrize("target, instruction", [("sm_80", "mma"), ("sm_90a", "wgmma"), ("sm_100a", "tcgen05")])
def test_a_loop_that_cannot_be_pipelined(monkeypatch, target, instruction):
    monkeypatch.setenv("TILEWRIGHT_SIMULATE", target)
    explanation = recur.explain(np.float16, np.float16, 7)
    reason = "this loop is not pipelined: it has a store or barrier that its loads may not pass"
    assert causes(explanation) == [(line_of(recur, "for t"), reason)]
    [product] = [it for it in explanation.findings if it.kind == "product"]
    assert product.line == line_of(recur, "tl.dot") and f"with {instruction}" in product.text


@tw.jit
def down_columns(x):
    i, j = tl.arange(0, 32), tl.arange(0, 32)
    buffer = gpu.buffer(tl.float32, (32, 32), gpu.SwizzledSharedLayout(1, 1, 1, [1, 0]))
    buffer.store(tl.load(x + i[:, None] * 32 + j))
    columns = buffer.load(gpu.BlockedLayout([1, 1], [32, 1], [1, 4], [0, 1]))
    tl.store(x + i[:, None] + j * 32, columns)


def test_bank_conflicts():
    x = tw.to_device(np.zeros(1024, np.float32))
    line = line_of(down_columns, "buffer.load")
    assert causes(down_columns.explain(x)) == [(line, "bank conflicts: each read of shared memory takes 32 passes")]
    with simulator.count() as counts:
        down_columns[1,](x)
    assert counts[__file__, line].bank_conflicts == 31 * counts[__file__, line].shared_requests


@tw.jit
def flip(x, out):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)
    tl.store(out + at, tl.load(x + at).T)  # </pre><script>document.title = "run"</script><img src=x onerror="alert(1)">


def test_a_conversion_through_wrappers():
    tuned = tw.heuristics({})(tw.autotune([tw.Config({}, num_warps=8), tw.Config({})], [])(flip))
    explanation = tuned.explain(np.float32, np.float32)
    assert [it.text.split()[0] for it in explanation.findings if it.kind == "conversion"] == ["writes", "reads"]
    assert "8 for each CTA" in str(explanation) and "16 KiB: 64x64 f32" in str(explanation) and not causes(explanation)


MATMUL = [f"{DEMO}:matmul", *(f"{x}=*bf16:16" for x in ("a", "b", "out")), *(f"{x}=i32:16" for x in "MNK")]


@pytest.mark.parametrize(
    "target, expected",
    [("sm_90a", "TMA loads 128x64"), ("gfx950", "with mfma"), ("gfx1250", "TDM loads"), ("sm_100a", "tensor memory ")],
)
def test_the_command(tmp_path, target, expected):
    command = [sys.executable, "-m", "tilewright", "explain", *MATMUL, "BM=128", "BN=128", "BK=64", "-t", target]
    assert expected in subprocess.check_output(command, text=True)
    subprocess.run([*command, "--html", tmp_path / "page.html"], check=True)
    page = (tmp_path / "page.html").read_text()
    [number] = re.findall(r'<div data-line="(\d+)"[^>]*><pre><i>\d+</i> *acc = tl.dot', page)
    assert re.search(f'<pre data-line="{number}">[^<]*(wgmma.mma|v_mfma|v_wmma|tcgen05.mma)', page)
    assert re.search(rf'<pre data-line="{number}">[^<]*tile_gpu\.(tensor_)?mma', page)
    assert 'class="multiply"' in page and 'class="memory"' in page and not re.search(r'(src|href)="[^#]', page)


def test_the_page_in_a_browser(tmp_path, monkeypatch):
    browser = shutil.which("chromium") or pytest.skip("needs Chromium")
    (tmp_path / "page.html").write_text(flip.explain(np.float32, np.float32).html(), "utf-8")
    (
        tmp_path / "frame.html"
    ).write_text("""<pre id="out"></pre><iframe src="page.html" width="1200" height="500"></iframe>
        <script>onload = () => {
          const page = frames[0].document, line = [...page.querySelectorAll("#source > div")].find(
            (each) => each.textContent.includes("tl.store"));
          line.click();
          const panes = [...page.querySelectorAll(".listing")];
          out.textContent = JSON.stringify({
            title: page.title, images: page.images.length, line: line.firstChild.textContent,
            marked: panes.map((pane) => [...pane.querySelectorAll(".chosen")].map((each) => each.textContent).join()),
            scrolled: panes.map((pane) => pane.scrollTop > 0), cell: page.querySelector("figure rect").getBBox().width,
          });
        }</script>""")
    flags = "--headless", "--no-sandbox", "--allow-file-access-from-files", "--disable-background-networking"
    command = [browser, *flags, f"--user-data-dir={tmp_path}/profile", "--dump-dom", (tmp_path / "frame.html").as_uri()]
    monkeypatch.delenv("LD_PRELOAD", raising=False)  # Chromium hangs with the runtime that `./dev sanitize` preloads.
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search('<pre id="out">(.*?)</pre>', dom)[1]))
    assert (seen["title"], seen["images"]) == ("flip: Tilewright", 0) and seen["line"].endswith('onerror="alert(1)">')
    assert (
        "tile.store" in seen["marked"][0] and "st.global" in seen["marked"][1] and seen["scrolled"][1] and seen["cell"]
    )
