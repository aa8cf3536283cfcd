"""`I`: what scripts write modules with."""

from tensorir._core.ir.nodes import GlobalVar, PointerType, PrimType
from tensorir.script.constructs.statements import meta_var
from tensorir.script.decorators import ir_module, module_attrs

__all__ = ["GlobalVar", "PointerType", "PrimType", "ir_module", "meta_var", "module_attrs"]
