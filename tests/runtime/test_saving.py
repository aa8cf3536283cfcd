import copy
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import tensorir
from tensorir import IRModule, TensorIRError, te, tir
from tensorir.driver import archive
from tensorir.driver.library import Library
from tensorir.target import Target

TABLE, PLACES = np.float32([1, 2, 3]), np.int32([2, 0])


def gather(factor: float) -> tir.PrimFunc:
    table = te.placeholder((te.var("n"),), name="table")
    places = te.placeholder((te.var("m"),), "int32", name="places")
    picked = te.compute(places.shape, lambda i: table[places[i]] * factor, name="picked")
    return te.create_prim_func([table, places, picked])


def check(kernel: tensorir.Kernel, factor: float) -> None:
    assert kernel(TABLE, PLACES).tolist() == [3 * factor, factor]
    with pytest.raises(IndexError, match="table"):
        kernel(TABLE[:2], PLACES)


@pytest.fixture(scope="module")
def kernel():
    return tensorir.build(gather(2))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "gather.kernel"


def test_loading_and_unpickling_compile_nothing(kernel, path, monkeypatch):
    kernel.save(path)
    monkeypatch.delattr(Library, "compile")
    for twin in (tensorir.load(str(path)), pickle.loads(pickle.dumps(kernel)), copy.copy(kernel)):
        check(twin, 2)
        assert (twin.target, repr(twin)) == (kernel.target, repr(kernel))


def test_a_loaded_kernel_can_be_inspected_and_saved_again(kernel, path):
    kernel.save(path)
    first = path.read_bytes()
    assert "fmul" in tensorir.load(path).get_source()
    tensorir.load(path).save(path)
    assert path.read_bytes() == first


def test_saving_again_gives_the_new_kernel_and_leaves_the_old_one_working(kernel, path):
    kernel.save(path)
    old = tensorir.load(path)
    tensorir.build(gather(5)).save(path)
    check(tensorir.load(path), 5)
    check(old, 2)
    assert os.listdir(path.parent) == [path.name]


def test_a_function_of_a_module_brings_the_module(path):
    module = IRModule({"main": gather(2), "other name": gather(3)})
    kernel = tensorir.build(module)
    module["main"] = gather(4)  # too late to count
    kernel["other name"].save(path)
    check(tensorir.load(path), 3)
    check(tensorir.load(path)["main"], 2)
    assert "4.0" not in path.read_bytes().decode(errors="replace")


def test_code_for_another_cpu_is_rebuilt(path):
    arch = "aarch64" if Target.of("llvm").arch == "x86_64" else "x86_64"
    tensorir.build(gather(2), f"llvm -mtriple={arch}-linux-gnu").save(path)
    check(tensorir.load(path), 2)


@pytest.mark.parametrize("version", range(1, archive.FORMAT_VERSION + 1))
def test_a_file_of_each_format_version_opens(version):
    """These files are never remade. No release claims their code, so each rebuilds them."""
    check(tensorir.load(Path(__file__).parent / "data" / f"format{version}.kernel"), 2)


def test_damage_anywhere_is_found(kernel, path):
    kernel.save(path)
    whole = path.read_bytes()
    for place in [*range(60), *range(60, len(whole), 211), len(whole) - 1]:
        flipped = whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]
        for damaged in (flipped, whole[:place]):
            path.write_bytes(damaged)
            with pytest.raises(TensorIRError, match=r"gather\.kernel.* (damaged|not a kernel)"):
                tensorir.load(path)


def test_a_failed_save_keeps_the_old_file(kernel, path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"No space .*gather\.kernel"):
        kernel.save(path)
    assert path.read_bytes() == b"old"
    assert os.listdir(path.parent) == [path.name]
