"""`tilewright.testing`."""

import ml_dtypes
import numpy as np
import pytest

import tilewright as tw
import tilewright.language as tl
from tilewright.testing import Benchmark, assert_close, do_bench, do_bench_cudagraph, perf_report


@tw.jit
def count(x):
    tl.store(x, tl.load(x) + 1)


def test_do_bench_times_only_the_function(run_on_mock):
    run_on_mock("""
        import itertools, types
        from tilewright.testing import do_bench, get_dram_gbps
        mock.variable("MemoryLimit").value = 1 << 30
        out, weight = tw.to_device(np.zeros(1, np.float32)), types.SimpleNamespace(grad=1)

        def bench(**options):
            # Six calls estimate 2 ms each, and one warms up.
            lengths = itertools.chain([2] * 7, [1, 9, 2, 4, 4])
            return do_bench(lambda: fill[(next(lengths),)](out, 2.0), warmup=2, rep=10, **options)

        assert bench(return_mode="all", grad_to_none=[weight]) == [1, 9, 2, 4, 4] and weight.grad is None
        assert mock.variable("Fills").value == 10
        assert [bench(return_mode=mode) for mode in ("min", "max", "median")] == [1, 9, 4] and bench() == 4
        assert bench(quantiles=[0.5, 0.125, 1]) == [4, 1.5, 9] and bench(quantiles=[0]) == 1
        with pytest.raises(StopIteration):
            do_bench(iter(range(20)).__next__, warmup=0)
        assert mock.variable("Events").value == 0
        assert get_dram_gbps() == pytest.approx(3352.32)
    """)


@pytest.mark.parametrize("bench", [do_bench, do_bench_cudagraph])
def test_the_simulator_makes_one_call_and_warns(simulator, bench):
    x = np.zeros(1, np.int32)
    with pytest.warns(RuntimeWarning, match="says nothing of a GPU"):
        assert len(bench(lambda: count[(1,)](x), quantiles=[0.5, 0.2, 0.8])) == 3
    assert x[0] == 1
    with pytest.raises(ValueError, match="return_mode must be one of"):
        bench(pytest.fail, return_mode="average")


@pytest.mark.parametrize("bench", [do_bench, do_bench_cudagraph])
def test_a_tiny_kernel_takes_microseconds_on_a_gpu(dev, bench):
    if dev.is_simulated or (bench is do_bench_cudagraph and not pytest.importorskip("torch").cuda.is_available()):
        pytest.skip("needs a GPU")
    x = dev.put(np.zeros(1, np.int32))
    assert 1e-4 < bench(lambda: count[(1,)](x), rep=5, return_mode="median") < 0.1
    assert dev.get(x)[0] > 10


def test_assert_close(dev):
    x = np.array([1, np.nan, 100], ml_dtypes.bfloat16)
    assert_close(dev.put(x), [1.009, np.nan, 100])
    assert_close(x, [1, np.nan, 101], atol=0, rtol=lambda dtype: 0.01 if dtype == ml_dtypes.bfloat16 else 0)
    with pytest.raises(AssertionError, match="the last"):
        assert_close(x, [1, np.nan, 100.02], err_msg="the last")


@perf_report(Benchmark(["m", "n"], [2, (3, 4)], "power", [1, 2], ["A", "B"], "a <b>", {"scale": 0.5}, ylabel="ms"))
def product(m, n, power, scale, extra=0):
    value = (m * n) ** power * scale + extra
    return value if power == 1 else (value, value - 1, value + 1)


@pytest.mark.filterwarnings("ignore:there is no plot")
def test_a_report_is_printed_and_saved(tmp_path, capsys):
    product.run(print_data=True, save_path=tmp_path / "new", save_precision=1, diff_col=True, extra=1)
    assert capsys.readouterr().out.splitlines()[:3] == [
        "a <b>:",
        "m  n    A (ms)     B (ms)       Diff",
        "2  2  3.000000   9.000000   6.000000",
    ]
    assert (tmp_path / "new/a <b>.csv").read_text() == "m,n,A (ms),B (ms),Diff\n2,2,3.0,9.0,6.0\n3,4,7.0,73.0,66.0\n"


def test_a_report_is_plotted(tmp_path):
    pytest.importorskip("matplotlib").use("agg")
    product.run(save_path=tmp_path)
    assert (tmp_path / "a <b>.png").read_bytes().startswith(b"\x89PNG")
    assert '<img src="a%20%3Cb%3E.png" alt="a &lt;b&gt;.png">' in (tmp_path / "results.html").read_text()


def test_a_report_as_a_data_frame():
    pytest.importorskip("pandas")
    assert product.run(return_df=True)["B (ms)"].tolist() == [8, 72]
