"""Makes every access name the memory that it touches, by that memory's own pointer.

Analyses tell memory apart by `buffer.data`. So a match_buffer becomes its source, a buffer on a
derived pointer becomes one on the original pointer, and a layout that reads memory is read once.
"""

from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.operators cimport fold
from tensorir._core.ir.ops cimport Op
from tensorir._core.ir.traverse cimport Mutator, find, substitute, uses
from tensorir._core.passes.blocks cimport allocation
from tensorir._core.passes.bounds cimport wide
from tensorir._core.passes.matches cimport without_matches
from tensorir._core.passes.pointers cimport Origin, origin_of, parameter_origins
from tensorir._core.passes.readings cimport Readings

from tensorir._core.errors import UnsupportedError

cdef unsigned long long DECLARING_KINDS = (
    1ULL << DECL_BUFFER | 1ULL << ALLOCATE | 1ULL << BLOCK | 1ULL << LET_STMT
)


cdef class ViewSettler(Mutator):
    cdef dict origins  # of the pointers that parameters and lets name

    cdef bint skips(self, Node node) noexcept:
        return not is_stmt(node) or not node.kinds & DECLARING_KINDS

    cdef Stmt stmt(self, Stmt node):
        if node.tag == LET_STMT and (<LetStmt>node).var.dtype.is_handle:
            return self.pointer(<LetStmt>node)
        if node.tag == DECL_BUFFER:
            buffer = (<DeclBuffer>node).buffer
            if contains(buffer, BUFFER_LOAD) or buffer.data in self.origins:
                return self.declaration(<DeclBuffer>node)
        cdef Readings readings
        if node.tag == ALLOCATE and any_loads((<Allocate>node).extents):
            readings = Readings()
            return readings.before(node.replace(
                extents=[readings.once(extent) for extent in node.extents],
                body=self.visit(node.body),
            ))
        if node.tag == BLOCK and any_loads((<Block>node).alloc_buffers):
            node = self.with_loaded_shapes_inside(<Block>node)
        return <Stmt>self.children(node)

    cdef Stmt with_loaded_shapes_inside(self, Block block):
        cdef list loaded = [b for b in block.alloc_buffers if contains(<Node>b, BUFFER_LOAD)]
        if block.init is not None:
            raise UnsupportedError(
                f"the shape of {loaded[0].name} reads memory: allocate it outside the reduction"
            )
        cdef Stmt body = block.body
        for buffer in reversed(loaded):
            body = allocation(buffer, body)
        others = [b for b in block.alloc_buffers if not contains(<Node>b, BUFFER_LOAD)]
        return block.replace(
            body=body, alloc_buffers=others, declared_reads=None, declared_writes=None
        )

    cdef Stmt pointer(self, LetStmt node):
        cdef Origin origin = origin_of(node.value, self.origins)
        if origin is None:
            if not is_foreign(node.value) and may_be_viewed(node.body, node.var):
                raise UnsupportedError(
                    f"cannot tell which memory {node.var.name} points into: "
                    "make it with T.address_of or access_ptr"
                )
            return <Stmt>self.children(node)
        cdef Readings readings = Readings()
        self.origins[node.var] = Origin(origin.data, readings.once(origin.count), origin.unit)
        return readings.before(<Stmt>self.children(node))

    cdef Stmt declaration(self, DeclBuffer node):
        cdef Readings readings = Readings()
        cdef Buffer old = node.buffer, new = readings.layout(old)
        cdef Origin origin = self.origins.get(old.data)
        if origin is not None and origin.data.type_annotation is not None:
            if origin.unit % old.dtype.itemsize:
                raise UnsupportedError(
                    f"{old.name} might start inside one of its elements: "
                    "view the whole memory, and give the buffer an elem_offset"
                )
            shift = origin.count * (origin.unit // old.dtype.itemsize)
            new = new.replace(data=origin.data, elem_offset=fold(ADD, wide(new.elem_offset), shift))
        if new is not old:
            node = <DeclBuffer>substitute(node, {old: new})
        return readings.before(<Stmt>self.children(node))


cdef bint any_loads(tuple nodes) noexcept:
    for node in nodes:
        if contains(<Node>node, BUFFER_LOAD):
            return True
    return False


cdef bint is_foreign(Expr pointer) except -1:
    """Whether it comes from outside the program, whose promise its memory then is."""
    if pointer.tag == CALL:
        return isinstance(pointer.op, Op) and pointer.op.signature == "s*>_"
    return pointer.tag == BUFFER_LOAD or pointer.tag == STRING_IMM


cdef bint may_be_viewed(Stmt body, Var data) except -1:
    return any([node.buffer.data is data for node in find(body, DeclBuffer)]) or any([
        uses(node.value, data) for node in find(body, LetStmt) if node.var.dtype.is_handle
    ]) or any([uses(node, data) for node in find(body, Call) if isinstance(node.op, GlobalVar)])


def lower_views(PrimFunc func not None):
    cdef ViewSettler settler = ViewSettler.__new__(ViewSettler)
    settler.origins = parameter_origins(func)
    body = settler.visit(without_matches(func.body, True))
    return func if body is func.body else func.with_body(body)
