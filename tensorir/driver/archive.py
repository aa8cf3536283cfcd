"""The file that a kernel is saved in, which is also what it pickles as.

    bytes 0-7     "TENSORIR"
    bytes 8-11    format version, little-endian
    bytes 12-43   SHA-256 of all that follows
    bytes 44-51   length of the manifest, little-endian
    the manifest, in JSON, and then the object code

Of the manifest, "program" (TVMScript), "schedule" and "function" must stay readable for ever.
"code" and the object code are only a cache, which the release named in "producer" alone may use.
"""

import dataclasses
import hashlib
import json
import struct
from typing import Any

from tensorir._core.errors import IRValueError
from tensorir._core.runtime.signature import Signature
from tensorir._core.version import __version__
from tensorir.driver.library import Library, MachineCode, Program
from tensorir.target import Target

FORMAT_VERSION = 1
# Raise this with any change to the slots, to the signature table or to runtime.c's functions.
ABI_VERSION = 1
PRODUCER = f"tensorir {__version__}, ABI {ABI_VERSION}"

_MAGIC = b"TENSORIR"
_HEADER = struct.Struct("<8sI32s")
_LENGTH = struct.Struct("<Q")


def pack(library: Library, function: str | None) -> bytes:
    code = library.code
    manifest = {
        "program": library.program.text,
        "schedule": library.program.schedule,
        "function": function,
        "producer": PRODUCER,
        "code": {
            "target": {**dataclasses.asdict(code.target), "features": sorted(code.target.features)},
            "symbols": code.symbols,
            "signatures": code.signatures,
            "failures": code.failures,
        },
    }
    text = json.dumps(manifest).encode()
    body = _LENGTH.pack(len(text)) + text + code.object_code
    return _HEADER.pack(_MAGIC, FORMAT_VERSION, hashlib.sha256(body).digest()) + body


def unpack(data: bytes, origin: str) -> tuple[Library, str | None]:
    """The library, rebuilt for this CPU if its code cannot be used here, and its function."""
    body = _checked_body(data, origin)
    end = _LENGTH.size + _LENGTH.unpack_from(body)[0]
    manifest = json.loads(body[_LENGTH.size : end])
    program = Program(manifest["program"], manifest["schedule"])
    if manifest["producer"] == PRODUCER:
        code = _machine_code(manifest["code"], body[end:])
        if code.target.why_not_runnable() is None:
            return Library(program, code), manifest["function"]
    return Library.compile(program, Target.of("llvm")), manifest["function"]


def _checked_body(data: bytes, origin: str) -> bytes:
    if not data.startswith(_MAGIC):
        raise IRValueError(f"{origin} is not a kernel that Kernel.save wrote")
    if len(data) >= _HEADER.size:
        _, version, digest = _HEADER.unpack_from(data)
        if version != FORMAT_VERSION:
            raise IRValueError(
                f"{origin} has format version {version}, and tensorir {__version__} reads version "
                f"{FORMAT_VERSION}: the file is damaged, or needs a later release"
            )
        body = data[_HEADER.size :]
        if hashlib.sha256(body).digest() == digest:
            return body
    raise IRValueError(f"{origin} is damaged or cut short: its checksum does not match")


def _machine_code(fields: dict[str, Any], object_code: bytes) -> MachineCode:
    target = Target(**{**fields["target"], "features": frozenset(fields["target"]["features"])})
    signatures = {name: Signature.from_json(row) for name, row in fields["signatures"].items()}
    return MachineCode(target, object_code, fields["symbols"], signatures, fields["failures"])
