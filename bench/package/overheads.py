"""What a call costs beside its kernel, and what an edit costs."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import devtape
import torch

from .timing import KERNELS, Row, median_seconds, require_same

# The constant is new each time, so that no cache has the kernel.
EDITED = """
import sys, time, devtape, torch
x = torch.ones(256, device=sys.argv[1], requires_grad=True)
x.sin().sum().backward()
start, factor = time.perf_counter(), 1 + time.time() % 1
scale = devtape.function('''
  typedef struct { dt_array x, y; } args;
  DT_KERNEL(scale, args, t, a) {
    dt_store(t, a->y, dt_index(t), dt_scale(t, dt_sin(t, dt_load(t, a->x, dt_index(t))), %r));
  }''' % factor, "x[n] -> y[n]", "n")
(slopes,) = torch.autograd.grad(scale(x).sum(), x)
torch.testing.assert_close(slopes, factor * x.grad)
print(time.perf_counter() - start)
"""


def small_calls(device: str) -> Iterator[Row]:
    sine = devtape.function(KERNELS, "x[n] -> y[n]", "n", name="sine")
    x, seed = torch.rand(2, 256, device=device)
    leaf, wait = x.clone().requires_grad_(), getattr(torch, device).synchronize

    def forward(function: Callable[..., Any]) -> Any:
        y = function(x)
        wait()
        return y

    def both(function: Callable[..., Any]) -> Any:
        (slopes,) = torch.autograd.grad(function(leaf), leaf, seed)
        wait()
        return slopes

    def row(name: str, step: Callable[[Any], Any]) -> Row:
        require_same(name, [step(sine).cpu()], [step(torch.sin).cpu()])
        ours, theirs = median_seconds([lambda: step(sine), lambda: step(torch.sin)], 200)
        return Row(name, "us", 1e6 * ours, 1e6 * theirs, 3)

    yield row("256 elements, to torch.sin and a wait", forward)
    yield row("the same with the backward pass", both)


def edit(device: str) -> Iterator[Row]:
    start = time.perf_counter()
    seconds = float(subprocess.check_output([sys.executable, "-c", EDITED, device]))
    whole = time.perf_counter() - start
    yield Row("from an edit to a gradient, to 4 s", "s", seconds, 4, 1)
    yield Row("the same with the start of Python and PyTorch", "s", whole, 4, None)
