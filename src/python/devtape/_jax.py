"""The Framework of JAX: one primitive for all passes, which becomes a custom call of XLA's."""

import ctypes
import functools
import struct
import sys
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ._cache import digest
from ._callee import callee_of
from ._compiler import Toolchain, build_xla_handler
from ._function import Function
from ._jobs import Call, Mode, Sizes, job_for, results_of
from ._rules import Rules
from ._scalars import take_number

_THIS: Any = sys.modules[__name__]

# Its operands are the scalars, as xla.c reads them, and then the tensors.
_pass = Primitive("devtape")
_pass.multiple_results = True


class _Static:
    """A parameter that does not print its source into each jaxpr."""

    def __init__(self, call: Call) -> None:
        self.call = call

    def __hash__(self) -> int:
        return hash(self.call)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Static) and self.call == other.call

    def __repr__(self) -> str:
        return f"{callee_of(self.call.key).name}:{self.call.mode.name.lower()}"


@functools.cache
def _handler(tools: Toolchain) -> tuple[ctypes.CDLL, str]:
    """The library with the handler, and the name under which XLA knows that."""
    path = build_xla_handler(tools, jax.ffi.include_dir())
    library, target = ctypes.CDLL(str(path)), f"devtape_{path.stem}"
    jax.ffi.register_ffi_target(target, jax.ffi.pycapsule(library.dti_py_xla_on_cpu), "cpu")
    jax.ffi.register_ffi_target(target, jax.ffi.pycapsule(library.dti_py_xla_on_gpu), "CUDA")
    return library, target


@functools.cache
def _register(tools: Toolchain, number: int, kernel: int) -> str:
    library, target = _handler(tools)
    if not library.dti_py_xla_register(ctypes.c_int64(number), ctypes.c_void_p(kernel)) & 0xFF:
        raise MemoryError
    return target


def _custom_call(gpu: bool, scalars: Any, *tensors: Any, static: _Static) -> Any:
    call, callee = static.call, callee_of(static.call.key)
    if call.mode == Mode.CURVATURE:
        return _rules([scalars, *tensors], static).curvature(
            lambda like, n: jnp.eye(n, dtype=like.dtype)
        )
    job = job_for(call, tuple(map(dtype_of, tensors[: len(callee.given)])), gpu, False)
    number = int(digest(call.key, job.build)[:15], 16)
    target = _register(callee.program.tools, number, job.kernel)
    made = [jax.ShapeDtypeStruct(shape, dtype) for shape, dtype in job.made]
    results = jax.ffi.ffi_call(target, made)(scalars, *tensors, job=np.array([number, *job.words]))
    return results[: job.result_count]


def _results(_scalars: Any, *tensors: Any, static: _Static) -> list[Any]:
    like = tensors[callee_of(static.call.key).reals[0]]
    whole = like.sharding.update(spec=jax.P())
    return [
        like.update(shape=shape, dtype=np.dtype(dtype), weak_type=False, sharding=whole)
        for shape, dtype in results_of(static.call, dtype_of(like))
    ]


def _alike(operand: Any, axes: frozenset[Any]) -> Any:
    aval = jax.typeof(operand)
    if any(aval.sharding.spec):
        operand = jax.sharding.reshard(operand, aval.sharding.update(spec=jax.P()))
    missing = tuple(axes - aval.manual_axis_type.varying)
    return jax.lax.pcast(operand, missing, to="varying") if missing else operand


def _bind(call: Call, *operands: Any) -> Sequence[Any]:
    """A kernel needs whole arrays. Under shard_map they must also vary over the same axes: JAX
    then knows that the gradient of one that the devices share is the sum of theirs."""
    axes = frozenset().union(*(jax.typeof(x).manual_axis_type.varying for x in operands))
    results: Sequence[Any] = _pass.bind(*(_alike(x, axes) for x in operands), static=_Static(call))
    return results


@functools.lru_cache(1024)
def _compiled(static: _Static) -> Any:
    return jax.jit(functools.partial(_pass.bind, static=static))


def _eagerly(*operands: Any, static: _Static) -> Any:
    with jax.disable_jit(False):
        return _compiled(static)(*operands)


def _rules(operands: Sequence[Any], static: _Static) -> Rules:
    return Rules(static.call, operands[1:], lambda c, t: _bind(c, operands[0], *t), zeros)


def _without_zeros(vectors: Sequence[Any]) -> list[Any]:
    return [None if type(vector) is ad.Zero else vector for vector in vectors]


def _push(operands: Sequence[Any], tangents: Sequence[Any], static: _Static) -> Any:
    results = _pass.bind(*operands, static=static)
    pushed = _rules(operands, static).push(_without_zeros(tangents[1:]))
    nothing = [ad.Zero(jax.typeof(result).to_tangent_aval()) for result in results]
    return results, [zero if t is None else t for t, zero in zip(pushed, nothing, strict=True)]


def _transpose(cotangents: Sequence[Any], *operands: Any, static: _Static) -> list[Any]:
    linear = [ad.is_undefined_primal(operand) for operand in operands[1:]]
    if any(linear[: len(callee_of(static.call.key).given)]):
        raise TypeError(f"{static} is not known to be linear, so it can't be transposed")
    return [None, *_rules(operands, static).pull(_without_zeros(cotangents), linear)]


def _batch(operands: Sequence[Any], axes: Sequence[int | None], static: _Static) -> Any:
    """One launch for each entry of the batch."""
    mapped = {
        k: jnp.moveaxis(operands[k], axis, 0) for k, axis in enumerate(axes) if axis is not None
    }

    def one(entry: dict[int, Any]) -> Any:
        return _pass.bind(*(entry.get(k, whole) for k, whole in enumerate(operands)), static=static)

    results = jax.lax.map(one, mapped)
    return results, [0] * len(results)


_pass.def_impl(_eagerly)
_pass.def_abstract_eval(_results)
ad.primitive_jvps[_pass] = _push
ad.primitive_transposes[_pass] = _transpose
batching.primitive_batchers[_pass] = _batch
for _platform in ("cpu", "cuda"):
    _lowering = mlir.lower_fun(functools.partial(_custom_call, _platform == "cuda"), True)
    mlir.register_lowering(_pass, _lowering, _platform)


def _without_gradient(value: Any, what: str) -> Any:
    def refuse(_primals: Any, _tangents: Any) -> Any:
        raise TypeError(f"{what} has no gradient; make it a dt_array, or use jax.lax.stop_gradient")

    same = jax.custom_jvp(lambda number: number)
    same.defjvp(refuse)
    return same(value)


def _encode(value: Any) -> Any:
    if not isinstance(value, jax.Array):
        bits = struct.pack("=Id" if isinstance(value, float) else "=Iq", 0, value)
        return np.frombuffer(bits, np.uint32)
    words = jax.lax.bitcast_convert_type(value, np.uint32)
    if value.dtype.itemsize == 8:
        return jnp.stack([np.uint32(0), words[0], words[1]])
    high = jnp.where(value < 0, np.uint32(0xFFFFFFFF), np.uint32(0))
    return jnp.stack([np.uint32(value.dtype == np.float32), words, high])


def invoke(function: Function, args: Sequence[Any]) -> Any:
    return function.evaluate(_THIS, args)


def take_tensor(value: Any, what: str, first: Any) -> Any:
    if not isinstance(value, jax.Array | np.ndarray | np.generic):
        raise TypeError(f"{what} must be an array, not {type(value).__name__}")
    return jnp.asarray(value)


def take_scalar(value: Any, what: str, is_float: bool, is_size: bool) -> Any:
    if not isinstance(value, jax.Array):
        return take_number(value, what, is_float)
    if is_size and isinstance(value, jax.core.Tracer):
        raise TypeError(f"{what} decides a shape or the launch, so it must be static")
    if value.ndim or value.dtype.kind not in ("fiubV" if is_float else "iub"):
        raise TypeError(f"{what} must be one {'float' if is_float else 'int'}")
    if not isinstance(value, jax.core.Tracer):
        return take_number(value.item(), what, is_float)
    wide = value.dtype.itemsize == 8
    if is_float:
        return _without_gradient(value.astype(np.float64 if wide else np.float32), what)
    return value if value.dtype.itemsize >= 4 else value.astype(np.int32)


def is_size(size: Any) -> bool:
    return isinstance(size, int)


def dtype_of(tensor: Any) -> str:
    return str(tensor.dtype.name)


def cast(tensor: Any, dtype: str) -> Any:
    return tensor.astype(dtype)


def zeros(like: Any, shape: Sizes) -> Any:
    return jnp.zeros(shape, like.dtype)


def apply(call: Call, tensors: Sequence[Any], scalars: Sequence[Any]) -> Sequence[Any]:
    for _, dtype in results_of(call, "float32"):
        if jax.dtypes.canonicalize_dtype(dtype) != dtype:
            raise TypeError(f"{callee_of(call.key).name}: a result of {dtype} needs jax_enable_x64")
    encoded = [np.zeros(0, np.uint32), *map(_encode, scalars)]
    traced = any(isinstance(value, jax.Array) for value in scalars)
    joined = (jnp if traced else np).concatenate(encoded)
    return _bind(call, joined, *tensors)


def hand_back(result: Any, dtype: str, argument: Any) -> Any:
    return cast(result, dtype) if result.dtype.kind == "f" else result


def to_numpy(tensor: Any) -> Any:
    return np.asarray(tensor)
