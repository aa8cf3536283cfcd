"""From a program to a kernel."""

from typing import Any

from tensorir._core.errors import IRTypeError, IRValueError
from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import PrimFunc
from tensorir.autoscheduler import Choices, autoschedule
from tensorir.driver.files import PathLike
from tensorir.driver.kernel import Kernel
from tensorir.driver.library import Library, Program
from tensorir.target import Target, TargetLike


def build(
    program: Any,
    target: TargetLike = "llvm",
    schedule: str = "auto",
    *,
    records: PathLike | None = None,
) -> Kernel:
    """Compiles a PrimFunc, an IRModule or a Schedule.

    With `schedule="auto"`, a nest that has a parallel, vectorized or unrolled loop is left as it
    is written, and the others are scheduled automatically. With "none", or for a Schedule, all
    loops are compiled as they are written. `records` is a file that `tune` wrote: the automatic
    schedule makes the choices recorded there for this program and CPU, if there are any.
    """
    if isinstance(program, PrimFunc):
        module = IRModule.from_expr(program)
    elif isinstance(program, IRModule):
        module = IRModule(dict(program.named_functions()), program.attrs)  # the user's may change
    elif isinstance(getattr(program, "mod", None), IRModule):
        return build(program.mod, target, "none")
    else:
        raise IRTypeError(
            f"build takes a PrimFunc, an IRModule or a Schedule, not {type(program).__name__}; "
            "te.create_prim_func makes a PrimFunc of tensors"
        )
    if not module:
        raise IRValueError("the module has no function to build")
    cpu = Target.of(target)
    if records is not None and schedule == "auto":
        from tensorir.driver.records import Records  # SQLite would slow everyone's start

        if choices := Records(records).find(module, cpu):
            return build(autoschedule(module, cpu, Choices(choices)), cpu)
    return Kernel(Library.compile(Program(module, schedule), cpu))
