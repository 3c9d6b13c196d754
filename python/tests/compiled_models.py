"""What test_torch_compile.py runs, each in a process of its own in which `import triton` gives Tilewright."""

import copy
import logging

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import nn
from torch._inductor import config, metrics
from triton.language.extra.libdevice import rsqrt

PLACE = "cpu" if triton.runtime.driver.active.is_simulated() else "cuda"
config.cpu_backend = "triton"
torch.backends.cudnn.allow_tf32 = False
torch.manual_seed(0)


def same_as_eager(function, *inputs, **options):
    inputs = [x.to(PLACE) for x in inputs]
    twins = [x.clone() for x in inputs]
    got = torch.compile(function, fullgraph=True, **options)(*inputs)
    torch.testing.assert_close((got, inputs), (function(*twins), twins), rtol=1e-4, atol=1e-4)
    assert metrics.generated_kernel_count or "user" in function.__name__


def trains_as_eager(model, x, labels):
    model, x, labels = model.to(PLACE), x.to(PLACE), labels.to(PLACE)
    results = []
    for each, wrap in (copy.deepcopy(model), torch.compile), (model, lambda step: step):
        loss = wrap(lambda x, each=each: F.cross_entropy(each(x), labels))(x)
        loss.backward()
        results.append([loss, [p.grad for p in each.parameters()], list(each.buffers())])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)
    assert metrics.generated_kernel_count > 5


class Transformer(nn.Module):
    def __init__(self, words=50, width=32):
        super().__init__()
        self.embed, self.out = nn.Embedding(words, width), nn.Linear(width, words)
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.RMSNorm(width)])
        self.qkv = nn.Linear(width, 3 * width)
        self.mlp = nn.Sequential(nn.Linear(width, 72), nn.GELU(), nn.Linear(72, width))

    def forward(self, tokens):
        x = self.embed(tokens)
        q, k, v = self.qkv(self.norms[0](x)).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        at = torch.arange(tokens.shape[1], device=x.device)
        scores = (q @ k.mT / 4).masked_fill(at > at[:, None], float("-inf"))
        x = x + (scores.softmax(-1) @ v).transpose(1, 2).flatten(2)
        return self.out(x + self.mlp(self.norms[1](x))).flatten(0, 1)


class Residual(nn.Sequential):
    def forward(self, x):
        return F.relu(x + super().forward(x))


def transformer():
    trains_as_eager(Transformer(), torch.randint(50, (3, 12)), torch.randint(50, (36,)))


def resnet():
    def convolution(inputs):
        return nn.Conv2d(inputs, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8)

    stem, block = (
        (*convolution(3), nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
        Residual(*convolution(8), nn.ReLU(), *convolution(8)),
    )
    model = nn.Sequential(*stem, block, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 5))
    trains_as_eager(model, torch.randn(4, 3, 12, 12), torch.randint(5, (4,)))


def operators():
    def many(x, at):
        values = x.cumsum(1), x.argmax(1), x.sort(1)[0], x.var(0), x.logsumexp(1), x[at], x.prod(0), (x > 2).any(1)
        values += x.erf() + x.tanh().expm1() + x.abs().pow(1.5), at // -3, at % -3, x.double().sin(), x.half() * 2
        return *values, x.index_add(0, at, x), torch.bucketize(x, x[0].sort()[0])

    same_as_eager(many, torch.randn(7, 33), torch.randint(7, (7,)))
    same_as_eager(lambda x: x.softmax(-1).sum(0), torch.randn(5, 3000), dynamic=True)


@triton.autotune([triton.Config({"BLOCK": 32}), triton.Config({"BLOCK": 64})], ["n"])
@triton.jit
def normalize(x, out, calls, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, rsqrt(tl.load(x + i, i < n, 1.0)), i < n)
    if n > 10:
        tl.store(calls, n)


@torch.library.triton_op("tests::normalize", mutates_args={"calls"})
def normalize_op(x: torch.Tensor, calls: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    torch.library.wrap_triton(normalize)[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](
        x, out, calls, x.numel()
    )
    return out


def users_kernels():
    from torch._higher_order_ops import triton_kernel_wrap

    # PyTorch logs that it cannot analyse a kernel, and goes on.
    complaints = []
    logging.getLogger("torch._dynamo").addFilter(lambda record: complaints.append(record.getMessage()))
    x, calls = torch.rand(100) + 1, torch.zeros(1)
    arguments = {"x": x, "out": x.clone(), "calls": calls, "n": 2}
    assert triton_kernel_wrap.identify_mutated_tensors(normalize, arguments, {}) == ["out", "calls"]

    def user_directly(x, calls):
        out = torch.empty_like(x)
        normalize[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x * 2, out, calls, x.numel())
        return out + calls

    def user_op(x, calls):
        return normalize_op(x + 1, calls) * calls

    same_as_eager(user_directly, x, calls.clone())
    same_as_eager(user_op, x, calls.clone(), dynamic=True)
    assert not complaints
