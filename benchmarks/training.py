"""Times a training step of a small transformer and of a ResNet-18 under `torch.compile`, with each compiler.

    python training.py

Each model and compiler has a process of its own, which first holds its loss and gradients against eager PyTorch's. The
processes then take turns on the GPU, and a figure is the median of their rounds.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

MODELS, COMPILERS = ("transformer", "resnet"), ("tilewright", "triton")
ROUNDS, STEPS = 9, 10


def serve(name: str, compiler: str) -> None:
    """Prints the milliseconds of a step for each line that it reads."""
    if compiler == "tilewright":
        import tilewright

        tilewright.compat.install()
    import models
    import torch

    torch.manual_seed(0)
    model, inputs, labels = getattr(models, name)()

    def loss_of(inputs: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        with torch.autocast("cuda", dtype, enabled=dtype != torch.float32):
            return torch.nn.functional.cross_entropy(model(inputs), labels)

    def step(function, dtype: torch.dtype = torch.bfloat16) -> list[torch.Tensor]:
        loss = function(inputs, dtype)
        return [loss, *torch.autograd.grad(loss, list(model.parameters()))]

    def error(results: list[torch.Tensor]) -> float:
        return float(torch.cat([(x - y).flatten() for x, y in zip(results, exact)]).norm().detach() / size)

    compiled = torch.compile(loss_of)
    exact = step(loss_of, torch.float32)
    size = torch.cat([x.detach().flatten() for x in exact]).norm()
    ours, eager = error(step(compiled)), error(step(loss_of))
    assert ours <= 1.5 * eager, f"{name} under {compiler} is off by {ours:.2g}, and eager PyTorch by {eager:.2g}"
    print(f"error {ours:.1e}, where eager bfloat16 has {eager:.1e}", flush=True)
    for _ in sys.stdin:
        torch.cuda.synchronize()
        began = time.perf_counter()
        for _ in range(STEPS):
            step(compiled)
        torch.cuda.synchronize()
        print((time.perf_counter() - began) * 1e3 / STEPS, flush=True)


def start(name: str, compiler: str, folder: str) -> subprocess.Popen[str]:
    caches = dict.fromkeys(["TORCHINDUCTOR_CACHE_DIR", "TILEWRIGHT_CACHE_DIR"], os.path.join(folder, name + compiler))
    command, pipe = [sys.executable, __file__, name, compiler], subprocess.PIPE
    return subprocess.Popen(command, env=os.environ | caches, stdin=pipe, stdout=pipe, text=True, bufsize=1)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        servers = {(name, compiler): start(name, compiler, folder) for name in MODELS for compiler in COMPILERS}
        errors = {key: server.stdout.readline().strip() for key, server in servers.items()}
        rounds: dict[tuple[str, str], list[float]] = {key: [] for key in servers if errors[key]}
        for _ in range(ROUNDS):
            for key, times in rounds.items():
                print(file=servers[key].stdin)
                times.append(float(servers[key].stdout.readline()))
        for key, times in rounds.items():
            print(f"{key[0]:12} {key[1]:11} {statistics.median(times):6.2f} ms  {errors[key]}")
        for server in servers.values():
            server.communicate()
    sys.exit(len(rounds) < len(servers))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        serve(*sys.argv[1:])
    else:
        main()
