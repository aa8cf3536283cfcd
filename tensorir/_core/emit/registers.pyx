"""Keeps small allocations in SSA values, so that LLVM needs to run no pass before its back end.

An allocation qualifies if its accesses are at constant places, and any two are the same or apart.
"""

from tensorir._core.emit.writer cimport *
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport ADDRESS_OF
from tensorir._core.ir.traverse cimport find, variables

cdef enum:
    MAX_BYTES = 4 << 10  # twice the largest register file


cdef tuple run_of(Node access):
    """The first element and the count that it touches, or None if they are not constant."""
    cdef Expr index = access.indices[0]
    cdef int count = 1
    if index.tag == RAMP and is_int((<Ramp>index).stride, 1):
        index, count = (<Ramp>index).base, index.dtype.lanes
    elif index.tag == BROADCAST and access.tag == BUFFER_LOAD:
        index = (<Broadcast>index).value
    return (index.value, count) if index.tag == INT_IMM else None


cdef inline tuple place_of(Node access):
    return access.buffer.data, run_of(access)[0]


cdef class RegisterEmitter(MemoryEmitter):
    def __cinit__(self):
        self.promoted, self.registers = set(), {}

    cdef bint promote(self, Allocate node, object size) except -1:
        if size > MAX_BYTES or node.flags & (HAS_EFFECT | HAS_PARALLEL) or node.dtype.lanes > 1:
            return False
        cdef set runs = set()
        for access in find(node, BufferLoad) + find(node, BufferStore):
            if access.buffer.data is node.buffer_var:
                runs.add(run_of(access) if access.buffer.dtype is node.dtype else None)
        if None in runs or takes_address(node):
            return False
        ordered = sorted(runs)
        if any([start + count > later for (start, count), (later, _) in zip(ordered, ordered[1:])]):
            return False
        self.promoted.add(node.buffer_var)
        for start, count in ordered:
            type = llvm_type(node.dtype.with_lanes(count))
            self.registers[node.buffer_var, start] = literal(type, "zeroinitializer")
        return True

    cdef int demote(self, Allocate node) except -1:
        self.promoted.remove(node.buffer_var)
        self.registers = {
            place: value for place, value in self.registers.items()
            if place[0] is not node.buffer_var
        }
        return 0

    cdef Value load(self, BufferLoad node):
        if node.buffer.data not in self.promoted:
            return MemoryEmitter.load(self, node)
        cdef Value mask = self.mask(node.predicate)
        cdef Value value = self.splat(self.registers[place_of(node)], node.dtype.lanes)
        if mask is None:
            return value
        return self.choose(mask, value, literal(value.type, "zeroinitializer"))

    cdef int write(self, BufferStore node) except -1:
        if node.buffer.data not in self.promoted:
            return MemoryEmitter.write(self, node)
        cdef Value value = self.value(node.value), mask = self.mask(node.predicate)
        place = place_of(node)
        self.registers[place] = value if mask is None else (
            self.choose(mask, value, self.registers[place])
        )
        self.fleeting.clear()
        return 0

    # ---- Where control flow joins

    cdef list enter_loop(self, Stmt body):
        """Starts a phi, in the loop's first block, for each register that the body writes."""
        cdef list carried = []
        cdef Value first
        writes = find(body, BufferStore) if self.promoted else []
        for place in {place_of(w): None for w in writes if w.buffer.data in self.promoted}:
            first = self.registers[place]
            carried.append((place, first, self.scope, len(self.scope.lines)))
            self.registers[place] = self.here(first.type, f"phi {first.type}")
        return carried

    cdef int close_loop(self, list carried, str before, str last) except -1:
        """Finishes those phis, with the labels of the blocks that lead to the loop's first."""
        cdef Value first
        cdef Scope scope
        for place, first, scope, line in carried:
            again = (<Value>self.registers[place]).text
            scope.lines[line] += f" [{first.text}, %{before}], [{again}, %{last}]"
        return 0

    cdef int merge(self, list arrivals) except -1:
        """At the start of a block, given the label and the registers of each way into it."""
        cdef Value value
        self.registers = dict(arrivals[0][1])
        for place, value in self.registers.items():
            if (value.scope is not None and not value.scope.is_open) or any([
                registers[place] is not value for _, registers in arrivals
            ]):
                sources = [f"[{(<Value>seen[place]).text}, %{label}]" for label, seen in arrivals]
                phi = f"phi {value.type} {', '.join(sources)}"
                self.registers[place] = self.here(value.type, phi)
        self.fleeting.clear()
        return 0


cdef bint takes_address(Allocate node) except -1:
    return node.buffer_var in set(variables(node.body)) or any([
        is_call(call, ADDRESS_OF) for call in find(node.body, Call)
    ])
