"""An immutable top-level statement, with what primitives ask of it, and places inside it."""

from tensorir._core.analysis.access cimport accesses as accesses_in, conjunction, labelled
from tensorir._core.arith.scoped cimport resolve_lets
from tensorir._core.ir.build cimport NOTHING, branch, is_nothing, sequence, with_body
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Mutator, children_of, find, variables
from tensorir._core.passes.blocks cimport without_blocks
from tensorir._core.schedule.domain cimport is_definition


class Refusal(Exception):
    """Why a primitive cannot be applied, and the Site to underline, if there is one."""


cpdef refuse(str reason, object site=None):
    raise Refusal(reason, site)


cdef class Labeller(Mutator):
    cdef bint skips(self, Node node) noexcept:
        return not contains(node, BLOCK)

    cdef Stmt stmt(self, Stmt node):
        if node.tag != BLOCK:
            return <Stmt>self.children(node)
        cdef Block block = <Block>self.children(node), copy = <Block>draft(block)
        copy.body = labelled(block.name_hint, block.body)
        if block.init is not None:
            copy.init = labelled(block.name_hint, block.init)
            if not is_definition(<Block>node):  # then the order of init and steps may matter
                is_first = conjunction([
                    axis.var == axis.dom.min for axis in block.iter_vars
                    if axis.iter_type == IterVar.CommReduce
                ])
                copy.body, copy.init = sequence((branch(is_first, copy.init), copy.body)), None
        return <Stmt>seal(copy)


cdef class Nest:
    cpdef dict accesses(self):
        """Those of the nest with its blocks lowered, where loops keep their variables."""
        if self.cached_accesses is None:
            body = (<Labeller>Labeller.__new__(Labeller)).visit(resolve_lets(self.stmt))
            self.cached_accesses = accesses_in(without_blocks(<Stmt>body))
        return self.cached_accesses


cpdef Nest nest_of(Stmt stmt):
    cdef Nest nest = Nest.__new__(Nest)
    cdef Stmt node
    cdef tuple path
    nest.stmt, nest.paths = stmt, {}
    cdef list pending = [(stmt,)]
    while pending:
        path = pending.pop()
        node = path[-1]
        if node.tag == FOR:
            nest.paths[(<For>node).loop_var] = path
            pending.append(path + ((<For>node).body,))
        elif node.tag == BLOCK_REALIZE:
            nest.paths[(<BlockRealize>node).block.name_hint] = path
            pending.append(path + ((<BlockRealize>node).block,))
        elif contains(node, FOR) or contains(node, BLOCK_REALIZE):
            pending += [path + (part,) for part in reversed(children_of(node)) if is_stmt(part)]
    nest.used = {(<Buffer>buffer).data for buffer in find(stmt, Buffer)}
    nest.written = {(<BufferStore>write).buffer.data for write in find(stmt, BufferStore)}
    nest.is_plain = not stmt.flags & HAS_EFFECT and not (
        contains(stmt, DECL_BUFFER) or contains(stmt, MATCH_BUFFER_REGION)
    )
    if stmt.flags & HAS_EFFECT:
        nest.used.add(None)
        nest.written = nest.used
    if not nest.is_plain:
        nest.used.update([var for var in variables(stmt) if (<Var>var).dtype.is_handle])
        nest.written.update([
            data for data, found in nest.accesses().items()
            if any([access.is_write for access in found])
        ])
        nest.used.update(nest.written)
    return nest


cpdef Site site_in(Nest nest, object key):
    cdef Site site = Site.__new__(Site)
    site.nest, site.path = nest, nest.paths[key]
    site.node = site.path[-1]
    return site


cdef class Site:
    """Where a loop or a block is."""

    cpdef list loops(self):
        """The loops around it, outermost first, up to the block that it is in."""
        cdef list loops = []
        for node in self.path[:-1]:
            if (<Node>node).tag == FOR:
                loops.append(node)
            elif (<Node>node).tag == BLOCK:
                loops = []
        return loops

    cpdef Py_ssize_t chain_start(self):
        """Where in the path the loops begin that hold nothing but this."""
        cdef Py_ssize_t top = len(self.path) - 1
        while top > 0 and (<Node>self.path[top - 1]).tag == FOR:
            top -= 1
        return top

    cpdef Stmt replaced(self, Stmt new):
        """The nest with `new` here."""
        return replace_along(self.path, new)


cpdef Stmt replace_along(tuple path, Stmt new):
    """The first statement of the path with `new` for the last. Loops that this leaves empty go."""
    cdef Stmt parent, old = path[-1]
    for parent in reversed(path[:-1]):
        if parent.tag == SEQ_STMT:
            new = sequence([new if part is old else part for part in (<SeqStmt>parent).seq])
        elif parent.tag == FOR:
            new = NOTHING if is_nothing(new) else with_body(parent, new)
        else:
            names = [f.name for f in fields_of(parent) if getattr(parent, f.name) is old]
            new = parent.replace(**{names[0]: new})
        old = parent
    return new


cpdef Stmt under(object loops, Stmt body):
    for outer in reversed(loops):
        body = with_body(outer, body)
    return body


cpdef list loops_in(tuple path):
    return [node for node in path if (<Node>node).tag == FOR]


cpdef set block_names(Stmt stmt):
    return {(<Block>block).name_hint for block in find(stmt, Block)}
