from tensorir._core.ir.nodes cimport (
    Allocate, Block, BlockRealize, For, IfThenElse, MatchBufferRegion, Stmt,
)
from tensorir._core.ir.printer.expressions cimport ExprPrinter


cdef class StmtPrinter(ExprPrinter):
    cdef set underlined
    cdef dict loops  # the enclosing ones, by variable

    cdef line(self, str text, Stmt stmt)
    cdef list indented(self, Stmt body)
    cdef body(self, Stmt stmt)
    cdef Stmt statement(self, Stmt stmt, bint is_last)
    cdef Stmt prefix(self, Stmt stmt, bint is_last)
    cdef str allocation(self, Allocate stmt)
    cdef branches(self, IfThenElse stmt)
    cdef loop(self, For stmt)
    cdef str iteration(self, For stmt)
    cdef block(self, Block block, BlockRealize realize, bint is_root)
    cdef axes(self, Block block, BlockRealize realize)
    cdef regions(self, Block block, bint is_root)
    cdef block_buffers(self, Block block)
    cdef match(self, MatchBufferRegion match)
