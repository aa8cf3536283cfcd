"""Automatic schedules of random pipelines give NumPy's result, on any machine description."""

import dataclasses
import os
import random

import numpy as np
import pytest

import tensorir
from tensorir.autoscheduler import Choices
from tensorir.target import Target
from tests.support.guard_pages import guarded
from tests.support.pipelines import generate

EXAMPLES = int(os.environ.get("TENSORIR_FUZZ_EXAMPLES", "60"))


def machine(seed):
    """Tiny caches and many cores make small pipelines take every path that large ones do."""
    rng = random.Random(seed)
    names = ["llvm", "llvm", "llvm -mcpu=haswell", "llvm -mcpu=x86-64"]
    target = Target.of(rng.choice(names if Target.of("llvm").arch == "x86_64" else names[:1]))
    scale = rng.choice([1, 16, 256])
    return dataclasses.replace(
        target,
        l1_bytes=target.l1_bytes // scale,
        l2_bytes=target.l2_bytes // scale,
        cores=rng.choice([1, 2, 6]),
    )


def check(run, pipeline, at_end=True):
    inputs = [guarded(value.array, at_end) for value in pipeline.inputs]
    outputs = [guarded(np.full_like(value.array, 77), at_end) for value in pipeline.outputs]
    run(*inputs, *outputs)
    for got, wanted in zip(outputs, pipeline.outputs, strict=True):
        np.testing.assert_array_equal(got, wanted.array)


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_machine_code(seed):
    pipeline = generate(seed)
    check(tensorir.build(pipeline.func, machine(seed)), pipeline, at_end=seed % 4 > 0)


@pytest.mark.parametrize("seed", range(EXAMPLES // 2))
def test_the_lowered_program_reads_only_what_it_has_written(seed):
    pipeline = generate(seed, most_elements=400)
    lowered = tensorir.lower(pipeline.func, machine(seed))
    check(lambda *arrays: tensorir.interpret(lowered, *arrays), pipeline)


@pytest.mark.parametrize("seed", range(EXAMPLES // 3))
def test_any_choices_are_right(seed):
    pipeline, rng = generate(seed + 10**6), random.Random(seed)
    func, target, defaults = pipeline.func, machine(seed), Choices()
    tensorir.autoschedule(func, target, defaults)
    choices = Choices({name: rng.choice(options) for name, options in defaults.offered.items()})
    check(tensorir.build(tensorir.autoschedule(func, target, choices), target), pipeline)
