"""Carrying out a job on PyTorch's tensors, and on its current stream."""

import functools
import operator
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._callee import callee_of
from ._errors import KernelError
from ._jobs import INTEGER_BYTES, Call, Job, Mode, Sizes, job_for
from ._rules import Rules
from ._runtime import release_memory

DTYPES = {
    n: getattr(torch, n) for n in (*INTEGER_BYTES, "float32", "float64", "float16", "bfloat16")
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}

kind_of = operator.attrgetter("shape", "dtype", "device")
_empty_like = torch.empty_like


def zeros(like: Tensor, shape: Sizes) -> Tensor:
    return torch.zeros(shape, dtype=like.dtype, device=like.device)


def _identity(like: Tensor, size: int) -> Tensor:
    return torch.eye(size, dtype=like.dtype, device=like.device)


class Runner:
    """A job on one device. A small call spends most of its time in Python, so all that can be is
    worked out beforehand."""

    def __init__(self, job: Job, device: torch.device) -> None:
        self._job, self._device = job, device.index if device.type == "cuda" else -1
        self._operands = [(shape, DTYPES[dtype], device) for shape, dtype in job.operands]
        # empty_like takes half as long as the other ways to make a tensor.
        self._made = [
            (job.operands.index(made) if made in job.operands else None, made[0], DTYPES[made[1]])
            for made in job.made
        ]

    def require(self, tensors: Sequence[Tensor]) -> None:
        """A traced program may be given other tensors than its sizes were worked out for, and saved
        tensors may have been given other data."""
        found = [*map(kind_of, tensors)]
        if found != self._operands:
            raise ValueError(f"the kernel's call was made for {self._operands}, and got {found}")

    def run(self, tensors: Sequence[Tensor], scalars: Sequence[Any]) -> list[Tensor]:
        dense, buffers = [], []
        for tensor in tensors:
            # PyTorch leaves some negations, and some zeros, undone until an operator needs them.
            address = tensor.data_ptr()
            if not address or tensor.is_neg() or not tensor.is_contiguous():
                tensor = tensor.new_empty(tensor.shape).copy_(tensor)
                address = tensor.data_ptr()
            dense.append(tensor)
            buffers.append(address)
        made = []
        for at, shape, dtype in self._made:
            new = dense[0].new_empty(shape, dtype=dtype) if at is None else _empty_like(dense[at])
            made.append(new)
            buffers.append(new.data_ptr())
        job, device = self._job, self._device
        stream = torch._C._cuda_getCurrentRawStream(device) if device >= 0 else 0
        try:
            job.run(device, stream, scalars, buffers)
        except MemoryError:
            # What PyTorch keeps for later may be what the tape lacks.
            release_memory()
            torch.cuda.empty_cache()
            try:
                job.run(device, stream, scalars, buffers)
            except MemoryError as error:
                release_memory()
                raise torch.OutOfMemoryError(str(error)) from None
        return made[: job.result_count]


_runner_for = functools.lru_cache(1024)(Runner)


def runner_of(call: Call, tensors: Sequence[Tensor], deterministic: bool) -> Runner:
    dtypes = tuple([NAMES[tensor.dtype] for tensor in tensors[: len(callee_of(call.key).given)]])
    device = tensors[0].device
    runner = _runner_for(job_for(call, dtypes, device.type == "cuda", deterministic), device)
    runner.require(tensors)
    return runner


def execute(call: Call, tensors: Sequence[Tensor], scalars: Sequence[Any]) -> list[Tensor]:
    if call.mode == Mode.CURVATURE:
        return Rules(call, tensors, lambda c, t: execute(c, t, scalars), zeros).curvature(_identity)
    if torch.are_deterministic_algorithms_enabled():
        try:
            return runner_of(call, tensors, True).run(tensors, scalars)
        except KernelError as error:
            lenient = torch.is_deterministic_algorithms_warn_only_enabled()
            if not lenient or "deterministic" not in str(error):
                raise
            warnings.warn(f"this call is not deterministic: {error}", stacklevel=2)
    return runner_of(call, tensors, False).run(tensors, scalars)
