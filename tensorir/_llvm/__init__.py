"""llvmlite, loaded on first use and made safe for threads, `fork` and interpreter exit."""

import atexit
import functools
import os
from collections.abc import Callable
from typing import Any


@functools.cache
def binding() -> Any:
    """The `llvmlite.binding` module, with every target registered."""
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # llvmlite holds this lock, and not the GIL, while LLVM works. A child forked meanwhile would
    # inherit it held, and an exit meanwhile would destroy LLVM's globals under a daemon thread.
    lock = llvm.ffi.lib._lock
    os.register_at_fork(
        before=lock.__enter__, after_in_parent=lock.__exit__, after_in_child=lock.__exit__
    )
    atexit.register(lock.__enter__)
    return llvm


def run_passes(module: Any, machine: Any, pipeline: Callable[[Any], Any]) -> None:
    """Runs the pass manager that `pipeline` makes from a pass builder of level O1."""
    llvm = binding()
    # Each builder leaks 1.5 KB inside llvmlite, so no build may come through here.
    with (
        llvm.create_pipeline_tuning_options(1) as options,
        llvm.create_pass_builder(machine, options) as builder,
    ):
        manager = pipeline(builder)
        try:
            manager.run(module, builder)
        finally:
            # `close` would leak it: the empty `_dispose` of its other base class comes first.
            llvm.NewPassManager._dispose(manager)
            manager.detach()
