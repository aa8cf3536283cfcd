"""IR as TVMScript. Parsing the text of a function or a module gives the same IR again."""

import os
import re
import sys
from collections.abc import Iterable
from typing import Any

from tensorir._core.ir.module import IRModule
from tensorir._core.ir.nodes import Node
from tensorir._core.ir.printer.document import print_document

__all__ = ["script", "show"]

_COLORS = {"comment": "90", "string": "32", "keyword": "1;35", "builtin": "34", "number": "36"}
_COLORS["underline"] = "1;31"
_TOKENS = r"""(?mx)
    (?P<string>"(?:\\.|[^"\\])*") | (?P<comment>\#.*) | (?P<underline>\^\^+$)
  | (?P<keyword>\b(?:and|as|assert|class|def|elif|else|for|if|in|lambda|not|or|pass|while|with)\b)
  | (?P<builtin>@?\b[TI](?:\.\w+)+ | \brange\b) | (?P<number>\b\d[\d.]*(?:e[+-]?\d+)?)
"""


def script(
    root: Node | IRModule,
    *,
    name: str | None = None,
    underline: Iterable[Node] = (),
    show_meta: bool = False,
) -> str:
    """The TVMScript of any node, or of a module.

    `name` names the function or the module's class. The first line of each statement in
    `underline` gets `^^^` under it. `show_meta` changes nothing, since the text is always complete.
    """
    return print_document(root, name, set(underline))


def show(root: Node | IRModule, *, color: bool | None = None, **options: Any) -> None:
    """Prints `script(root, **options)`, highlighted if it goes to a terminal or a notebook."""
    text = script(root, **options)
    if color is None:
        color = not os.environ.get("NO_COLOR") and (
            sys.stdout.isatty() or "ipykernel" in sys.modules
        )
    print(re.sub(_TOKENS, _colored, text) if color else text)


def _colored(token: re.Match[str]) -> str:
    return f"\x1b[{_COLORS[str(token.lastgroup)]}m{token.group()}\x1b[0m"
