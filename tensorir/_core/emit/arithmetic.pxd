from tensorir._core.emit.writer cimport Value, Writer
from tensorir._core.ir.dtype cimport DataType
from tensorir._core.ir.nodes cimport Binary, Call, Expr


cdef Value emit_binary(Writer writer, Binary node, Value a, Value b)
cdef Value emit_cast(Writer writer, Value value, DataType source, DataType target)
cdef Value emit_builtin(Writer writer, Call node, tuple args)
cdef Expr scalar_of(Expr expr)
