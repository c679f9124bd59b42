"""A kernel as a function, for any framework."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._callee import Callee, callee_of
from ._framework import Framework, framework_of
from ._jobs import INTEGER_BYTES, MAX_RANK, Call, Mode
from ._layout import Layout
from ._runtime import Kind
from ._shapes import Shape

_REALS = ("float32", "float64", "float16", "bfloat16")


class Prepared(NamedTuple):
    """A call whose arguments are checked, in the order of the struct and in its precision."""

    call: Call
    tensors: list[Any]
    scalars: list[Any]
    dtype: str  # of the results


class Function:
    """`function` and `load` make these. Several results come as a tuple."""

    def __init__(self, callee: Callee, layout: Layout) -> None:
        self.callee, self.layout = callee, layout
        self._given = [callee.tensors[k] for k in callee.given]
        self.tensor_places = [layout.parameters.index(tensor.name) for tensor in self._given]
        sizing = layout.sizing
        self.size_places = None if sizing is None else list(map(layout.parameters.index, sizing))
        returned = [callee.tensors[k].name for k in callee.results]
        self.result_order = [returned.index(name) for name in layout.results]
        self.memo: dict[Any, Any] = {}  # for a framework to remember its calls by
        # Places in the struct's order, of the real arguments and results in the caller's order.
        self._real_given = sorted(callee.reals, key=lambda at: self.tensor_places[at])
        reals = [callee.tensors[k].name for k in callee.real_results]
        self._real_results = [reals.index(name) for name in layout.results if name in reals]

    def __repr__(self) -> str:
        return f"<devtape.Function {self.callee.name}({', '.join(self.layout.parameters)})>"

    def __deepcopy__(self, _memo: object) -> "Function":
        return self

    def __copy__(self) -> "Function":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.callee.key, self.layout)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs or len(args) != len(self.layout.parameters):
            args = self._bind(args, kwargs)
        return framework_of(args).invoke(self, args)

    def vjp(self, seeds: Any, /, *args: Any, **kwargs: Any) -> Any:
        """The gradients by all real tensors, from a seed for each real result."""
        order, places = self._real_results, self.callee.real_results
        return self._product(Mode.SWEEP, seeds, order, places, self._bind(args, kwargs))

    def jvp(self, tangents: Any, /, *args: Any, **kwargs: Any) -> Any:
        """The tangents of the real results, from one for each real tensor. None means zeros."""
        order = [self.callee.reals.index(at) for at in self._real_given]
        places = [self.callee.given[at] for at in self.callee.reals]
        return self._product(Mode.TANGENT, tangents, order, places, self._bind(args, kwargs))

    def check(self, /, *args: Any, **kwargs: Any) -> str:
        """Compares the gradient with finite differences, on the CPU. Returns the verdict, or raises
        it as a KernelError if the gradient is wrong."""
        return self._inspect(Mode.CHECK, 0, self._bind(args, kwargs))

    def trace(self, thread: int, /, *args: Any, **kwargs: Any) -> str:
        """One thread's operations on the CPU, with their adjoints for the sum of all results. It
        names the first NaN, and raises a KernelError for a data race."""
        return self._inspect(Mode.TRACE, thread, self._bind(args, kwargs))

    def operands(self, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """What this call passes to torch.ops.devtape.run; for torch.library.opcheck."""
        from . import pytorch
        from ._operator import operands_of

        return operands_of(*self.prepare(pytorch, self._bind(args, kwargs))[:3])

    def evaluate(self, framework: Framework, args: Sequence[Any]) -> Any:
        call, tensors, scalars, dtype = self.prepare(framework, args)
        results = framework.apply(call, tensors, scalars)
        return self._hand_back(framework, [results[k] for k in self.result_order], dtype, args)

    def prepare(self, framework: Framework, args: Sequence[Any]) -> Prepared:
        callee, layout = self.callee, self.layout
        given = dict(zip(layout.parameters, args, strict=True))
        first = None
        for tensor in self._given:
            given[tensor.name] = framework.take_tensor(
                given[tensor.name], self._what(tensor.name), first
            )
            first = given[self._given[0].name]
        tensors, dtype = self._cast(framework, [given[tensor.name] for tensor in self._given])
        for name, is_float in zip(callee.scalars, callee.is_float, strict=True):
            if name in given:
                is_size = layout.sizing is not None and name in layout.sizing
                given[name] = framework.take_scalar(
                    given[name], self._what(name), is_float, is_size
                )
        shapes, derived, launch = layout.resolve(given)
        for tensor in callee.tensors:
            shapes[tensor.name] = self._sizes(
                framework, shapes[tensor.name], f"the shape of '{tensor.name}'"
            )
            if tensor.kind in (Kind.TENSOR, Kind.INTEGERS) and len(shapes[tensor.name]) > MAX_RANK:
                raise ValueError(f"{self._what(tensor.name)} has more than {MAX_RANK} axes")
        in_order = tuple([shapes[tensor.name] for tensor in callee.tensors])
        call = Call(callee.key, Mode.RUN, (), in_order, self._flatten(framework, launch))
        scalars = [derived[name] if name in derived else given[name] for name in callee.scalars]
        return Prepared(call, tensors, scalars, dtype)

    def _what(self, name: str) -> str:
        return f"{self.callee.name}: '{name}'"

    def _bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        parameters = self.layout.parameters
        rest = parameters[len(args) :]
        if len(args) > len(parameters) or sorted(kwargs) != sorted(rest):
            raise TypeError(f"{self.callee.name} takes ({', '.join(parameters)})")
        return (*args, *[kwargs[name] for name in rest])

    def _cast(self, framework: Framework, tensors: list[Any]) -> tuple[list[Any], str]:
        """Half precision is computed in float32. Also returns the dtype of the results."""
        dtypes = [framework.dtype_of(tensor) for tensor in tensors]
        first = dtypes[self.callee.reals[0]]
        real, result, cast = "float64" if first == "float64" else "float32", first, []
        for field, tensor, dtype in zip(self._given, tensors, dtypes, strict=True):
            what = self._what(field.name)
            if field.is_real and dtype not in _REALS:
                raise TypeError(f"{what} must have a floating-point dtype, not {dtype}")
            if field.is_real and (dtype == "float64") != (first == "float64"):
                raise TypeError(f"{what} must be {real}, not {dtype}")
            if not field.is_real and dtype not in ([field.dtype] if field.dtype else INTEGER_BYTES):
                raise TypeError(f"{what} must be {field.dtype or 'integers'}, not {dtype}")
            result = real if field.is_real and dtype != first else result
            cast.append(framework.cast(tensor, real) if field.is_real and dtype != real else tensor)
        return cast, result

    def _sizes(self, framework: Framework, sizes: Sequence[Any], what: str) -> tuple[int, ...]:
        taken = []
        for size in sizes:
            if not framework.is_size(size) and not hasattr(size, "__index__"):
                raise TypeError(f"{self.callee.name}: {what} has {size!r} in place of an integer")
            taken.append(size if framework.is_size(size) else operator.index(size))
            if taken[-1] < 0:
                raise ValueError(f"{self.callee.name}: {what} has a negative size")
        return tuple(taken)

    def _flatten(self, framework: Framework, launch: object) -> tuple[int, ...]:
        if not isinstance(launch, Shape) or len(launch.grid) != 3 or len(launch.block) != 3:
            raise TypeError(f"{self.callee.name}: make the launch with threads, blocks or grid")
        sizes = (*launch.grid, *launch.block, launch.shared, int(launch.stated))
        return self._sizes(framework, sizes, "the launch")

    def _hand_back(
        self, framework: Framework, results: list[Any], dtype: str, args: Sequence[Any]
    ) -> Any:
        argument = args[self.tensor_places[0]]
        results = [framework.hand_back(result, dtype, argument) for result in results]
        return results[0] if len(results) == 1 else tuple(results)

    def _product(
        self, mode: Mode, vectors: Any, order: list[int], places: list[int], args: Sequence[Any]
    ) -> Any:
        """`order` says which of the tensors at `places` each vector is for."""
        callee = self.callee
        vectors = list(vectors) if isinstance(vectors, tuple | list) else [vectors]
        framework = framework_of([*args, *vectors])
        call, tensors, scalars, dtype = self.prepare(framework, args)
        names = [callee.tensors[places[at]].name for at in order]
        if len(vectors) != len(names):
            raise TypeError(f"{callee.name} needs a vector for each of ({', '.join(names)})")
        like, taken = tensors[callee.reals[0]], {}
        # A tensor that has no tangent is a constant.
        sparse = mode == Mode.TANGENT and any(vector is not None for vector in vectors)
        for at, name, vector in zip(order, names, vectors, strict=True):
            if sparse and vector is None:
                continue
            what, shape = f"{callee.name}: the vector for '{name}'", call.shapes[places[at]]
            vector = framework.zeros(like, shape) if vector is None else vector
            vector = framework.take_tensor(vector, what, like)
            if tuple(vector.shape) != shape or framework.dtype_of(vector) not in _REALS:
                raise ValueError(f"{what} must be real numbers of the shape {shape}")
            taken[at] = framework.cast(vector, framework.dtype_of(like))
        active = [callee.reals[at] for at in sorted(taken)] if sparse else callee.reals
        call = call._replace(mode=mode, active=tuple(active))
        results = framework.apply(call, tensors + [taken[at] for at in sorted(taken)], scalars)
        reals = [callee.reals.index(at) for at in self._real_given]
        returned = [results[k] for k in (reals if mode == Mode.SWEEP else self._real_results)]
        return self._hand_back(framework, returned, dtype, args)

    def _inspect(self, mode: Mode, thread: int, args: Sequence[Any]) -> str:
        from . import _arrays

        framework = framework_of(args)
        call, tensors, scalars, _ = self.prepare(framework, args)
        call = call._replace(mode=mode, active=tuple(self.callee.reals))
        return _arrays.inspect(call, list(map(framework.to_numpy, tensors)), scalars, thread)


def _restore(key: str, layout: Layout) -> Function:
    return Function(callee_of(key), layout)
