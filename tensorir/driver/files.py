"""Writing files so that a failure loses nothing."""

import os
from pathlib import Path
from typing import TypeAlias

from tensorir._core.errors import IRTypeError

PathLike: TypeAlias = str | os.PathLike[str]


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise IRTypeError(f"a path is a string or a Path, not {type(path).__name__}")
    return Path(path)


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Readers, and processes that have the old file mapped, see all of one version."""
    target = path.resolve()  # so that a symbolic link stays one
    draft = target.parent / f".tensorir-{os.urandom(8).hex()}"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # not the draft's name
    finally:
        if draft.exists():
            draft.unlink()
