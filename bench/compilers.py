"""tensorir and TVM behind one set of names, so that a compiler benchmark is written once."""

import functools
import sys
from types import SimpleNamespace

import numpy as np


def _tensorir() -> SimpleNamespace:
    import tensorir
    from tensorir import arith, script, te, tir, topi

    return SimpleNamespace(
        import_statement="from tensorir import arith, build, script, te, tir, topi",
        te=te,
        topi=topi,
        tir=tir,
        Var=tir.Var,
        Range=tensorir.ir.Range,
        Analyzer=arith.Analyzer,
        best_strength=0,
        Schedule=tir.Schedule,
        get_block=tir.Schedule.get_block,
        parse=script.from_source,
        lower=lambda func: tensorir.lower(func, schedule="none"),
        build=tensorir.build,
        build_as_written=lambda func: tensorir.build(func, schedule="none"),
        tensor=np.array,
        container=list,
    )


def _tvm() -> SimpleNamespace:
    sys.modules.setdefault("torch", None)  # TVM would import it, and start its threads
    import tvm
    import tvm_ffi
    from tvm import te, topi

    target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
    bind_target = tvm.tirx.transform.BindTarget(target.with_host(target))

    def lower(func):
        pipeline, finish_host_code, _ = tvm.s_tir.pipeline.default_s_tir_pipeline()
        with target:
            return finish_host_code()(pipeline(bind_target(tvm.IRModule({"main": func}))))

    def build(func):
        return tvm.tirx.build(func, target)["main"]  # the look-up is what compiles

    return SimpleNamespace(
        import_statement="sys.modules['torch'] = None; from tvm import s_tir, script, te, topi",
        te=te,
        topi=topi,
        tir=tvm.tirx,
        Var=tvm.tirx.Var,
        Range=tvm.ir.Range,
        Analyzer=tvm.sym.Analyzer,
        best_strength=tvm.sym.ProofStrength.SYMBOLIC_BOUND,
        Schedule=tvm.s_tir.Schedule,
        get_block=tvm.s_tir.Schedule.get_sblock,
        parse=tvm.script.from_source,
        lower=lower,
        build=build,
        build_as_written=build,
        tensor=tvm.runtime.tensor,
        container=tvm_ffi.List,  # holds a node without its Python wrapper
    )


COMPILERS = {"tensorir": functools.cache(_tensorir), "tvm": functools.cache(_tvm)}
