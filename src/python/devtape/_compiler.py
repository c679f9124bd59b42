"""Finding a compiler, and building the C library and files of kernels with it."""

import ctypes
import functools
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ._cache import Library, cached, digest
from ._errors import CompileError

PACKAGE = Path(__file__).resolve().parent
# A wheel holds the C sources; in a checkout they are at its root.
SOURCES = PACKAGE / "c" if (PACKAGE / "c").is_dir() else PACKAGE.parents[2]
NATIVE = PACKAGE / "native"


def _run(command: Sequence[str | Path], text: str = "", start: Path | None = None) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(
            words,
            input=text,
            cwd=start,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise CompileError(f"can't run {words[0]} ({error}); set CC, CXX or NVCC") from error
    if done.returncode:
        raise CompileError(f"{done.stderr}{done.stdout}\nThe command was: {shlex.join(words)}")
    return done.stdout


@functools.cache
def _version(compiler: tuple[str, ...]) -> str:
    return _run([*compiler, "--version"])


def _find_nvcc() -> str | None:
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    places = ["nvcc", *(f"{home}/bin/nvcc" for home in homes if home)]
    return os.environ.get("NVCC") or next(filter(None, map(shutil.which, places)), None)


@functools.cache
def _installed_archs() -> list[str]:
    """The compute capabilities of the GPUs that the driver shows."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count = ctypes.c_int(0)
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    archs = set()
    for device in range(count.value):
        major, minor = ctypes.c_int(), ctypes.c_int()
        driver.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), device)
        archs.add(f"{major.value}{minor.value}")
    return sorted(archs)


def _gpu_archs() -> list[str]:
    if os.environ.get("DEVTAPE_BACKEND") == "cpu":
        return []
    return os.environ.get("DEVTAPE_ARCHS", "").split() or _installed_archs()


@dataclass(frozen=True)
class Toolchain:
    """Commands with their flags. `nvcc` is empty where only the CPU is served."""

    cc: tuple[str, ...]
    cxx: tuple[str, ...]
    nvcc: tuple[str, ...]

    @staticmethod
    def find() -> "Toolchain":
        archs, nvcc = _gpu_archs(), _find_nvcc()
        targets = [f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in archs]
        return Toolchain(
            tuple(shlex.split(os.environ.get("CC") or "cc")),
            tuple(shlex.split(os.environ.get("CXX") or "c++")),
            (nvcc, *targets) if nvcc and archs else (),
        )

    def compiler(self, suffix: str) -> list[str]:
        """The command that compiles a file of that suffix for a shared library."""
        if suffix == ".cu" and self.nvcc:
            command = [*self.nvcc, "-std=c++17", "-O3", "-Xcompiler=-fPIC,-fvisibility=hidden"]
        else:
            start = [*self.cc, "-std=gnu11"] if suffix == ".c" else [*self.cxx, "-std=gnu++17"]
            command = [*start, "-O2", "-fPIC", "-fvisibility=hidden"]
        return [*command, f"-I{SOURCES / 'include'}"]

    def openmp(self) -> list[str]:
        try:
            _run([*self.cc, "-fopenmp", "-x", "c", "-o", os.devnull, "-"], "int main(void){}")
        except CompileError:
            return []
        return ["-fopenmp"]

    def cuda_libraries(self) -> list[str]:
        if not self.nvcc:
            return []
        # nvcc may be a wrapper, so it is asked where it lives. It answers on stderr.
        plan = subprocess.run(
            [self.nvcc[0], "--dryrun", "-c", "any.cu"], capture_output=True, text=True, check=False
        )
        homes = re.findall(r"^#\$ TOP=(.*)$", plan.stderr, re.MULTILINE)
        folders = [f"-L{home}/{name}" for home in homes for name in ("lib64", "lib")]
        return [*folders, "-lcudart_static", "-lstdc++", "-ldl", "-lrt", "-lpthread"]

    def identity(self) -> str:
        versions = [_version(compiler) for compiler in (self.cc, self.nvcc[:1]) if compiler]
        searched = [os.environ.get(n) for n in ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")]
        return digest(self, versions, searched, platform.machine(), platform.libc_ver())


def _compile(command: Sequence[str], source: Path, output: Path, start: Path) -> Path:
    _run([*command, "-MD", "-MF", f"{output}.d", "-c", source, "-o", output], start=start)
    return output


@functools.cache
def build_runtime(tools: Toolchain) -> Path:
    """The C library, with the package's own C. All files of kernels share it."""
    patterns = (SOURCES / "src" / "sources.txt").read_text().split()
    sources = [NATIVE / f"{name}.c" for name in ("arguments", "call", "coverage", "tapes", "text")]
    sources += [
        NATIVE / name for name in (("batch.cu", "cuda.cu") if tools.nvcc else ("no_cuda.c",))
    ]
    sources += [path for pattern in patterns for path in sorted(SOURCES.glob(pattern))]
    # The device's files take longest, so they start first.
    sources = [path for path in reversed(sources) if tools.nvcc or path.suffix == ".c"]
    key = digest(tools.identity(), sources)

    def build(work: Path) -> Path:
        openmp = tools.openmp()
        host = ["-D_GNU_SOURCE", *openmp, *(["-DDTI_WITH_GPU"] if tools.nvcc else [])]

        def compile_one(number: int, source: Path) -> Path:
            command = tools.compiler(source.suffix) + (host if source.suffix == ".c" else [])
            command.append(f"-I{SOURCES / 'src'}")
            if source.name == "context.c":
                # It switches stacks, so it must not claim to work with shadow stacks.
                command.append("-fcf-protection=none")
            return _compile(command, source, work / f"{number}.o", Path.cwd())

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            objects = list(pool.map(compile_one, range(len(sources)), sources))
        library = work / "runtime.so"
        link = [
            *tools.cc,
            "-shared",
            f"-Wl,-z,defs,-soname,libdevtape-{key}.so",
            "-o",
            str(library),
        ]
        _run([*link, *objects, *tools.cuda_libraries(), *openmp, "-pthread", "-lm"])
        return library

    return cached("the C library", key, Path.cwd(), build).path


def build_xla_handler(tools: Toolchain, xla_headers: str) -> Path:
    runtime = build_runtime(tools)
    command = [*tools.compiler(".c"), f"-I{SOURCES / 'src'}", f"-I{xla_headers}"]

    def build(work: Path) -> Path:
        compiled = _compile(command, NATIVE / "xla.c", work / "xla.o", Path.cwd())
        _run([*tools.cc, "-shared", "-Wl,-z,defs", "-o", work / "xla.so", compiled, runtime])
        return work / "xla.so"

    return cached("the handler for XLA", digest(runtime.name, command), Path.cwd(), build).path


@dataclass(frozen=True)
class Source:
    """A user's file as it was read. Relative paths in the flags count from `start`."""

    path: Path
    text: str
    flags: tuple[str, ...]
    start: Path

    def suffix(self, tools: Toolchain) -> str:
        return ".cu" if tools.nvcc else ".c" if self.path.suffix == ".c" else ".cpp"

    def command(self, tools: Toolchain) -> list[str]:
        return [*tools.compiler(self.suffix(tools)), f"-I{self.path.parent}", *self.flags]


def _write(tools: Toolchain, source: Source, text: str, work: Path) -> Path:
    generated = work / f"generated{source.suffix(tools)}"
    generated.write_text(text)
    return generated


def preprocess(tools: Toolchain, source: Source, text: str) -> str:
    with tempfile.TemporaryDirectory() as work:
        generated = _write(tools, source, text, Path(work))
        output = Path(work, "preprocessed")
        _run([*source.command(tools), "-E", generated, "-o", output], start=source.start)
        return output.read_text(errors="replace")


def build_kernels(
    tools: Toolchain, source: Source, text: str, defines: Sequence[str], survey: str
) -> Library:
    """The library of `text`, which stands for the user's file.

    `survey` is a hash of the preprocessed file, since a new header can hide an old one.
    """
    runtime = build_runtime(tools)
    command = [*source.command(tools), *(f"-D{define}" for define in defines)]
    as_cpp = source.suffix(tools) == ".cpp"

    def build(work: Path) -> Path:
        library, generated = work / "kernels.so", _write(tools, source, text, work)
        compiled = _compile(command, generated, work / "kernels.o", source.start)
        link = [*(tools.cxx if as_cpp else tools.cc), "-shared", "-Wl,-z,defs"]
        _run([*link, "-o", library, compiled, runtime, *tools.cuda_libraries(), "-lm"])
        return library

    version = _version(tools.cxx) if as_cpp else ""
    key = digest(runtime.name, command, version, text, source.start, survey)
    switches = "".join(f" -D{define}" for define in defines if define.startswith("DEVTAPE"))
    return cached(source.path.name + switches, key, source.start, build)
