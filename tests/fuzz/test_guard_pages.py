"""The guard pages that the fuzzer relies on do catch a stray access."""

import signal
import subprocess
import sys

import pytest

from tests.support.processes import python_environment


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
