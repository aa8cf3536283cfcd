"""The function under a schedule, as a list of immutable top-level nests.

A primitive builds new nests for the one or two that it changes and commits them last, so a refusal
leaves nothing to undo, and its cost does not grow with the rest of the function. A block is known
by its name and a loop by its variable, both unique, so handles need no forwarding.
"""

from tensorir._core.analysis.access cimport accesses
from tensorir._core.arith.scoped cimport resolve_lets
from tensorir._core.ir.build cimport NOTHING, TRUE, is_nothing, sequence, statements, with_body
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport Mutator, children_of, find, variables
from tensorir._core.passes.blocks cimport without_blocks
from tensorir._core.passes.rename cimport with_distinct_definitions
from tensorir._core.schedule.domain cimport runs_once_everywhere


class Refusal(Exception):
    """Why a primitive cannot be applied, and the Site to underline, if there is one."""


cpdef refuse(str reason, object site=None):
    raise Refusal(reason, site)


cdef class Nest:
    cpdef dict accesses(self):
        """Those of the nest with its blocks lowered, where loops keep their variables."""
        if self.cached_accesses is None:
            self.cached_accesses = accesses(without_blocks(<Stmt>resolve_lets(self.stmt)))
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
        elif contains(node, FOR) or contains(node, BLOCK_REALIZE):
            if node.tag == BLOCK_REALIZE:
                nest.paths[(<BlockRealize>node).block.name_hint] = path
            pending += [path + (part,) for part in reversed(children_of(node)) if is_stmt(part)]
    nest.used = {(<Buffer>buffer).data for buffer in find(stmt, Buffer)}
    nest.written = {(<BufferStore>write).buffer.data for write in find(stmt, BufferStore)}
    if stmt.flags & HAS_EFFECT or contains(stmt, MATCH_BUFFER_REGION):
        nest.used.update([var for var in variables(stmt) if (<Var>var).dtype.is_handle])
        nest.written = nest.used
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
            names = [field.name for field in fields_of(parent) if getattr(parent, field.name) is old]
            new = parent.replace(**{names[0]: new})
        old = parent
    return new


cdef class Namer(Mutator):
    """Gives blocks that share a name distinct ones."""

    cdef State state

    cdef bint skips(self, Node node) noexcept:
        return not contains(node, BLOCK)

    cdef Stmt stmt(self, Stmt node):
        if node.tag == BLOCK:
            if (<Block>node).name_hint in self.state.names:
                self.state.ambiguous.add((<Block>node).name_hint)
                node = node.replace(name_hint=self.state.new_name((<Block>node).name_hint))
            self.state.names.add((<Block>node).name_hint)
        return <Stmt>self.children(node)


cdef bint is_root(Stmt stmt) except -1:
    return stmt.tag == BLOCK_REALIZE and stmt.predicate is TRUE and not (
        stmt.block.iter_vars or stmt.block.match_buffers or stmt.block.init is not None
    )


cdef class State:
    def __init__(self, PrimFunc func not None):
        self.cached = func
        if not is_root(func.body):
            func = func.with_body(BlockRealize([], True, Block([], None, None, "root", func.body)))
        cdef Block root = func.body.block
        cdef Namer namer = Namer.__new__(Namer)
        namer.state, self.frame = self, func
        self.names, self.ambiguous = {root.name_hint}, set()
        self.homes, self.users, self.regular = {}, {}, {}
        self.temporaries = {buffer.data: buffer for buffer in root.alloc_buffers}
        cdef Stmt body = <Stmt>namer.visit(with_distinct_definitions(root.body))
        if body is not root.body:
            self.cached = None
        self.nests = [nest_of(stmt) for stmt in statements(body)]
        for nest in self.nests:
            self.enrol(nest)
        self.first_sites = dict(self.homes)

    def copy(self):
        cdef State other = State.__new__(State)
        other.frame, other.cached, other.first_sites = self.frame, self.cached, self.first_sites
        other.nests, other.temporaries = list(self.nests), dict(self.temporaries)
        other.names, other.ambiguous = set(self.names), self.ambiguous
        other.homes, other.regular = dict(self.homes), dict(self.regular)
        other.users = {data: dict(nests) for data, nests in self.users.items()}
        return other

    @property
    def root_name(self):
        return self.frame.body.block.name_hint

    @property
    def root(self):
        return self.func.body if is_root(self.func.body) else self.frame.body

    @property
    def func(self):
        if self.cached is None:
            root = self.frame.body.block.replace(
                body=sequence([(<Nest>nest).stmt for nest in self.nests]),
                alloc_buffers=list(self.temporaries.values()),
            )
            self.cached = self.frame.with_body(self.frame.body.replace(block=root))
        return self.cached

    def children(self, parent, type kind):
        """The outermost keys of one kind, block names or loop variables, below a key."""
        is_top = type(parent) is str and parent == self.root_name
        above = () if is_top else self.site(parent).path
        between = For if kind is Var else BlockRealize
        return [
            key for nest in (self.nests if is_top else [self.homes[parent]])
            for key, path in (<Nest>nest).paths.items()
            if isinstance(key, kind) and len(path) > len(above) and path[:len(above)] == above
            and not any([isinstance(node, between) for node in path[len(above):-1]])
        ]

    def has(self, key):
        return key in self.homes

    cpdef Site site(self, object key):
        """`key` is a block's name or a loop's variable."""
        nest = self.homes.get(key)
        if nest is not None:
            return site_in(nest, key)
        if isinstance(key, Var):
            refuse(f"the loop {key.name} is gone: an earlier primitive replaced or removed it")
        if key == self.root_name:
            refuse("this does not apply to the root block")
        refuse(f"the block {key} is gone: an earlier primitive removed it")

    cpdef list users_of(self, Var data):
        """The nests that touch the memory, in no particular order."""
        return list(self.users.get(data, ()))

    cpdef Py_ssize_t position(self, Nest nest) except -1:
        return self.nests.index(nest)

    cpdef Prover prover_at(self, object loops):
        """One that knows the function's shapes and the ranges of these loops."""
        cdef Prover prover = Prover()
        cdef For loop
        prover.bind_shapes(self.frame.param_buffers)
        for loop in loops:
            if (loop.min.flags | loop.extent.flags) & IS_DATA:
                prover.unbind(loop.loop_var)
            else:
                prover.bind(loop.loop_var, loop.min, loop.extent)
        return prover

    cpdef str new_name(self, str wanted):
        """A name that no block has ever had, so that an old handle cannot find a new block."""
        name, count = wanted, 0
        while name in self.names:
            count += 1
            name = f"{wanted}_{count}"
        return name

    cpdef bint is_regular(self, str name) except -1:
        """Whether the block is a definition: one value for each point of its domain.

        It is if the function as it came ran each point once. Primitives may run fewer points, or
        run some again, but never to another value, and the blocks that they make are regular.
        """
        if name not in self.regular:
            nest = self.first_sites.get(name)
            self.regular[name] = nest is None or runs_once_everywhere(
                self.prover_at(()), site_in(nest, name).path
            )
        return self.regular[name]

    cdef int enrol(self, Nest nest) except -1:
        for key in nest.paths:
            self.homes[key] = nest
            if type(key) is str:
                self.names.add(key)
        for data in nest.used:
            self.users.setdefault(data, {})[nest] = None
        return 0

    cpdef int commit(self, dict changes, object added=(), object removed=()) except -1:
        """Replaces nests by statements, or by a Nest, and adds and removes temporaries."""
        cdef Nest old
        cdef dict made = {
            old: [new] if isinstance(new, Nest) else [
                nest_of(stmt) for stmt in statements(new) if not is_nothing(stmt)
            ]
            for old, new in changes.items()
        }
        for old in made:
            for key in old.paths:
                del self.homes[key]
            for data in old.used:
                del self.users[data][old]
        for old, nests in made.items():
            position = self.position(old)
            self.nests[position:position + 1] = nests
            for nest in nests:
                self.enrol(nest)
        for buffer in removed:
            del self.temporaries[buffer.data]
        self.temporaries.update({buffer.data: buffer for buffer in added})
        self.cached = None
        return 0
