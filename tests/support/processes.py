"""Runs Python in a process of its own, for what could crash, hang or must start afresh."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import tensorir

REPOSITORY = Path(__file__).parents[2]


def python_environment(**variables: str) -> dict[str, str]:
    """An environment in which Python imports the same build of tensorir as this process."""
    path = os.pathsep.join([str(Path(tensorir.__file__).parents[1]), str(REPOSITORY)])
    return {**os.environ, "PYTHONPATH": path, "PYTHONSAFEPATH": "1", **variables}


def run_python(code: str | Path, *arguments: object, **variables: str) -> str:
    """What the code or the script prints. It must end well."""
    program = [str(code)] if isinstance(code, Path) else ["-c", textwrap.dedent(code)]
    result = subprocess.run(
        [sys.executable, "-X", "faulthandler", *program, *map(str, arguments)],
        env=python_environment(**variables),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, f"exit status {result.returncode}\n{result.stderr}"
    return result.stdout
