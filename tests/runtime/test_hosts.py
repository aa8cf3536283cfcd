"""Kernels inside someone else's process: failures, threads, signals, fork and exit."""

import ctypes
import gc
import os
import sys
import textwrap
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorir
from tensorir import TensorIRError, te
from tensorir.script import from_source
from tests.support.builders import on_small_stack
from tests.support.processes import run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="looks into /proc or glibc")

PRELUDE = '''
import os, signal, sys, threading, time
import numpy as np
import tensorir
from tensorir.script import from_source

ADD_ONE = from_source("""
@T.prim_func
def main(A: T.Buffer((100_000,)), B: T.Buffer((100_000,))):
    for i in T.parallel(100_000):
        B[i] = A[i] + 1
""")
SPIN = from_source("""
@T.prim_func
def main(state: T.Buffer((8,), "int64")):
    for i in T.parallel(8):
        while state[i] % 2 == 1:
            state[i] = state[i] + 2
""")

def check(kernel):
    a = np.arange(100_000, dtype="f4")
    assert (kernel(a) == a + 1).all()

def when_spinning(state, action):
    """Needs the GIL while the kernel runs."""
    def wait():
        while state.max() < 3:
            time.sleep(0.001)
        action()
    threading.Thread(target=wait).start()
'''


def run_host(code: str, threads: int | str = 3) -> str:
    return run_python(PRELUDE + textwrap.dedent(code), TENSORIR_NUM_THREADS=str(threads)).strip()


FALLIBLE = """
@T.prim_func
def main(A: T.Buffer((64,), "int32"), I: T.Buffer((32, 16), "int32"), size: T.int64,
         B: T.Buffer((32, 16), "int32")):
    for i in T.parallel(32):
        scratch = T.decl_buffer((size,), "int32")
        for j in range(16):
            scratch[size - 1 - j] = I[i, j]
        for j in T.vectorized(16):
            B[i, j] = 1000 // A[scratch[size - 1 - j]]
"""


def bytes_from_malloc() -> int:
    class Statistics(ctypes.Structure):
        _fields_ = [("counts", ctypes.c_size_t * 10)]

    report = ctypes.CDLL(None).mallinfo2
    report.restype = Statistics
    counts = report().counts
    return counts[4] + counts[7]  # mapped, and in use on the heap


@linux_only
@pytest.mark.parametrize(
    ("index", "size", "error"),
    [
        (64, 1 << 20, IndexError),
        (-1, 1 << 20, IndexError),
        (0, 1 << 20, ZeroDivisionError),
        (1, 1 << 55, MemoryError),
        (1, 1 << 61, MemoryError),  # its bytes overflow int64
    ],
)
def test_a_failure_in_a_parallel_loop_raises_and_frees_and_leaves_the_kernel_usable(
    index, size, error
):
    kernel = tensorir.build(from_source(FALLIBLE))
    table, good = np.arange(64, dtype="i4"), np.full((32, 16), 5, "i4")
    before = bytes_from_malloc()
    for attempt in range(320):
        bad = good.copy()
        bad[attempt % 32, 11] = index
        with pytest.raises(error) as caught:
            kernel(table, bad, size)
        assert isinstance(caught.value, TensorIRError)
    kept_for_reuse = min(os.cpu_count(), 32) + 16
    assert bytes_from_malloc() - before < kept_for_reuse * (8 << 20)
    assert (kernel(table, good, 16) == 200).all()


def scaler(factor: int, depth: int = 1) -> tensorir.Kernel:
    a = te.placeholder((50_000,), "int32")

    def element(i):
        value = a[i] * factor
        for step in range(1, depth):
            value = (value ^ step) if step % 2 else value + a[i]
        return value

    return tensorir.build(te.create_prim_func([a, te.compute(a.shape, element)]))


def test_many_threads_build_and_call():
    shared, a = scaler(-1), np.arange(50_000, dtype="i4")

    def is_right(factor):
        own = scaler(factor)
        return all((own(shared(a)) == -factor * a).all() for _ in range(10))

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(is_right, range(12)))


def test_a_small_stack_builds_a_deep_program():
    a = np.arange(50_000, dtype="i4")
    expected = a * 3
    for step in range(1, 1000):
        expected = (expected ^ step) if step % 2 else expected + a
    np.testing.assert_array_equal(on_small_stack(lambda: scaler(3, depth=1000)(a)), expected)


def test_code_is_unloaded_with_its_last_user_and_not_before():
    results = []

    class Owner:
        def __del__(self):
            results.append(self.kernel(np.ones(50_000, "i4"))[0])

    kernel = scaler(7)
    code = weakref.ref(kernel._library.loaded)
    owner = Owner()
    owner.kernel, owner.cycle = kernel, owner
    del kernel, owner
    while gc.collect():
        pass
    assert results == [7]
    assert code() is None


def test_ctrl_c_stops_an_endless_loop_on_any_of_the_threads():
    printed = run_host("""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        spin, add_one = tensorir.build(SPIN), tensorir.build(ADD_ONE)
        for endless in (slice(0, 1), slice(7, 8), slice(None)):
            state = np.zeros(8, "i8")
            state[endless] = 1
            when_spinning(state, lambda: os.kill(os.getpid(), signal.SIGINT))
            try:
                spin(state)
            except KeyboardInterrupt:
                print("stopped")
            check(add_one)
    """)
    assert printed.split() == ["stopped"] * 3


def test_a_signal_handler_may_call_kernels_return_or_raise():
    printed = run_host("""
        long_loop = tensorir.build(from_source('''
        @T.prim_func
        def main(state: T.Buffer((1,), "int64")):
            for i, j in T.grid(2**30, 2**20):
                state[0] = state[0] * 3 + j
        '''))
        add_one, alarms = tensorir.build(ADD_ONE), []

        def on_alarm(*_):
            check(add_one)
            alarms.append(1)
            if len(alarms) == 3:
                raise TimeoutError("third alarm")
            signal.setitimer(signal.ITIMER_REAL, 0.02)

        signal.signal(signal.SIGALRM, on_alarm)
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        try:
            long_loop(np.zeros(1, "i8"))
        except TimeoutError as error:
            print(error)
    """)
    assert printed == "third alarm"


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="its malloc deadlocks after such a fork")
def test_fork_and_exit_while_other_threads_run_and_build():
    printed = run_host("""
        spin, add_one, state = tensorir.build(SPIN), tensorir.build(ADD_ONE), np.ones(8, "i8")

        def build_for_ever():
            while True:
                check(tensorir.build(ADD_ONE))

        threading.Thread(target=spin, args=[state], daemon=True).start()
        threading.Thread(target=build_for_ever, daemon=True).start()
        while state.max() < 3:
            time.sleep(0.001)
        for _ in range(3):
            if (child := os.fork()) == 0:
                check(add_one)
                check(tensorir.build(ADD_ONE))
                os._exit(0)
            print(os.waitpid(child, 0)[1])
    """)
    assert printed.split() == ["0"] * 3


def test_spawned_workers_take_a_kernel():
    printed = run_host("""
        import multiprocessing
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(tensorir.build(ADD_ONE), [np.ones(100_000, "f4")]).sum())
    """)
    assert printed == "200000.0"


@linux_only
def test_the_pool_follows_the_setting_or_else_the_affinity_and_then_sleeps():
    code = """
        add_one = tensorir.build(ADD_ONE)
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        before = set(os.listdir("/proc/self/task"))
        check(add_one)
        ours = set(os.listdir("/proc/self/task")) - before

        def activity():
            time.sleep(0.25)
            return [open(f"/proc/self/task/{thread}/status").read() for thread in ours]

        def is_idle():
            first, second = ([(text.split("State:")[1].split()[0], text.split("voluntary_ctxt")[1])
                              for text in activity()] for _ in range(2))
            return first == second and all(state == "S" for state, _ in second)

        print(len(ours), any(is_idle() for _ in range(20)))
    """
    # One of the threads is the timer that looks for signals.
    assert run_host(code, threads=4) == "4 True"
    assert run_host(code, threads="") == "1 True"
