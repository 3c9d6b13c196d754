"""Timing kernels, comparing their results, and tables and plots of benchmarks."""

from ..runtime.timing import do_bench, do_bench_cudagraph, get_dram_gbps
from ._compare import assert_close
from ._report import Benchmark, Mark, perf_report

__all__ = ["Benchmark", "Mark", "assert_close", "do_bench", "do_bench_cudagraph", "get_dram_gbps", "perf_report"]
