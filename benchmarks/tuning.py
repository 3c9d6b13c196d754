"""Times the autotuning of kernels.py's matmul over 24 configurations, from an empty cache, under each compiler.

    python tuning.py

Each search has a process of its own, which has already launched another kernel. All configurations are then timed by
the method of compare.py, to judge the winner. One more process shows what Tilewright does with its stored result.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

SIZE = 4096
TILES = [(128, 256, 8), (256, 128, 8), (128, 128, 4), (128, 128, 8), (64, 256, 4), (64, 128, 4)]


def search(compiler: str, cache: str, judges: bool) -> None:
    import compare
    import workloads

    os.environ["TRITON_CACHE_DIR"] = os.environ["TILEWRIGHT_CACHE_DIR"] = cache
    compare.SCRATCH = Path(cache).parent  # The source stays in one place, as a user's does.
    kernels = compare.load_kernels(compiler, hints=True)
    configs = [
        kernels.triton.Config({"BM": m, "BN": n, "BK": k}, num_warps=warps, num_stages=stages)
        for (m, n, warps), k, stages in itertools.product(TILES, (32, 64), (3, 4))
    ]
    tuned = kernels.triton.autotune(configs, ["M", "N", "K"])(kernels.matmul)
    a, b, out = (workloads.randn(SIZE, SIZE) for _ in range(3))
    arguments = a, b, out, SIZE, SIZE, SIZE
    grid = partial(workloads.tile_count, SIZE, SIZE)
    kernels.add[(1,)](out, out, out, 128, BLOCK=128)
    compare.torch.cuda.synchronize()

    began = time.perf_counter()
    tuned[lambda meta: (grid(meta),)](*arguments)
    compare.torch.cuda.synchronize()
    report = f"{compiler}: {time.perf_counter() - began:.2f} s, {len(tuned.configs_timings)} timings held"
    compare.torch.testing.assert_close(out, a @ b.T, rtol=0.02, atol=0.5)
    if judges:
        launches = {c: partial(kernels.matmul[(grid(c.kwargs),)], *arguments, **c.all_kwargs()) for c in configs}
        us = compare.microseconds(launches, rounds=5)
        report += f"; its winner takes {us[tuned.best_config] / min(us.values()):.3f} of the best time"
    print(report if hasattr(tuned, "bench_time") else report + "; it searched nothing")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for compiler, mode in ("triton", "judge"), ("tilewright", "judge"), ("tilewright", "again"):
            subprocess.run([sys.executable, __file__, compiler, os.path.join(folder, compiler), mode], check=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        search(sys.argv[1], sys.argv[2], sys.argv[3] == "judge")
    else:
        main()
