"""Every error that tensorir raises. Each is also the builtin that fits it."""


class TensorIRError(Exception):
    """The root of every error."""


class IRTypeError(TensorIRError, TypeError):
    """Types that do not go together, in IR or in a kernel's arguments."""


class IRValueError(TensorIRError, ValueError):
    """A value, shape or program that makes no sense."""


class LimitError(IRValueError):
    """Input past a documented limit."""


class UnsupportedError(TensorIRError, NotImplementedError):
    """A well-formed program that the chosen target cannot run."""


class OutOfBoundsError(TensorIRError, IndexError):
    """An access outside a buffer, found at build or at run time."""


class DivisionByZeroError(TensorIRError, ZeroDivisionError):
    """An integer division by zero."""


class AllocationError(TensorIRError, MemoryError):
    """A temporary that could not be allocated."""


class AssertError(TensorIRError, AssertionError):
    """An assert statement of the program failed."""


class ScheduleError(TensorIRError, ValueError):
    """A schedule primitive that was refused. The schedule is as it was."""


class InternalError(TensorIRError):
    """A bug in tensorir, never the user's fault."""


# What compiled code can raise, by the name that `T.checked` and a kernel's failure table use.
RUNTIME_ERRORS: dict[str, type[TensorIRError]] = {
    "IndexError": OutOfBoundsError,
    "ZeroDivisionError": DivisionByZeroError,
    "MemoryError": AllocationError,
    "AssertionError": AssertError,
    "ValueError": IRValueError,
}
