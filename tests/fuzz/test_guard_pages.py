"""Compiled programs touch no byte outside their arrays, masked and vectorised code included."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import tensorir
from tests.support.guard_pages import guarded_arguments
from tests.support.processes import python_environment
from tests.support.programs import generate

EXAMPLES = int(os.environ.get("TENSORIR_FUZZ_EXAMPLES", 60))
SHARDS = 4


def between_guards(kernel, at_end):
    def call(*arguments):
        copies = guarded_arguments(list(arguments), at_end)
        kernel(*copies)
        for argument, copy in zip(arguments, copies, strict=True):
            if isinstance(argument, np.ndarray):
                argument[...] = copy

    return call


@pytest.mark.parametrize("shard", range(SHARDS))
def test_generated_programs_stay_within_their_arrays(shard):
    for seed in range(shard, EXAMPLES, SHARDS):
        program = generate(seed)
        print(program)  # with -s, the last line before a crash
        kernel = tensorir.build(program.func)
        program.check(between_guards(kernel, at_end=True))
        program.check(between_guards(kernel, at_end=False))


@pytest.mark.parametrize(("at_end", "offset"), [(True, 12), (False, -1)])
def test_one_byte_too_far_is_a_crash(at_end, offset):
    code = (
        "import ctypes, numpy, resource; from tests.support.guard_pages import guarded;"
        f"resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        f"array = guarded(numpy.ones(3, 'f4'), {at_end});"
        f"ctypes.c_char.from_address(array.ctypes.data + {offset}).value"
    )
    variables = python_environment(ASAN_OPTIONS="handle_segv=0")
    status = subprocess.run([sys.executable, "-c", code], env=variables).returncode
    assert -status in (signal.SIGSEGV, signal.SIGBUS)
