"""Each workload: inputs, a launch of its kernel, the configurations to try, and PyTorch's own way."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import configs
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel


@dataclass
class Workload:
    launch: Callable  # (kernels module, configuration) -> a function of no arguments that fills `out`
    configs: list[dict]
    out: torch.Tensor
    library: Callable  # cuBLAS, cuDNN or ATen on the same inputs; also the expected value
    flops: float = 0
    tolerance: float = 0.012  # of each row's norm; bf16 rounding alone gives about 0.003
    bytes: float = 0


def randn(*shape, dtype=torch.bfloat16):
    return torch.randn(*shape, device="cuda").to(dtype)


def cdiv(a, b):
    return -(-a // b)


def add(n):
    x, y, out = (randn(n, dtype=torch.float32) for _ in range(3))

    def launch(k, c):
        return partial(k.add[(cdiv(n, c["BLOCK"]),)], x, y, out, n, **c)

    return Workload(launch, configs.ADD, out, lambda: x + y, tolerance=0, bytes=12 * n)


def transpose(n):
    x, out = randn(n, n), randn(n, n)

    def launch(k, c):
        return partial(k.transpose[(n // c["BLOCK"],) * 2], x, out, n, n, **c)

    return Workload(launch, configs.TRANSPOSE, out, lambda: x.T.contiguous(), tolerance=0, bytes=4 * n * n)


def softmax(rows, cols):
    x, out = randn(rows, cols), randn(rows, cols)

    def launch(k, c):
        return partial(k.softmax[(rows,)], x, out, cols, **c)

    return Workload(launch, configs.for_rows(cols), out, lambda: x.softmax(1), tolerance=0.004, bytes=4 * rows * cols)


def rms_norm(rows, cols):
    x, weight, out = randn(rows, cols), randn(cols), randn(rows, cols)

    def launch(k, c):
        return partial(k.rms_norm[(rows,)], x, weight, out, cols, 1e-6, **c)

    library = partial(F.rms_norm, x, (cols,), weight, 1e-6)
    return Workload(launch, configs.for_rows(cols), out, library, tolerance=0.002, bytes=4 * rows * cols)


def cumsum(rows, cols):
    x, out = (randn(rows, cols, dtype=torch.float32) for _ in range(2))

    def launch(k, c):
        return partial(k.cumsum[(rows,)], x, out, cols, **c)

    return Workload(launch, configs.CUMSUM, out, lambda: x.cumsum(1), tolerance=1e-4, bytes=8 * rows * cols)


def sum_rank_one(rows, cols):
    x, out = randn(rows, cols, dtype=torch.float32), randn(rows, dtype=torch.float32)

    def launch(k, c):
        return partial(k.sum_rank_one[(rows,)], x, out, cols, **c)

    return Workload(launch, configs.SUM_RANK_ONE, out, lambda: x.sum(1), tolerance=1e-5, bytes=4 * rows * cols)


def sum_axis_zero(rows, cols):
    x, out = randn(rows, cols, dtype=torch.float32), randn(cols, dtype=torch.float32)

    def launch(k, c):
        return partial(k.sum_axis_zero[(cols // c["COLS"],)], x, out, rows, cols, **c)

    return Workload(launch, configs.SUM_AXIS_ZERO, out, lambda: x.sum(0), tolerance=1e-5, bytes=4 * rows * cols)


def tile_count(M, N, c):
    return cdiv(M, c["BM"]) * cdiv(N, c["BN"])


def matmul(M, N, K, dtype=torch.bfloat16):
    a, b, out = randn(M, K, dtype=dtype), randn(N, K, dtype=dtype), randn(M, N)

    def launch(k, c):
        return partial(k.matmul[(tile_count(M, N, c),)], a, b, out, M, N, K, **c)

    if dtype == torch.float8_e4m3fn:
        one = torch.ones((), device="cuda")
        library = partial(torch._scaled_mm, a, b.T, one, one, out_dtype=torch.bfloat16, use_fast_accum=True)
        return Workload(launch, configs.FP8_TILES, out, library, flops=2 * M * N * K)
    tiles = configs.THIN_TILES if M <= 64 else configs.LARGE_TILES
    return Workload(launch, tiles, out, lambda: a @ b.T, flops=2 * M * N * K)


def matmul_descriptors(M, N, K):
    a, b, out = randn(M, K), randn(N, K), randn(M, N)
    processors = torch.cuda.get_device_properties(0).multi_processor_count

    def launch(k, c):
        blocks = (c["BM"], c["BK"]), (c["BN"], c["BK"]), (c["BM"], c["BN"])
        descriptors = [k.TensorDescriptor.from_tensor(t, list(s)) for t, s in zip((a, b, out), blocks)]
        return partial(k.matmul_descriptors[(min(processors, tile_count(M, N, c)),)], *descriptors, M, N, K, **c)

    return Workload(launch, configs.LARGE_TILES, out, lambda: a @ b.T, flops=2 * M * N * K)


def matmul_mxfp4(M, N, K):
    """The library column is cuBLAS on weights decoded beforehand."""
    a, out = randn(M, K), randn(M, N)
    codes = torch.randint(0, 16, (N, K), device="cuda", dtype=torch.uint8)
    scales = torch.randint(124, 130, (N, K // 32), device="cuda", dtype=torch.uint8)
    packed = codes[:, 0::2] | codes[:, 1::2] << 4
    magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], device="cuda")
    values = torch.cat([magnitudes, -magnitudes])[codes.long()]
    decoded = (values * torch.exp2(scales.float() - 127).repeat_interleave(32, 1)).bfloat16()

    def launch(k, c):
        return partial(k.matmul_mxfp4[(tile_count(M, N, c),)], a, packed, scales, out, M, N, K, **c)

    tiles = configs.MXFP4_THIN_TILES if M <= 64 else configs.MXFP4_TILES
    return Workload(launch, tiles, out, lambda: a @ decoded.T, flops=2 * M * N * K)


def attention(heads, S, D, causal):
    q, k_, v, out = (randn(1, heads, S, D) for _ in range(4))
    scale = math.log2(math.e) / math.sqrt(D)

    def launch(k, c):
        return partial(k.attention[(S // c["BM"], heads)], q, k_, v, out, S, scale, D, causal, **c)

    def library():
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return F.scaled_dot_product_attention(q, k_, v, is_causal=causal)

    return Workload(launch, configs.ATTENTION, out, library, flops=4 * heads * S * S * D / (2 if causal else 1))


def conv3x3(N, H, C):
    x, w, out = randn(N, H, H, C), randn(C, 3, 3, C), randn(N, H, H, C)
    pixels = N * H * H

    def launch(k, c):
        return partial(k.conv3x3[(tile_count(pixels, C, c),)], x, w, out, pixels, H, H, C, C, **c)

    def library():
        return F.conv2d(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2), padding=1).permute(0, 2, 3, 1)

    return Workload(launch, configs.LARGE_TILES, out, library, flops=2 * pixels * C * C * 9)


def sort_choices(choices, block):
    """Takes each expert's choices. Returns the `sorted_ids`, `experts` and `used_rows` of kernels.moe."""
    routed = sum(map(len, choices))
    padded = [F.pad(ids, (0, -len(ids) % block), value=routed) for ids in choices]
    experts = torch.cat([ids.new_full((len(ids) // block,), expert) for expert, ids in enumerate(padded)])
    spare = routed // block + len(choices) - len(experts)
    sorted_ids = F.pad(torch.cat(padded), (0, spare * block), value=routed)
    return sorted_ids.int(), F.pad(experts, (0, spare)).int(), experts.new_tensor([len(experts) * block]).int()


def moe(tokens, experts, top_k, N, K):
    """Some experts are more popular than others. The library column gathers, calls cuBLAS and scatters for each."""
    routed = tokens * top_k
    x, w, out = randn(tokens, K), randn(experts, N, K), randn(routed, N)
    best = (randn(tokens, experts, dtype=torch.float32) + torch.linspace(0, 1, experts, device="cuda")).topk(top_k)
    gates = best.values.softmax(1).flatten()
    choices = [(best.indices.flatten() == expert).nonzero().flatten() for expert in range(experts)]

    def launch(k, c):
        routing = sort_choices(choices, c["BM"])
        rows = len(routing[0])
        return partial(k.moe[(tile_count(rows, N, c),)], x, w, gates, out, *routing, rows, routed, N, K, top_k, **c)

    def library():
        result = torch.empty_like(out)
        for ids, weights in zip(choices, w):
            result[ids] = (x[ids // top_k] @ weights.T).mul_(gates[ids, None])
        return result

    return Workload(launch, configs.MOE_TILES, out, library, flops=2 * routed * N * K)


def paged_decode(sequences, longest, heads, group, D, page):
    """Pages lie in random order. The library column is ATen on a padded cache, gathered beforehand."""
    width = longest // page
    q, out = (randn(sequences, heads * group, D) for _ in range(2))
    keys, values = (randn(sequences * width, page, heads, D) for _ in range(2))
    table = torch.randperm(sequences * width, device="cuda").view(sequences, width).int()
    lengths = torch.linspace(longest, longest // 4, sequences, device="cuda").int()
    scale = math.log2(math.e) / math.sqrt(D)

    def launch(k, c):
        kernel = k.paged_decode[(heads, sequences)]
        return partial(kernel, q, keys, values, out, table, lengths, width, scale, group, D, page, **c)

    gathered = [cache[table.long()].flatten(1, 2).transpose(1, 2).contiguous() for cache in (keys, values)]
    live = torch.arange(longest, device="cuda") < lengths.view(sequences, 1, 1, 1)

    def library():
        return F.scaled_dot_product_attention(q.view(sequences, heads, group, D), *gathered, live).flatten(1, 2)

    return Workload(launch, configs.PAGED_DECODE, out, library, bytes=4 * int(lengths.sum()) * heads * D)


WORKLOADS = {
    "add": partial(add, 1 << 27),
    "transpose": partial(transpose, 16384),
    "softmax-4k": partial(softmax, 32768, 4096),
    "softmax-50257": partial(softmax, 4096, 50257),
    "softmax-128k": partial(softmax, 2048, 131072),
    "rmsnorm-5120": partial(rms_norm, 32768, 5120),
    "rmsnorm-128k": partial(rms_norm, 2048, 131072),
    "cumsum": partial(cumsum, 32768, 4096),
    "sum-rank1": partial(sum_rank_one, 256, 1 << 19),
    "sum-axis0": partial(sum_axis_zero, 16384, 8192),
    "matmul-2048": partial(matmul, 2048, 2048, 2048),
    "matmul-4096": partial(matmul, 4096, 4096, 4096),
    "matmul-8192": partial(matmul, 8192, 8192, 8192),
    "matmul-ragged": partial(matmul, 5000, 3000, 4104),
    "matmul-thin": partial(matmul, 16, 14336, 4096),
    "matmul-desc": partial(matmul_descriptors, 8192, 8192, 1024),
    "matmul-fp8": partial(matmul, 8192, 8192, 8192, torch.float8_e4m3fn),
    "mxfp4-4096": partial(matmul_mxfp4, 4096, 4096, 4096),
    "mxfp4-thin": partial(matmul_mxfp4, 16, 28672, 8192),
    "attention": partial(attention, 32, 8192, 128, False),
    "attention-causal": partial(attention, 32, 8192, 128, True),
    "attention-d64": partial(attention, 64, 4096, 64, False),
    "conv3x3": partial(conv3x3, 64, 56, 256),
    "moe": partial(moe, 4096, 8, 2, 14336, 4096),
    "paged-decode": partial(paged_decode, 128, 4096, 8, 4, 128, 16),
}
