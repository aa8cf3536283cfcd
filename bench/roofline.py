"""The least time that this machine needs for a kernel's arithmetic, and to move its arrays."""

import ctypes
import functools
import operator
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tensorir
from tensorir import te, tir
from tensorir._core.runtime.execute import thread_count
from tensorir.codegen import backend
from tensorir.codegen.link import LoadedCode
from tensorir.target import Target

_CHAINS = 12  # of multiply-adds: enough to hide their latency, and they fit 16 registers
_LINE = 16  # float32 values in a cache line
_MOST_READS_PER_WRITE = 32


def least_seconds(flops: int, inputs: list[np.ndarray], output: np.ndarray) -> float:
    arithmetic = flops * output.itemsize / 4 / peak_flops() if flops else 0
    return max(arithmetic, streaming_seconds(sum(x.nbytes for x in inputs), output.nbytes))


@functools.cache
def peak_flops() -> float:
    """In float32, on all threads. It is LLVM text, so that the compiler under test has no say."""
    target = Target.of("llvm")
    lanes, chains, trips = target.vector_bits // 32, range(_CHAINS), 5_000_000
    vector = f"<{lanes} x float>"
    step = f"call {vector} @llvm.fmuladd.v{lanes}f32"
    lines = [
        f"declare {vector} @llvm.fmuladd.v{lanes}f32({vector}, {vector}, {vector})",
        "define void @spin(ptr %memory) {\nentry:",
        *(f"%start{i} = load volatile {vector}, ptr %memory, align 4" for i in [*chains, "_x"]),
        "br label %loop\nloop:\n%trip = phi i64 [0, %entry], [%next, %loop]",
        *(f"%old{i} = phi {vector} [%start{i}, %entry], [%new{i}, %loop]" for i in chains),
        *(
            f"%new{i} = {step}({vector} %old{i}, {vector} %start_x, {vector} %start_x)"
            for i in chains
        ),
        f"%next = add i64 %trip, 1\n%more = icmp ult i64 %next, {trips}",
        "br i1 %more, label %loop, label %exit\nexit:",
        *(f"store volatile {vector} %new{i}, ptr %memory, align 4" for i in chains),
        "ret void\n}",
    ]
    code = LoadedCode(backend.object_code("\n".join(lines), target), ["spin"])
    spin = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(code.address_of("spin"))
    threads, seconds = thread_count(), []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(20):
            memory = np.full((threads, lanes), 0.3, np.float32)
            start = time.perf_counter()
            list(pool.map(spin, [row.ctypes.data for row in memory]))
            seconds.append(time.perf_counter() - start)
    return 2 * lanes * _CHAINS * trips * threads / min(seconds)


def streaming_seconds(read_bytes: int, written_bytes: int) -> float:
    """The best time of a loop that reads and writes as much, so from the same level of cache."""
    reads = min(max(round(read_bytes / written_bytes), 1), _MOST_READS_PER_WRITE)
    lines = max((read_bytes + written_bytes) // (reads + 1) // (4 * _LINE), 1)
    source = aligned(np.ones((lines, reads, _LINE), np.float32))
    sink = aligned(np.ones((lines, _LINE), np.float32))
    return min(kernel.benchmark(source, sink, seconds=0.05).min for kernel in _streams(reads))


@functools.cache
def _streams(reads: int) -> list[tensorir.Kernel]:
    """On one thread, and on all."""
    source = te.placeholder((te.var("lines"), reads, _LINE))
    sink = te.compute(
        (source.shape[0], _LINE),
        lambda i, j: functools.reduce(operator.add, [source[i, k, j] for k in range(reads)]),
        "sink",
    )
    schedule = tir.Schedule(te.create_prim_func([source, sink]))
    lines, lanes = schedule.get_loops("sink")
    schedule.vectorize(lanes)
    serial = tensorir.build(schedule)
    schedule.parallel(lines)
    return [serial, tensorir.build(schedule)]


def aligned(values: np.ndarray) -> np.ndarray:
    """A copy on a cache line, as PyTorch allocates. NumPy's own placement varies by run."""
    memory = np.empty(values.nbytes + 64, np.uint8)
    array = np.ndarray(values.shape, values.dtype, memory, -memory.ctypes.data % 64)
    array[...] = values
    return array
