"""Helpers for tests that write IR as TVMScript."""

import textwrap

from tensorir import ir
from tensorir.script import from_source


def function(parameters: str, body: str, **options):
    """Parses a function whose body starts on line 3."""
    lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return from_source(f"@T.prim_func\ndef f({parameters}):\n{lines}\n", **options)


def assert_round_trips(program, well_formed: bool = True) -> str:
    """Checks that printing and parsing gives `program` again, and returns the text."""
    text = program.script()
    parsed = from_source(text, check_well_formed=well_formed)
    ir.assert_structural_equal(parsed, program, map_free_vars=not well_formed)
    return text
