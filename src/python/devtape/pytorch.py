"""The Framework of PyTorch. Importing it registers the operator of exported programs."""

import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _autograd, _operator, _torch_memory
from ._autograd import Direct, apply_direct, is_deterministic, is_plain
from ._framework import prefer
from ._function import Function
from ._jobs import Call, Sizes
from ._scalars import take_number
from ._torch_memory import DTYPES, NAMES, kind_of, runner_of

_THIS: Any = sys.modules[__name__]
_REMEMBERED = 256


def take_tensor(value: Any, what: str, first: Any) -> Any:
    if not isinstance(value, Tensor) or value.layout != torch.strided or value.is_nested:
        raise TypeError(f"{what} must be a dense tensor")
    if value.device.type not in ("cpu", "cuda", "meta") or (value.is_cuda and torch.version.hip):
        raise ValueError(f"{what} must be on the CPU or on CUDA, not on {value.device}")
    if first is not None and value.device != first.device:
        raise ValueError(f"{what} must be on {first.device}, not on {value.device}")
    return value


def take_scalar(value: Any, what: str, is_float: bool, is_size: bool) -> Any:
    symbolic = (torch.SymInt, torch.SymFloat) if is_float else (torch.SymInt,)
    if isinstance(value, symbolic):
        return value
    if torch.compiler.is_compiling() and isinstance(value, (int, float) if is_float else int):
        return value if is_float else torch.sym_int(value)
    return take_number(value, what, is_float)


def is_size(size: Any) -> bool:
    return isinstance(size, (int, torch.SymInt))


def dtype_of(tensor: Any) -> str:
    return NAMES[tensor.dtype] if tensor.dtype in NAMES else str(tensor.dtype)


def cast(tensor: Any, dtype: str) -> Any:
    return tensor.to(DTYPES[dtype])


def zeros(like: Any, shape: Sizes) -> Any:
    return _torch_memory.zeros(like, shape)


def apply(call: Call, tensors: Sequence[Any], scalars: Sequence[Any]) -> Sequence[Any]:
    if not torch.compiler.is_dynamo_compiling():
        return _autograd.apply(call, tensors, scalars)
    from ._dynamo import apply_packed

    results: Sequence[Tensor] = apply_packed(*_operator.operands_of(call, tensors, scalars))
    return results


def hand_back(result: Any, dtype: str, argument: Any) -> Any:
    """Under autocast a kernel counts among the operators that stay in float32."""
    if not result.is_floating_point() or result.dtype == DTYPES[dtype]:
        return result
    autocast = not result.is_meta and torch.is_autocast_enabled(result.device.type)
    return result if autocast else cast(result, dtype)


def to_numpy(tensor: Any) -> Any:
    return tensor.numpy(force=True)


def _remember(function: Function, args: Sequence[Any], key: object) -> Any:
    """Returns None if tensors have to be cast."""
    call, tensors, scalars, _ = function.prepare(_THIS, args)
    if any(args[at] is not t for at, t in zip(function.tensor_places, tensors, strict=True)):
        return None
    callee, parameters = function.callee, function.layout.parameters
    passed = [
        (k, parameters.index(name), f"{callee.name}: '{name}'", callee.is_float[k])
        for k, name in enumerate(callee.scalars)
        if name in parameters
    ]
    if len(function.memo) >= _REMEMBERED:
        function.memo.clear()
    known = function.memo[key] = Direct(call, scalars, runner_of(call, tensors, False), {}), passed
    return known


def invoke(function: Function, args: Sequence[Any]) -> Any:
    """A plain call with the sizes of an earlier one needs few of its checks again."""
    if torch.compiler.is_compiling() or function.size_places is None:
        return function.evaluate(_THIS, args)
    tensors = [*map(args.__getitem__, function.tensor_places)]
    if not is_plain(tensors) or is_deterministic():
        return function.evaluate(_THIS, args)
    key: tuple[object, ...] = (*map(kind_of, tensors),)
    for at in function.size_places:
        key += (args[at] if type(args[at]) is int else object(),)
    known = function.memo.get(key) or _remember(function, args, key)
    if not known:
        return function.evaluate(_THIS, args)
    direct, passed = known
    if passed:
        scalars = direct.scalars.copy()
        for k, at, what, is_float in passed:
            scalars[k] = take_number(args[at], what, is_float)
        direct = Direct(direct.call, scalars, direct.runner, direct.sweeps)
    results = apply_direct(direct, tensors)
    return results[0] if len(results) == 1 else tuple([results[k] for k in function.result_order])


prefer(Tensor, _THIS)
