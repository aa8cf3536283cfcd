import re

from tests.support.processes import REPOSITORY, run_python


def test_import_loads_nothing_slow():
    code = "import sys; from tensorir import build, script, te, tir, topi; print(*sys.modules)"
    loaded = run_python(code).split()
    assert "tensorir" in loaded
    assert not {"llvmlite", "ml_dtypes", "torch", "tqdm"} & set(loaded)


def test_the_compiled_core_imports_no_layer_above_it():
    """import-linter holds the other layers, but cannot read Cython."""
    sources = list((REPOSITORY / "tensorir" / "_core").rglob("*.pyx"))
    upward = re.compile(r"^\s*(from|c?import) tensorir(?!\._core)\b", re.MULTILINE)
    assert sources
    assert not [source.name for source in sources if upward.search(source.read_text())]
