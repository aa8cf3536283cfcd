"""The worst error of each one-argument float32 function, over all 2^32 inputs.

    python -m bench.accuracy [--stride 257] [--target "llvm -mcpu=haswell"] [exp tanh ...]

The exit status is 1 if a function is off by more than 4 ULP, or has a wrong special value.
"""

import argparse
import sys

import numpy as np
from tqdm import tqdm

from tests.support.maths import (
    MAX_ULP,
    UNARY,
    compile_elementwise,
    operation,
    reference,
    ulp_errors,
)

CHUNK = 1 << 14  # small enough for the temporaries to stay in cache


def worst_error(name: str, target: str, stride: int) -> tuple[float, np.float32]:
    """The largest error in ULP, and an input that has it."""
    function = compile_elementwise(operation(name), ["float32"], target)
    worst = (0.0, np.float32(0))
    for start in tqdm(range(0, 1 << 32, CHUNK * stride), name, leave=False, disable=None):
        bits = np.arange(start, min(start + CHUNK * stride, 1 << 32), stride)
        x = bits.astype("uint32").view("float32")
        errors = ulp_errors(function(x), reference(name, x))
        worst = max(worst, (errors.max(), x[errors.argmax()]))
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="function", help=", ".join(UNARY))
    parser.add_argument("--stride", type=int, default=1, help="try every so-manyth bit pattern")
    parser.add_argument("--target", default="llvm")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(UNARY):
        parser.error(f"there is no function {', '.join(sorted(unknown))}")
    if arguments.stride < 1:
        parser.error("the stride must be at least 1")

    print(f"{arguments.target}: {len(range(0, 1 << 32, arguments.stride)):,} inputs each")
    passed = True
    for name in arguments.names or UNARY:
        error, x = worst_error(name, arguments.target, arguments.stride)
        print(f"{name:8} {error:5.2f} ULP at {x!s}", flush=True)
        passed &= error <= MAX_ULP
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
