"""The passes of a kernel, each a pure function of tensors, and the buffers that they take."""

import array
import functools
import math
import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from ._cache import digest
from ._callee import Callee, Coverage, Role, callee_of
from ._errors import CompileError, KernelError
from ._program import Build
from ._runtime import error_of, last_text

MAX_RANK = 6
INTEGER_BYTES = {"bool": 1, "uint8": 1, "int8": 1, "uint16": 2, "int16": 2}
INTEGER_BYTES |= {"uint32": 4, "int32": 4, "int64": 8}

Sizes = tuple[int, ...]


class Mode(IntEnum):
    """Each takes the given tensors x first. Seeds u are for the real results, and directions v and
    w for the active tensors."""

    RUN = 0  # x -> the results
    SWEEP = 1  # x, u -> u J
    TANGENT = 2  # x, v -> J v
    SECOND = 3  # x, u, v -> J v, and the derivative of u J along v
    CHECK = 4  # x -> a text
    TRACE = 5  # x, u -> a text
    CURVATURE = 6  # x, v, w -> the derivative of J v along w; Rules makes it of other passes


class Call(NamedTuple):
    """All of a pass but its tensors and scalars."""

    key: str
    mode: Mode
    active: tuple[int, ...]  # places among the given tensors
    shapes: tuple[Sizes, ...]  # of all tensors of the struct
    launch: Sizes  # the grid, the block, the shared elements, and whether the block is stated


_VALUES, _GRADS, _TANGENTS, _GRAD_TANGENTS = range(4)
_Cell = tuple[int, int]  # a tensor of the struct, and one of its planes
_SWITCHES = {
    Mode.TANGENT: "DEVTAPE_FORWARD",
    Mode.SECOND: "DEVTAPE_SECOND_ORDER",
    Mode.TRACE: "DEVTAPE_TRACE",
}


def _in_plane(plane: int, places: Sequence[int]) -> list[_Cell]:
    return [(k, plane) for k in places]


def _operands_and_results(callee: Callee, call: Call) -> tuple[list[_Cell], list[_Cell]]:
    active, outputs = [callee.given[at] for at in call.active], callee.real_results
    x, u = _in_plane(_VALUES, callee.given), _in_plane(_GRADS, outputs)
    if call.mode == Mode.RUN:
        return x, _in_plane(_VALUES, callee.results)
    if call.mode in (Mode.SWEEP, Mode.TRACE):
        return x + u, _in_plane(_GRADS, active)
    if call.mode == Mode.CHECK:
        return x, _in_plane(_GRADS, active)
    if call.mode == Mode.SECOND:
        results = _in_plane(_TANGENTS, outputs) + _in_plane(_GRAD_TANGENTS, active)
        return x + u + _in_plane(_TANGENTS, active), results
    return x + _in_plane(_GRADS, active), u


def results_of(call: Call, real: str) -> list[tuple[Sizes, str]]:
    """The shape and the dtype of each result."""
    callee = callee_of(call.key)
    _, results = _operands_and_results(callee, call)
    return [(call.shapes[k], callee.tensors[k].dtype or real) for k, _ in results]


def _work(callee: Callee, call: Call, deterministic: bool) -> list[_Cell]:
    """All that the pass writes."""
    written = [k for k, tensor in enumerate(callee.tensors) if tensor.use.role != Role.INPUT]
    reals = [k for k in written if callee.tensors[k].is_real]
    active = [callee.given[at] for at in call.active]
    cells = _in_plane(_VALUES, written + (active if call.mode == Mode.CHECK else []))
    if call.mode != Mode.RUN or deterministic:
        cells += _in_plane(_GRADS, reals + (active if call.mode != Mode.TANGENT else []))
    if call.mode == Mode.SECOND:
        cells += _in_plane(_TANGENTS, reals) + _in_plane(_GRAD_TANGENTS, reals + active)
    return cells


def _refuse_what_would_be_wrong(callee: Callee, call: Call, gpu: bool) -> None:
    if gpu and not callee.program.tools.nvcc:
        raise CompileError(
            f"{callee.name} was compiled for the CPU alone. CUDA tensors need nvcc (on the PATH, "
            "or set NVCC or CUDA_HOME), and DEVTAPE_BACKEND must not be cpu"
        )
    found = callee.program.kernel(callee.name)
    for name in (callee.tensors[callee.given[at]].name for at in call.active):
        if name in found.read_raw and call.mode != Mode.TRACE:
            raise KernelError(
                f"{callee.name} computes with the raw values of '{name}', so the derivative by it "
                "would be 0. In the place of .value[i], use dt_load; or dt_peek, if no derivative "
                "is meant"
            )
    if found.effect and call.mode not in (Mode.RUN, Mode.TRACE):
        raise KernelError(
            f"{callee.name} {found.effect}. Its derivative comes from a second run, which would "
            "compute something else. Pass a seed as an argument, and use dt_random; declare what "
            "is only read as const"
        )


class Job:
    """A dti_py_job. Its buffers are the operands, and then those that the caller makes.

    `dtypes` are those of the given tensors.
    """

    def __init__(
        self, call: Call, dtypes: tuple[str, ...], gpu: bool, deterministic: bool, thread: int = 0
    ) -> None:
        callee = callee_of(call.key)
        _refuse_what_would_be_wrong(callee, call, gpu)
        deterministic = (deterministic or callee.deterministic) and call.mode <= Mode.SECOND
        real = "float64" if dtypes[callee.reals[0]] == "float64" else "float32"
        types = [tensor.dtype or real for tensor in callee.tensors]
        for k, dtype in zip(callee.given, dtypes, strict=True):
            types[k] = types[k] if callee.tensors[k].is_real else callee.tensors[k].dtype or dtype
        operands, results = _operands_and_results(callee, call)
        made = list(dict.fromkeys(results + _work(callee, call, deterministic)))
        self.made = [(call.shapes[k], types[k]) for k, _ in made]
        self.operands = [(call.shapes[k], types[k]) for k, _ in operands]
        self.result_count = len(results)

        identity = int(digest(call.key, call.shapes, call.launch, real)[:15], 16) | 1
        words = [identity, call.mode, deterministic, thread, *call.launch]
        words += [len(callee.scalars), len(callee.tensors), len(operands) + len(results)]
        for k, (shape, dtype) in enumerate(zip(call.shapes, types, strict=True)):
            size = INTEGER_BYTES.get(dtype, 8 if dtype == "float64" else 4)
            words += [callee.tensors[k].use.role, _coverage(callee, call, k), size]
            words += [dtype.startswith("int"), math.prod(shape), len(shape)]
            words += (*shape, *[0] * MAX_RANK)[:MAX_RANK]
            for cell in ((k, plane) for plane in range(4)):
                words.append(operands.index(cell) if cell in operands else -1)
                words.append(len(operands) + made.index(cell) if cell in made else -1)
        self.words = array.array("q", words)

        switch = _SWITCHES.get(call.mode, "")
        exact = "DEVTAPE_DETERMINISTIC" if deterministic and call.mode != Mode.TANGENT else ""
        self.build = Build(real == "float64", tuple(filter(None, (switch, exact))))
        self.kernel = callee.program.address(callee.name, self.build)
        self._runtime = callee.program.runtime
        scalars = "".join("d" if is_float else "q" for is_float in callee.is_float)
        layout = struct.Struct(f"=QQqQ{scalars}{len(operands) + len(made)}Q")
        self._pack = functools.partial(layout.pack, self.kernel, self.words.buffer_info()[0])
        self._run = self._runtime.dti_py_run

    def run(self, device: int, stream: int, scalars: Sequence[Any], buffers: list[int]) -> None:
        """Waits for the work. The device is -1 for the CPU."""
        if status := self._run(self._pack(device, stream, *scalars, *buffers)):
            raise error_of(self._runtime, status)

    def text(self) -> str:
        """What a check or a trace has just found."""
        return last_text(self._runtime)


def _coverage(callee: Callee, call: Call, k: int) -> Coverage:
    """An output that is declared without a signature may be partial, unless it is like an input."""
    coverage = callee.tensors[k].use.coverage
    lengths = [math.prod(call.shapes[callee.given[at]]) for at in callee.reals]
    scatters = len(callee.reals) < len(callee.given)
    unlike = scatters or math.prod(call.shapes[k]) not in lengths
    return Coverage.NO_PART if coverage == Coverage.ALL_PAST_THREADS and unlike else coverage


job_for = functools.lru_cache(1024)(Job)
