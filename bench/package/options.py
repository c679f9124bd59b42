"""Black-Scholes: the prices, and the gradient by all inputs for a given seed."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import devtape
import numpy as np
import torch

from .timing import KERNELS, Row, median_seconds, require_same

SHAPES = "spot[n], strike[n], expiry[n], market[2] -> price[n]"


def _inputs(n: int) -> list[np.ndarray]:
    """The last is the seed."""
    random = np.random.default_rng(0)
    each = [random.uniform(a, b, n) for a, b in ((5, 30), (10, 40), (0.25, 10), (0.5, 1.5))]
    return [array.astype(np.float32) for array in (*each[:3], np.array([0.02, 0.3]), each[3])]


def _formula(xp: Any, erf: Any) -> Callable[..., Any]:
    def price(spot: Any, strike: Any, expiry: Any, market: Any) -> Any:
        spread, growth = market[1] * xp.sqrt(expiry), market[0] * expiry
        d1 = (xp.log(spot / strike) + growth) / spread + spread / 2
        paid = strike * xp.exp(-growth) * (1 + erf((d1 - spread) * 0.5**0.5))
        return (spot * (1 + erf(d1 * 0.5**0.5)) - paid) / 2

    return price


def in_pytorch(n: int, device: str) -> Iterator[Row]:
    *inputs, seed = (torch.tensor(array, device=device) for array in _inputs(n))
    leaves = [tensor.requires_grad_() for tensor in inputs]

    def step(function: Callable[..., Any]) -> list[Any]:
        price = function(*leaves)
        results = [price.detach(), *torch.autograd.grad(price, leaves, seed)]
        getattr(torch, device).synchronize()
        return results

    def milliseconds(*functions: Callable[..., Any]) -> list[float]:
        for function in functions:
            require_same("black_scholes", [result.cpu() for result in step(function)], want)
        return [1e3 * s for s in median_seconds([partial(step, f) for f in functions], 3)]

    def peak_bytes(function: Callable[..., Any]) -> int:
        """Beside PyTorch's tensors, this counts all else that the GPU loses to the steps."""
        devtape.release_memory()
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved()
        for _ in range(3):
            step(function)
        taken = before - torch.cuda.mem_get_info()[0] - torch.cuda.memory_reserved()
        return int(torch.cuda.max_memory_allocated() + max(taken, devtape.tape_bytes().reserved))

    eager = _formula(torch, torch.erf)
    want = [result.cpu() for result in step(eager)]
    fused = devtape.function(KERNELS, SHAPES, "n", name="fused_options")
    plain = devtape.function(KERNELS, SHAPES, "n", name="plain_options")
    ours, compiled = milliseconds(fused, torch.compile(eager))
    yield Row("fused Black-Scholes, to torch.compile", "ms", ours, compiled, 1)
    taped, eagerly = milliseconds(plain, eager)
    yield Row("fused Black-Scholes, to eager PyTorch", "ms", ours, eagerly, None)
    yield Row("DT_KERNEL Black-Scholes, to eager PyTorch", "ms", taped, eagerly, None)
    if device == "cuda":
        peaks = peak_bytes(fused) / 1e9, peak_bytes(eager) / 1e9
        yield Row("fused peak memory, to eager PyTorch's", "GB", *peaks, 1)
        # The tensors are three inputs, their gradients, the prices and the seed.
        peak, need = peak_bytes(plain), 8 * seed.nbytes + devtape.tape_bytes().needed
        yield Row("DT_KERNEL peak memory, to tensors and tape", "GB", peak / 1e9, need / 1e9, 1.5)
    devtape.release_memory()


def in_jax(n: int) -> Iterator[Row]:
    import jax

    arrays = [jax.numpy.asarray(array) for array in _inputs(n)]

    def step_of(function: Callable[..., Any]) -> Callable[[], Any]:
        @jax.jit
        def step(*inputs: Any) -> list[Any]:
            price, pull = jax.vjp(function, *inputs[:-1])
            return [price, *pull(inputs[-1])]

        return lambda: jax.block_until_ready(step(*arrays))

    fused = step_of(devtape.function(KERNELS, SHAPES, "n", name="fused_options"))
    jitted = step_of(_formula(jax.numpy, jax.lax.erf))
    require_same("black_scholes in JAX", fused(), jitted())
    ours, theirs = median_seconds([fused, jitted], 3)
    yield Row("fused Black-Scholes, to jax.jit", "ms", 1e3 * ours, 1e3 * theirs, 1)
