"""Times the explicit layer's examples beside cuBLAS and cuDNN, and checks the convolution on ResNet-50's shapes.

    python explicit.py [PATTERN]

The method is that of compare.py.
"""

import re
import sys
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from compare import microseconds
from torch.nn.attention import SDPBackend, sdpa_kernel
from workloads import Workload, randn

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
import attention
import attention_backward
import convolution
import matmul

#: Image size, channels, filters, filter size and stride.
RESNET_50 = [
    *[(56, channels, filters, 1, 1) for channels, filters in [(64, 64), (64, 256), (256, 64), (256, 128)]],
    (56, 64, 64, 3, 1),
    *[
        layer
        for size, width in [(28, 128), (14, 256), (7, 512)]
        for layer in [
            (2 * size, width, width, 3, 2),
            (2 * size, 2 * width, 4 * width, 1, 2),
            (size, width, width, 3, 1),
            (size, width, 4 * width, 1, 1),
            (size, 4 * width, width, 1, 1),
            *[(size, 4 * width, 2 * width, 1, 1)] * (size > 7),
        ]
    ],
]


def product(size):
    a, b, c = (randn(size, size) for _ in range(3))
    return Workload(matmul.launcher(a, b, c), [], c, lambda: a @ b, flops=2 * size**3)


def cudnn_attention(q, k, v, causal):
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        return F.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=causal)[0]


def attend(causal, backward, heads=32, length=8192, size=128):
    q, k, v, out, d_out = (randn(heads, length, size) for _ in range(5))
    lse, delta, sums = (torch.empty(q.shape[:rank], device="cuda") for rank in (2, 2, 3))
    forward, flops = attention.launcher(q, k, v, out, lse, causal), q.numel() * length * (4 >> causal)
    if not backward:
        return Workload(forward, [], out, partial(cudnn_attention, q, k, v, causal), flops)
    forward()
    gradients = randn(3, *q.shape)
    launch = attention_backward.launcher(q, k, v, out, lse, d_out, gradients, (delta, sums), causal)
    inputs = [x.detach().requires_grad_() for x in (q, k, v)]
    library = partial(torch.autograd.grad, cudnn_attention(*inputs, causal), inputs, d_out, retain_graph=True)
    return Workload(launch, [], gradients, library, 2.5 * flops)


def convolve(size, channels, filters, taps, stride, images=64):
    x, w = randn(images, size, size, channels), randn(filters, taps, taps, channels)

    def library():
        return F.conv2d(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2), None, stride, taps // 2).permute(0, 2, 3, 1)

    y = randn(images, size // stride, size // stride, filters)
    return Workload(convolution.launcher(x, w, y, taps // 2, stride), [], y, library, 2 * y.numel() * w[0].numel())


WORKLOADS = {
    "matmul-4096": partial(product, 4096),
    "matmul-8192": partial(product, 8192),
    "attention": partial(attend, False, False),
    "attention-causal": partial(attend, True, False),
    "backward": partial(attend, False, True),
    "backward-causal": partial(attend, True, True),
    "conv3x3": partial(convolve, 56, 256, 256, 3, 1),
    **{"resnet-{}-{}to{}-{}/{}".format(*layer): partial(convolve, *layer) for layer in RESNET_50},
}


def row_error(workload):
    """The worst row's error as a share of its norm. Some rows of a causal gradient are zero, so there is a floor."""
    workload.out.fill_(float("nan"))
    workload.launch()
    expected = workload.library()
    expected = (torch.stack(expected) if isinstance(expected, tuple) else expected).float()
    norms = expected.norm(dim=-1)
    return ((workload.out - expected).norm(dim=-1) / norms.clamp(min=norms.mean())).max().item()


def main(pattern=""):
    torch.backends.cudnn.benchmark = True
    print(torch.cuda.get_device_name())
    all_right = True
    for name in filter(re.compile(pattern).search, WORKLOADS):
        workload = WORKLOADS[name]()
        error = row_error(workload)
        all_right &= (is_right := error <= workload.tolerance)
        us = microseconds({"ours": workload.launch, "library": workload.library}, rounds=9)
        ours, library = (workload.flops / us[who] / 1e6 for who in us)
        verdict = "ok" if is_right else "WRONG"
        print(f"{name:26} {ours:4.0f} {library:4.0f} TFLOP/s  {ours / library:.2f}  error {error:.1e} {verdict}")
    return not all_right


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
