"""Loads object code into this process."""

import functools
import itertools
from collections.abc import Iterable
from typing import Any

from tensorir import _llvm
from tensorir._core.errors import InternalError
from tensorir._core.runtime.execute import SYMBOLS

# Making a JIT costs several links, but a JIT keeps 9 KB for every library that it ever held.
# So libraries share one in batches, and it is freed with the last of them.
_LIBRARIES_PER_JIT = 32

_serial_numbers = itertools.count()


class LinkError(InternalError):
    """Object code that needs a symbol which this process lacks."""


class LoadedCode:
    """Machine code in memory. It is unloaded when this object is freed."""

    def __init__(self, object_code: bytes, symbols: Iterable[str]) -> None:
        builder = _llvm.binding().JITLibraryBuilder().add_object_img(object_code)
        for name, address in SYMBOLS.items():
            builder.import_symbol(name, address)
        for name in symbols:
            builder.export_symbol(name)
        serial = next(_serial_numbers)
        jit = _jit(serial // _LIBRARIES_PER_JIT)
        try:
            self._library = builder.link(jit, f"kernel{serial}")
        except RuntimeError as error:
            raise LinkError(f"cannot link the generated code: {error}") from None
        self._jit = jit

    def address_of(self, symbol: str) -> int:
        return self._library[symbol]


@functools.lru_cache(maxsize=1)
def _jit(batch: int) -> Any:
    return _llvm.binding().create_lljit_compiler()
