"""How each peer runs a kernel. To add one, add a function to PEERS, and its keyword to entries.

A function takes the definition, the inputs and an array for the output. It gives the call to time,
and that call's result.
"""

import functools
import inspect
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.compilers import COMPILERS
from bench.kernels import loops
from tensorir._core.runtime.execute import thread_count


def with_output(function, arguments, output):
    takes_output = "out" in inspect.signature(function).parameters
    return functools.partial(function, *arguments, **({"out": output} if takes_output else {}))


def te_program(c, function, inputs):
    tensors = [c.te.placeholder(array.shape, array.dtype.name) for array in inputs]
    return c.te.create_prim_func([*tensors, function(c, *tensors)])


def prepare_tensorir(function, inputs, output):
    c = COMPILERS["tensorir"]()
    run = functools.partial(c.build(te_program(c, function, inputs)), *inputs, output)
    run()
    return run, output


def prepare_tvm(function, inputs, output):
    c = COMPILERS["tvm"]()
    tensors = [c.tensor(array) for array in (*inputs, output)]
    run = functools.partial(c.build(te_program(c, function, inputs)), *tensors)
    run()
    return run, tensors[-1].numpy()


def prepare_numpy(function, inputs, output):
    run = with_output(function, [np, *inputs], output)
    return run, run()


def prepare_torch(function, inputs, output):
    import torch

    torch.set_grad_enabled(False)
    run = with_output(function, [torch, *map(torch.tensor, inputs)], torch.tensor(output))
    return run, run().numpy()


def prepare_inductor(function, inputs, output):
    import torch

    torch.set_grad_enabled(False)
    torch.compiler.reset()  # or it would give up on a function after its eighth shape
    compiled = torch.compile(lambda *x: function(torch, *x), dynamic=False, fullgraph=True)
    run = functools.partial(compiled, *map(torch.tensor, inputs))
    return run, run().numpy()


def prepare_xla(function, inputs, output):
    import jax

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_enable_x64", inputs[0].dtype == np.float64)
    compiled, arrays = jax.jit(functools.partial(function, jax)), jax.device_put(inputs)

    def run():
        return compiled(*arrays).block_until_ready()

    return run, np.asarray(run())


@functools.cache
def _numba_function(function):
    import numba

    loops.prange = numba.prange
    return numba.njit(function, parallel="prange" in function.__code__.co_names, fastmath=True)


def prepare_numba(function, inputs, output):
    run = functools.partial(_numba_function(function), *inputs, output)
    run()
    return run, output


def prepare_halide(function, inputs, output):
    import halide as hl

    hl.load_plugin(str(next(Path(hl.install_dir()).glob("lib*/*autoschedule_adams2019.*"))))
    target = hl.get_jit_target_from_environment()
    scheduler = hl.AutoschedulerParams("Adams2019", {"parallelism": str(thread_count())})

    def prepare(extend):
        images = [hl.ImageParam(hl.Float(32), array.ndim) for array in inputs]
        result = function(hl, *map(extend, images))
        for image, array in zip([*images, result], [*inputs, output], strict=True):
            image.set_estimates([hl.Range(0, extent) for extent in reversed(array.shape)])
        pipeline = hl.Pipeline(result)
        pipeline.apply_autoscheduler(target, scheduler)
        compiled = pipeline.compile_to_callable(images, target)
        run = functools.partial(compiled, *map(hl.Buffer, [*inputs, output]))
        run()
        return run, output

    try:
        return prepare(lambda image: image)
    except hl.HalideError:  # some schedules round their tiles up past the image's edge
        return prepare(hl.BoundaryConditions.repeat_edge)


class Peer(NamedTuple):
    prepare: Callable
    module: str
    is_default: bool = True  # the others take seconds to compile each kernel

    @property
    def is_installed(self) -> bool:
        return find_spec(self.module) is not None


PEERS = {
    "tensorir": Peer(prepare_tensorir, "tensorir"),
    "numpy": Peer(prepare_numpy, "numpy"),
    "torch": Peer(prepare_torch, "torch"),
    "xla": Peer(prepare_xla, "jax"),
    "tvm": Peer(prepare_tvm, "tvm"),
    "inductor": Peer(prepare_inductor, "torch", is_default=False),
    "numba": Peer(prepare_numba, "numba", is_default=False),
    "halide": Peer(prepare_halide, "halide", is_default=False),
}
