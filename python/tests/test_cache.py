"""The cache on disk. Whatever happens to it, a launch gives the right result."""

import errno
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import test_compile
from test_compile import compile_scale, scale

import tilewright as tw

cache, compiles = test_compile.cache, test_compile.compiles


def launch(size=8):
    """With nothing in memory."""
    x = tw.to_device(np.arange(size, dtype=np.float32))
    kernel = tw.jit(scale.fn)[(1,)](x, 3.0, size)
    assert (x.numpy() == 3 * np.arange(size)).all()
    return kernel


def test_the_cache_gives_back_the_whole_kernel(cache, compiles):
    first, second = compile_scale(), compile_scale()
    assert len(compiles) == 1 and vars(first) | {"src": None} == vars(second) | {"src": None}
    assert [path.name for path in cache.iterdir()] == [f"{first.hash}.kernel"]
    assert cache.stat().st_mode & 0o077 == 0


def test_the_cache_serves_another_process(cache, run_python):
    kernel = compile_scale()
    script = f"""
        import test_compile, tilewright
        del tilewright._C.compile
        assert test_compile.compile_scale().hash == "{kernel.hash}"
    """
    run_python(script)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b"mul", b"add"),
        lambda data: data.replace(b"tilewright-kernel 1", b"tilewright-kernel 2"),
    ],
    ids=["empty", "truncated", "altered", "another version"],
)
def test_a_damaged_entry_is_replaced(cache, compiles, damage):
    good = compile_scale()
    [entry] = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert compile_scale().asm == compile_scale().asm == good.asm and len(compiles) == 2


def test_an_entry_under_another_key_is_not_used(cache):
    small, large = compile_scale(8), compile_scale(1024)
    shutil.copy(cache / f"{small.hash}.kernel", cache / f"{large.hash}.kernel")
    assert compile_scale(1024).asm == large.asm


def test_a_cache_that_cannot_be_written_only_warns(cache):
    cache.write_text("a file, not a folder")
    with pytest.warns(RuntimeWarning, match="cannot be kept in"):
        assert "cubin" in compile_scale().asm


def test_many_processes_share_a_cache_that_is_too_small(cache):
    script = "import test_cache\nfor size in [8, 16, 32, 64] * 3: test_cache.launch(size)"
    path = os.pathsep.join([os.path.dirname(__file__), *sys.path])
    environment = os.environ | {"PYTHONPATH": path, "TILEWRIGHT_CACHE_SIZE": "40K"}
    others = [
        subprocess.Popen([sys.executable, "-Werror::RuntimeWarning", "-c", script], env=environment) for _ in range(4)
    ]
    assert [other.wait(200) for other in others] == [0] * 4
    assert {path.suffix for path in cache.iterdir()} == {".kernel"}


def test_a_kill_in_mid_write(cache, run_python, compiles):
    # The system ends a process that writes past this limit.
    run_python("""
        import os, resource, signal, test_cache
        from tilewright.compiler import cache

        def limited(*args, store=cache.store):
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
            store(*args)

        cache.store = limited
        if not os.fork():
            test_cache.launch()
        assert os.waitstatus_to_exitcode(os.wait()[1]) == -signal.SIGXFSZ
    """)
    [draft] = cache.iterdir()
    assert draft.stat().st_size == 1000
    os.utime(draft, (time.time() - 7200,) * 2)
    assert launch().hash == launch().hash and len(compiles) == 1 and not draft.exists()


def test_a_disk_that_fills_in_mid_write(cache, run_python):
    run_python("""
        import resource, pytest, test_cache
        from tilewright.compiler import cache

        def limited(*args, store=cache.store):
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
            store(*args)
            resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

        cache.store = limited
        with pytest.warns(RuntimeWarning, match="cannot be kept in"):
            test_cache.launch()
    """)
    assert not list(cache.iterdir())


def test_a_read_only_disk_still_serves(cache, compiles, monkeypatch):
    def refuse(path, *args, **kwargs):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    launch()
    original = os.open
    monkeypatch.setattr(os, "utime", refuse)
    monkeypatch.setattr(
        os,
        "open",
        lambda path, flags, *rest: (refuse if flags & os.O_CREAT and str(cache) in str(path) else original)(
            path, flags, *rest
        ),
    )
    launch()
    assert len(compiles) == 1
    with pytest.warns(RuntimeWarning, match="Read-only"):
        launch(16)


def replace_with_a_pipe(path):
    path.unlink()
    os.mkfifo(path)


def give_away(path):
    if os.geteuid():
        pytest.skip("needs root")
    os.chown(path, 12345, 12345)


@pytest.mark.parametrize("spoil", [lambda path: path.chmod(0o666), replace_with_a_pipe, give_away])
def test_only_the_users_own_files_are_trusted(cache, compiles, spoil):
    launch()
    [entry] = cache.iterdir()
    assert entry.stat().st_mode & 0o777 == 0o600
    spoil(entry)
    launch()
    launch()
    assert len(compiles) == 2


def test_the_kernels_unused_for_longest_make_room(cache, monkeypatch):
    first, second = (cache / f"{launch(size).hash}.kernel" for size in (8, 16))
    (cache / "mine.kernel").write_bytes(bytes(10**6))
    for age, path in enumerate([second, first, cache / "mine.kernel"], 1):
        os.utime(path, (time.time() - 100 * age,) * 2)
    launch(8)
    monkeypatch.setenv("TILEWRIGHT_CACHE_SIZE", str(first.stat().st_size * 5 // 2))
    third = cache / f"{launch(32).hash}.kernel"
    assert set(cache.iterdir()) == {first, third, cache / "mine.kernel"}


def test_a_bad_size_is_named(cache, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CACHE_SIZE", "2 gigabytes")
    with pytest.raises(ValueError, match="TILEWRIGHT_CACHE_SIZE: expected a number of bytes"):
        launch()
