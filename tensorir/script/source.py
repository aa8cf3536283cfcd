"""A script's text: its syntax tree, places in it, and errors that point at them."""

from __future__ import annotations

import ast
import functools
import inspect
import re
from types import FunctionType
from typing import NamedTuple, NoReturn

from tensorir._core.errors import (
    DivisionByZeroError,
    IRTypeError,
    IRValueError,
    LimitError,
    OutOfBoundsError,
    TensorIRError,
)
from tensorir._core.ir.nodes import Node

Located = ast.stmt | ast.expr | ast.arg


class ScriptSyntaxError(TensorIRError, SyntaxError):
    """Text that is not Python, or Python that is not TVMScript."""


class ScriptNameError(TensorIRError, NameError):
    """A name that is not defined where it is used."""


class ScriptAttributeError(TensorIRError, AttributeError):
    """An attribute that does not exist, or that a script may not reach."""


class ScriptKeyError(TensorIRError, LookupError):
    """A key that a Python dict in the script lacks."""


_OURS_FOR_BUILTIN: dict[type[Exception], type[TensorIRError]] = {
    TypeError: IRTypeError,
    IndexError: OutOfBoundsError,
    LookupError: ScriptKeyError,
    ZeroDivisionError: DivisionByZeroError,
    NameError: ScriptNameError,
    AttributeError: ScriptAttributeError,
    SyntaxError: ScriptSyntaxError,
    RecursionError: LimitError,
    MemoryError: LimitError,
    Exception: IRValueError,
}
_TOO_DEEP = "this is nested too deeply: name parts of it with `t = T.meta_var(...)`"
_FIRST_INDENT = re.compile(r"^([ \t]*)[^\s#]", re.MULTILINE)


class Span(NamedTuple):
    """Where a statement was written. Lines and columns count from 1."""

    filename: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.filename}:{self.line}:{self.column}"


class Source:
    def __init__(self, text: str, filename: str) -> None:
        self.filename = filename
        self.text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        # Indented text is parsed under an `if`: unlike dedenting, that leaves its strings alone.
        indent = _FIRST_INDENT.search(self.text)
        self._added_lines = int(bool(indent and indent.group(1)))
        self.body = self._parse()

    def _parse(self) -> list[ast.stmt]:
        try:
            body = ast.parse("if 1:\n" * self._added_lines + self.text, self.filename).body
        except SyntaxError as error:
            line, column = (error.lineno or 1) - self._added_lines, (error.offset or 1) - 1
            raise self._point(ScriptSyntaxError, error.msg, line, column, column + 1) from None
        except ValueError as error:  # a null byte or a surrogate
            raise self._point(ScriptSyntaxError, str(error), 1, 0, 1) from None
        except (RecursionError, MemoryError):
            raise self._point(LimitError, _TOO_DEEP, 1, 0, 1) from None
        if self._added_lines and isinstance(body[0], ast.If):
            return body[0].body + body[1:]
        return body

    @functools.cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def span(self, node: Located) -> Span:
        return Span(self.filename, node.lineno - self._added_lines, node.col_offset + 1)

    def fail(self, error: Exception, node: Located, note: str = "") -> NoReturn:
        """Raises `error` as a TensorIRError that points at `node`, unless it has a place."""
        located = error if hasattr(error, "span") else self._locate(error, node)
        if note:
            located.args = (f"{located}{note}",)
        raise located from located.__cause__

    def _locate(self, error: Exception, node: Located) -> Exception:
        if isinstance(error, TensorIRError):
            kind = type(error)
        else:
            kind = next(ours for cls, ours in _OURS_FOR_BUILTIN.items() if isinstance(error, cls))
        message = _TOO_DEEP if isinstance(error, RecursionError) else str(error) or repr(error)
        message = message.replace(f"{Node.__module__}.", "")
        if isinstance(error, KeyError) and not isinstance(error, TensorIRError):
            message = f"there is no key {message}"
        line = node.lineno - self._added_lines
        encoded = self._lines[line - 1].encode()  # the tree counts columns in bytes
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        start, stop = (len(encoded[:at].decode(errors="ignore")) for at in (node.col_offset, end))
        located = self._point(kind, message, line, start, stop)
        located.__cause__ = None if isinstance(error, TensorIRError) else error
        return located

    def add_caret(self, error: TensorIRError) -> TensorIRError:
        """For an error whose message starts with the span of a statement in this text."""
        found = re.match(rf"{re.escape(self.filename)}:(\d+):(\d+): (.*)", str(error), re.DOTALL)
        if found is None:
            return error
        line, column = int(found[1]), int(found[2])
        return self._point(type(error), found[3], line, column - 1, len(self.text))

    def _point(
        self, kind: type[TensorIRError], message: str, line: int, start: int, stop: int
    ) -> TensorIRError:
        line = min(max(line, 1), len(self._lines))
        text, start = self._lines[line - 1], max(start, 0)
        span = Span(self.filename, line, start + 1)
        before, marked = (len(text[:at].expandtabs()) for at in (start, stop))
        caret = " " * before + "^" * max(marked - before, 1)
        margin = " " * len(str(line))
        error = kind(f"{span}: {message}\n {line} | {text.expandtabs()}\n {margin} | {caret}")
        error.span = span  # type: ignore[attr-defined]
        return error


class Definition(NamedTuple):
    source: Source
    node: ast.FunctionDef
    parent: ast.AST | None


@functools.lru_cache(maxsize=16)
def _definitions(text: str, filename: str) -> dict[tuple[str, int], Definition]:
    """Each function of a file or a notebook cell, by its name and first line."""
    source = Source(text, filename)
    found = {}
    pending: list[tuple[ast.AST, ast.AST | None]] = [(node, None) for node in source.body]
    while pending:
        node, parent = pending.pop()
        if isinstance(node, ast.FunctionDef):
            first = node.decorator_list[0] if node.decorator_list else node
            found[node.name, source.span(first).line] = Definition(source, node, parent)
        for field in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending.extend((child, node) for child in getattr(node, field, ()))
    return found


def definition_of(function: FunctionType) -> Definition:
    code = function.__code__
    try:
        text = "".join(inspect.findsource(function)[0])
    except OSError:
        text = ""
    definition = _definitions(text, code.co_filename).get((code.co_name, code.co_firstlineno))
    if definition is None:
        raise IRValueError(
            f"cannot find the source of {code.co_name} in {code.co_filename}: define it with `def` "
            "in a file or a notebook, or pass its text to from_source"
        )
    return definition
