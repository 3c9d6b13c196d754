"""Times examples/block_scaled_matmul.py, tuned for one CTA and for two, beside cuBLAS. It needs sm_100a or sm_103a.

    python block_scaled.py [PATTERN]

The method is that of compare.py. Each result is checked against a float32 product of the decoded operands.
"""

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from compare import microseconds

import tilewright as tw
from tilewright.runtime import driver
from tilewright.tools import mxfp

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
import block_scaled_matmul as example
from harness import TOLERANCE

SIZES = (2048, 4096, 8192)
#: The types in which `torch._scaled_mm` hands data and scales to cuBLAS. PyTorch 2.11 does so for no other format.
CUBLAS_TYPES = {"mxfp8": ("float8_e4m3fn", "float8_e8m0fnu"), "nvfp4": ("float4_e2m1fn_x2", "float8_e4m3fn")}
WORKLOADS = {f"{kind}-{size}": (kind, size) for kind in example.KINDS for size in SIZES}

Contender = Callable[[], torch.Tensor]


def quantized(size: int, format: str) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The data, the packed scales, and the values that they stand for."""
    spread = torch.empty(size, size // 16, device="cuda").uniform_(0.25, 4).repeat_interleave(16, 1)
    data, scales = mxfp.quantize(torch.randn(size, size, device="cuda") * spread, format)
    return data, mxfp.swizzle_scales(scales), mxfp.dequantize(data, scales, format)


def tuned_for(ctas: int, operands: tuple[torch.Tensor, ...], size: int) -> Contender:
    """Each workload has a tuner of its own, and is then launched with the winner alone."""
    c = torch.empty(size, size, dtype=torch.bfloat16, device="cuda")
    configs = [config for config in example.tuned.configs if config.num_ctas == ctas]
    tuner = tw.autotune(configs, key=[])(example.block_scaled_matmul)
    processors = example.multiprocessors()
    tuner[lambda meta: (min(tw.cdiv(size, meta["BM"]) * tw.cdiv(size, meta["BN"]), processors // ctas),)](
        *operands, c, size, size, size
    )
    launch = example.launcher(*operands, c, size, tuner.best_config)
    c.fill_(float("nan"))

    def run() -> torch.Tensor:
        launch()
        return c

    return run


def cublas(kind: str, operands: tuple[torch.Tensor, ...]) -> Contender:
    data, scale = (getattr(torch, name) for name in CUBLAS_TYPES[kind])
    a, b = (x.view(data) for x in operands[:2])
    scales = (x.flatten().view(scale) for x in operands[2:])
    return partial(torch._scaled_mm, a, b.T, *scales, out_dtype=torch.bfloat16)


def row_error(result: torch.Tensor, expected: torch.Tensor) -> float:
    """The worst row's error as a share of its norm."""
    return ((result.float() - expected).norm(dim=-1) / expected.norm(dim=-1)).max().item()


def measure(name: str) -> bool:
    """Prints a line, and returns whether all results are right. A wrong one is not timed."""
    kind, size = WORKLOADS[name]
    (a, a_scales, left), (b, b_scales, right) = (quantized(size, format) for format in example.KINDS[kind])
    operands, expected = (a, b, a_scales, b_scales), left @ right.T
    contenders = {"1 CTA": tuned_for(1, operands, size), "2 CTAs": tuned_for(2, operands, size)}
    if kind in CUBLAS_TYPES:
        contenders["cuBLAS"] = cublas(kind, operands)
    errors = {who: row_error(run(), expected) for who, run in contenders.items()}
    if wrong := [f"{who} has an error of {error:.1e}" for who, error in errors.items() if not error <= TOLERANCE]:
        print(f"{name:12} WRONG: {', '.join(wrong)}", flush=True)
        return False
    rates = {who: 2 * size**3 / us / 1e6 for who, us in microseconds(contenders, rounds=9).items()}
    figures = "  ".join(f"{who} {rate:5.0f}" for who, rate in rates.items())
    best = max(rates["1 CTA"], rates["2 CTAs"])
    verdict = f"{best / rates['cuBLAS']:.2f} of cuBLAS" if "cuBLAS" in rates else f"PyTorch has no cuBLAS for {kind}"
    print(f"{name:12} error {max(errors.values()):.1e} ok  {figures} TFLOP/s  {verdict}", flush=True)
    return True


def main(pattern: str = "") -> bool | str:
    needs = "this benchmark needs a Blackwell GPU with tensor memory (sm_100a or sm_103a)"
    if not torch.cuda.is_available():
        return f"{needs}, but PyTorch finds no GPU"
    if torch.cuda.get_device_capability() not in ((10, 0), (10, 3)):
        return f"{needs}, but this is an {torch.cuda.get_device_name()}"
    if driver.active.is_simulated():
        return f"{needs}, but kernels would run in the simulator"
    torch.set_float32_matmul_precision("highest")
    print(torch.cuda.get_device_name())
    return not all([measure(name) for name in filter(re.compile(pattern).search, WORKLOADS)])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
