"""`torch.compile` against eager PyTorch. With no GPU, Inductor's kernels for CPU tensors run in the simulator."""

import importlib.util
import os

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")


@pytest.mark.parametrize(
    "name, workers", [("transformer", 2), ("resnet", 1), ("operators", 1), ("users_kernels", 1), ("users_kernels", 2)]
)
def test_it_matches_eager(dev, run_python, tmp_path, name, workers):
    source = f"""
        import tilewright
        tilewright.compat.install()
        import compiled_models
        from torch._inductor import async_compile

        if {workers} > 1:
            pool = async_compile.AsyncCompile
            pool.use_process_pool()
            pool.wait_pool_ready()
            assert pool.use_process_pool()
        compiled_models.{name}()
    """
    variables = {
        "TORCHINDUCTOR_CACHE_DIR": tmp_path,
        "TORCHINDUCTOR_COMPILE_THREADS": workers,
        "TILEWRIGHT_CACHE_DIR": tmp_path,
    }
    if dev.is_simulated:
        variables["TILEWRIGHT_SIMULATE"] = os.environ.get("TILEWRIGHT_SIMULATE") or "sm_90a"
    run_python(source, **variables)
    assert list(tmp_path.glob("*.kernel"))
