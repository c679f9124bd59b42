"""The passes under autograd, forward mode and the transforms of torch.func."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ._callee import callee_of
from ._jobs import Call, Mode, results_of
from ._operator import operands_of, run
from ._rules import Rules
from ._torch_memory import DTYPES, NAMES, Runner, execute, runner_of, zeros

_PLAIN = (Tensor, torch.nn.Parameter)
is_deterministic = torch._C._get_deterministic_algorithms
_has_storage, _is_tracing = torch._C._has_storage, torch._C._is_tracing
_is_transformed = torch._C._are_functorch_transforms_active
_dispatch_modes = torch._C._len_torch_dispatch_stack


def is_plain(tensors: Sequence[Any]) -> bool:
    """Whether nothing traces, transforms or overrides this call, so it may skip the dispatcher."""
    for tensor in tensors:
        if type(tensor) not in _PLAIN or tensor.is_meta or not _has_storage(tensor):
            return False
    return not (
        _is_transformed() or _dispatch_modes() or forward_ad._current_level >= 0 or _is_tracing()
    )


def _pull(
    ctx: Any, call: Call, scalars: Sequence[Any], cotangents: Sequence[Tensor | None]
) -> tuple[Tensor | None, ...]:
    rules = Rules(call, ctx.saved_tensors, lambda c, t: apply(c, t, scalars), zeros)
    return None, *rules.pull(cotangents, ctx.needs_input_grad[1:])


class Direct(NamedTuple):
    """A plain call. If it comes again and again, it has its runners."""

    call: Call
    scalars: Sequence[Any]
    runner: Runner | None
    sweeps: dict[tuple[bool, ...], Runner]  # by what needs a gradient


class _Direct(torch.autograd.Function):
    """For plain calls. A Function that torch.func can transform takes longer to apply."""

    @staticmethod
    def forward(ctx: Any, direct: Direct, *tensors: Tensor) -> Any:
        ctx.direct = call, scalars, runner, _ = direct
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        return tuple(runner.run(tensors, scalars) if runner else execute(call, tensors, scalars))

    @staticmethod
    def backward(ctx: Any, *seeds: Any) -> tuple[Tensor | None, ...]:
        """The usual case goes straight to its runner: all results are real, and have seeds."""
        call, scalars, runner, sweeps = ctx.direct
        if not runner or torch.is_grad_enabled() or not is_plain(seeds) or is_deterministic():
            return _pull(ctx, call, scalars, seeds)
        needed, operands = ctx.needs_input_grad, ctx.saved_tensors + seeds
        sweep = sweeps.get(needed)
        if not sweep:
            active = tuple(at for at, need in enumerate(needed[1:]) if need)
            sweep = runner_of(call._replace(mode=Mode.SWEEP, active=active), operands, False)
            sweeps[needed] = sweep
        sweep.require(operands)
        grads: list[Any] = sweep.run(operands, scalars)
        for at, need in enumerate(needed):
            if not need:
                grads.insert(at, None)
        return tuple(grads)


# What Function.apply does before this only matters to torch.func.
_apply_direct = super(torch.autograd.Function, _Direct).apply  # type: ignore[misc, unused-ignore]


class _Static:
    """Keeps torch.func from looking for tensors in a call and its scalars."""

    def __init__(self, call: Call, scalars: Sequence[Any]) -> None:
        self.call, self.scalars = call, scalars


class _Transformable(torch.autograd.Function):
    @staticmethod
    def forward(static: _Static, *tensors: Tensor) -> Any:
        if is_plain(tensors) and not torch.compiler.is_compiling():
            return tuple(execute(static.call, tensors, static.scalars))
        return tuple(run(*operands_of(static.call, tensors, static.scalars)))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.call, ctx.scalars = inputs[0].call, inputs[0].scalars
        ctx.save_for_backward(*inputs[1:])
        ctx.save_for_forward(*inputs[1:])
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*(t for t in output if not t.is_floating_point()))

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        return _pull(ctx, ctx.call, ctx.scalars, cotangents)

    @staticmethod
    def jvp(ctx: Any, _static: None, *tangents: Tensor | None) -> Any:
        # PyTorch turns forward mode off here, which would lose an outer level's tangents.
        with forward_ad._set_fwd_grad_enabled(torch._C._are_functorch_transforms_active()):
            primals = [
                forward_ad.unpack_dual(tensor, level=0).primal for tensor in ctx.saved_tensors
            ]
            rules = Rules(ctx.call, primals, lambda c, t: apply(c, t, ctx.scalars), zeros)
            return tuple(rules.push(tangents))

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], static: _Static, *tensors: Tensor) -> Any:
        """One launch for each entry. The gradient of each `select` would be as large as all."""
        unbound = [
            [tensor] * info.batch_size if axis is None else tensor.unbind(axis)
            for tensor, axis in zip(tensors, in_dims[1:], strict=True)
        ]
        entries = [apply(static.call, each, static.scalars) for each in zip(*unbound, strict=True)]
        like = tensors[callee_of(static.call.key).reals[0]]
        results = [torch.stack(column) for column in zip(*entries, strict=True)] or [
            like.new_empty((0, *shape), dtype=DTYPES[dtype])
            for shape, dtype in results_of(static.call, NAMES[like.dtype])
        ]
        return tuple(results), (0,) * len(results)


def apply_direct(direct: Direct, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    if torch.is_grad_enabled():
        for tensor in tensors:
            if tensor.requires_grad:
                results: Sequence[Tensor] = _apply_direct(direct, *tensors)
                return results
    call, scalars, runner, _ = direct
    return runner.run(tensors, scalars) if runner else execute(call, tensors, scalars)


def apply(call: Call, tensors: Sequence[Tensor], scalars: Sequence[Any]) -> Sequence[Tensor]:
    if is_plain(tensors) and not torch.compiler.is_compiling():
        return apply_direct(Direct(call, scalars, None, {}), tensors)
    return apply_transformable(call, tensors, scalars)


def apply_transformable(
    call: Call, tensors: Sequence[Tensor], scalars: Sequence[Any]
) -> Sequence[Tensor]:
    results: Sequence[Tensor] = _Transformable.apply(_Static(call, scalars), *tensors)
    return results
