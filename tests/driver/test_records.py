import contextlib
import dataclasses
import multiprocessing
import pickle
import sqlite3

import numpy as np
import pytest

import tensorir
from tensorir import topi
from tensorir.autoscheduler import Choices
from tensorir.driver import archive
from tensorir.driver.records import Records
from tensorir.script import from_source
from tensorir.target import Target

HOST, HASWELL = Target.of("llvm"), Target.of("llvm -mcpu=haswell -num-cores=4")
SCRIPT = """
@I.ir_module
class Module:
    @T.prim_func
    def main(A: T.Buffer((8,), "float32")):
        for i in T.serial(0, 8):
            A[i] = A[i] + T.float32(1)
"""
MODULE = from_source(SCRIPT)

# As release 0.1.0 wrote it. Never change this: users have such files.
FORMAT_1 = f"""
PRAGMA application_id = 1414091378;
PRAGMA user_version = 1;
CREATE TABLE records (cpu TEXT NOT NULL, program TEXT NOT NULL, choices TEXT NOT NULL,
    speed_up REAL NOT NULL, version TEXT NOT NULL, PRIMARY KEY (cpu, program));
INSERT INTO records VALUES
    ('x86_64 haswell, 256-bit vectors, 4 cores', '{SCRIPT}', '{{"A.tile.0": 4}}', 1.5, '0.1.0');
"""


def execute(path, statements):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(statements)


def test_a_later_release_reads_format_1_though_it_prints_programs_differently(
    tmp_path, monkeypatch
):
    execute(tmp_path / "old.db", FORMAT_1)
    monkeypatch.setattr("tensorir.driver.records.__version__", "9.0")
    assert MODULE.script() != SCRIPT
    assert Records(tmp_path / "old.db").find(MODULE, HASWELL) == {"A.tile.0": 4}
    assert Records(tmp_path / "old.db").find(MODULE, Target.of("llvm -mcpu=znver4")) == {}


def test_only_a_better_or_a_beaten_record_is_replaced(tmp_path):
    records = Records(tmp_path / "odd ?name#.db")
    for tile, speed_up, beaten, kept in [
        (1, 2, None, 1),
        (2, 1.5, {}, 1),
        (3, 1.2, {"tile": 1}, 3),
    ]:
        records.store(MODULE, HOST, {"tile": tile}, speed_up, beaten)
        assert records.find(MODULE, HOST) == {"tile": kept}


def test_writers_that_race_to_create_a_file_lose_nothing(tmp_path):
    path, context = tmp_path / "records.db", multiprocessing.get_context("fork")
    targets = [dataclasses.replace(HOST, cores=cores) for cores in range(1, 5)]
    start = context.Barrier(3)

    def write(writer):
        start.wait()
        for target in targets:
            speed_up = 1 + (writer + target.cores) % 3
            Records(path).store(MODULE, target, {"writer": writer}, speed_up)

    writers = [context.Process(target=write, args=(index,)) for index in range(3)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
        assert writer.exitcode == 0
    for target in targets:
        assert Records(path).find(MODULE, target) == {"writer": (2 - target.cores) % 3}


def cut_short(path):
    Records(path).store(MODULE, HOST, {"tile": 1}, 2)
    path.write_bytes(path.read_bytes()[:5000])


def garbled(path):
    Records(path).store(MODULE, HOST, {"tile": 1}, 2)
    execute(path, "UPDATE records SET choices = '[1'")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_text("\n"), "not a file of tuning records"),
        (lambda path: path.write_text("a thesis " * 999), "not a file of tuning records"),
        (lambda path: execute(path, "CREATE TABLE records (x)"), "not a file of tuning records"),
        (lambda path: execute(path, FORMAT_1 + "PRAGMA user_version = 2"), "needs a later release"),
        (cut_short, "damaged"),
        (garbled, "damaged"),
    ],
)
def test_a_foreign_or_damaged_file_is_refused_and_left_alone(make, message, tmp_path):
    make(path := tmp_path / "file")
    before = path.read_bytes()
    for use in (tensorir.build, tensorir.tune):
        with pytest.raises(ValueError, match=message):
            use(MODULE, records=path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_build_wants_the_file_to_exist_and_tune_its_folder(tmp_path):
    with pytest.raises(FileNotFoundError):
        tensorir.build(MODULE, records=tmp_path / "misspelt.db")
    with pytest.raises(FileNotFoundError):
        tensorir.tune(MODULE, records=tmp_path / "missing" / "records.db")
    assert not list(tmp_path.iterdir())


def test_a_tuned_kernel_outlives_its_records_and_its_release(tmp_path, monkeypatch):
    x, path = np.ones((33, 33), np.float32), tmp_path / "records.db"
    square = tensorir.jit(lambda a: topi.nn.relu(a @ a.T), records=path)
    func, offers = square.trace(x), Choices()
    tensorir.autoschedule(func, HOST, offers)
    choices = {name: options[-1] for name, options in offers.offered.items()} | {"gone": 7}
    Records(path).store(tensorir.IRModule.from_expr(func), HOST, choices, 2)
    np.testing.assert_array_equal(square(x), x @ x)
    kernel = tensorir.build(func, records=path)
    assert kernel.get_source() != tensorir.build(func).get_source()

    kernel.save(tmp_path / "kernel")
    pickled = pickle.dumps(kernel)
    path.unlink()
    monkeypatch.setattr(archive, "PRODUCER", "a later release")
    for copy in (tensorir.load(tmp_path / "kernel"), pickle.loads(pickled)):
        assert len(copy.get_source()) == len(kernel.get_source())
        np.testing.assert_array_equal(copy(x), x @ x)
