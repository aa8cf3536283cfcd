from tests.support.processes import run_python


def test_import_loads_nothing_slow():
    loaded = run_python("import sys, tensorir; print(*sys.modules)").split()
    assert "tensorir" in loaded
    assert not {"llvmlite", "ml_dtypes", "torch", "tqdm"} & set(loaded)
