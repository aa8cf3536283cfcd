"""The file of tuning records: an SQLite database with the best choices for each program and CPU.

Every later release must read the table below. A record cannot make a kernel wrong, since all of
the scheduler's options are right, and it ignores those that it no longer offers.
"""

import contextlib
import errno
import functools
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping

from tensorir._core.errors import IRValueError, TensorIRError
from tensorir._core.ir.module import IRModule
from tensorir._core.version import __version__
from tensorir.driver.files import PathLike, as_path
from tensorir.target import Target

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"TIRr")
_LOCK_TIMEOUT_SECONDS = 60
_SMALLEST_DATABASE_BYTES = 512

_TABLE = """
CREATE TABLE records (
    cpu TEXT NOT NULL,
    program TEXT NOT NULL,  -- unscheduled, as TVMScript
    choices TEXT NOT NULL,  -- a JSON object of integers
    speed_up REAL NOT NULL, -- over the default build
    version TEXT NOT NULL,  -- of the release that measured it
    PRIMARY KEY (cpu, program)
)"""
_STORE = """
INSERT INTO records VALUES (:cpu, :program, :choices, :speed_up, :version)
ON CONFLICT (cpu, program)
DO UPDATE SET choices = :choices, speed_up = :speed_up, version = :version
WHERE :speed_up > speed_up OR choices = :beaten"""


class Records:
    """Each method is one transaction, so threads and processes may share a file."""

    def __init__(self, path: PathLike) -> None:
        self._path = as_path(path).absolute()

    def prepare(self) -> None:
        """Creates the file, or makes sure that it can be added to."""
        with self._transaction(writes=True):
            pass

    def find(self, module: IRModule, target: Target) -> dict[str, int]:
        """The recorded choices: none if the default is best, or the program was never tuned."""
        cpu, program = _cpu(target), module.script()
        with self._transaction(writes=False) as database:
            if database is None:
                return {}
            rows = database.execute(
                "SELECT program, choices FROM records WHERE cpu = ?"
                " AND (program = ? OR version != ?) ORDER BY program != ?",
                (cpu, program, __version__, program),
            ).fetchall()
        for text, choices in rows:
            if text == program or _reprinted(text) == program:
                return self._decode(choices)
        return {}

    def store(
        self,
        module: IRModule,
        target: Target,
        choices: Mapping[str, int],
        speed_up: float,
        beaten: Mapping[str, int] | None = None,
    ) -> None:
        """Replaces a record only if it has a lower speed-up, or its choices are the `beaten`."""
        row = {"cpu": _cpu(target), "program": module.script(), "version": __version__}
        row |= {"choices": _encode(choices), "beaten": "" if beaten is None else _encode(beaten)}
        with self._transaction(writes=True) as database:
            assert database is not None
            database.execute(_STORE, {**row, "speed_up": speed_up})

    @contextlib.contextmanager
    def _transaction(self, writes: bool) -> Iterator[sqlite3.Connection | None]:
        """Gives a reader None for a file that nothing has been written to yet."""
        self._check_path(writes)
        address = f"{self._path.as_uri()}?mode={'rwc' if writes else 'rw'}"
        try:
            with contextlib.closing(
                sqlite3.connect(address, timeout=_LOCK_TIMEOUT_SECONDS, uri=True)
            ) as database:
                database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                is_blank = self._check_format(database)
                if writes and is_blank:
                    database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                    database.execute(_TABLE)
                elif writes and database.execute("PRAGMA quick_check").fetchone() != ("ok",):
                    raise self._refusal("is damaged")
                yield None if is_blank and not writes else database
                database.commit()
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB":
                raise self._refusal("is not a file of tuning records") from None
            raise self._refusal(f"is damaged or cannot be used: {error}") from None

    def _check_path(self, writes: bool) -> None:
        if not (self._path.parent if writes else self._path).exists():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self._path))
        # SQLite takes a file of one byte for an empty one, and would write over it.
        if self._path.exists() and 0 < self._path.stat().st_size < _SMALLEST_DATABASE_BYTES:
            raise self._refusal("is not a file of tuning records")

    def _check_format(self, database: sqlite3.Connection) -> bool:
        """Says whether the file is blank."""
        ((application,),) = database.execute("PRAGMA application_id")
        ((version,),) = database.execute("PRAGMA user_version")
        ((tables,),) = database.execute("SELECT count(*) FROM sqlite_master")
        if (application, version, tables) == (0, 0, 0):
            return True
        if application != _APPLICATION_ID:
            raise self._refusal("is not a file of tuning records")
        if version != FORMAT_VERSION:
            raise self._refusal(
                f"has format version {version}, and tensorir {__version__} reads version "
                f"{FORMAT_VERSION}: it needs a later release"
            )
        return False

    def _decode(self, text: str) -> dict[str, int]:
        try:
            choices = json.loads(text)
        except (TypeError, ValueError):
            choices = None
        if not isinstance(choices, dict) or not all(isinstance(v, int) for v in choices.values()):
            raise self._refusal(f"is damaged: a record's choices are {text!r}")
        return choices

    def _refusal(self, complaint: str) -> IRValueError:
        return IRValueError(f"{str(self._path)!r} {complaint}. It was left as it is")


def _cpu(target: Target) -> str:
    return f"{target.arch} {target.cpu}, {target.vector_bits}-bit vectors, {target.cores} cores"


def _encode(choices: Mapping[str, int]) -> str:
    return json.dumps({name: int(value) for name, value in choices.items()}, sort_keys=True)


@functools.lru_cache(maxsize=4096)
def _reprinted(text: str) -> str | None:
    """Another release may have printed the same program differently."""
    from tensorir.script import from_source

    try:
        return from_source(text).script()
    except TensorIRError:
        return None
