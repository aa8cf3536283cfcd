"""Emits loads and stores. No alignment is assumed: on today's CPUs that costs nothing."""

from tensorir._core.emit.arithmetic cimport emit_cast, scalar_of
from tensorir._core.emit.writer cimport *
from tensorir._core.ir.dtype cimport INT64, DataType
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport ADDRESS_OF
from tensorir._core.ir.traverse cimport find

cdef enum:
    MAX_SHUFFLED_STRIDE = 4  # up to this, whole loads and a shuffle beat a gather


cdef str stored_type(DataType dtype):
    return vector_type("i8", dtype.lanes) if dtype.is_bool else llvm_type(dtype)


cdef bint may_write(Scope scope, Var data) except -1:
    if scope.stmt is None:
        return False
    if (<Node>scope.stmt).flags & HAS_EFFECT:
        return True
    if scope.written is None:
        scope.written = {node.buffer.data for node in find(scope.stmt, BufferStore)}
    return data in scope.written


cdef long long constant_stride(Expr index) noexcept:
    """The step between the lanes of an index, or 0 if it is not one known number."""
    if index.tag == RAMP and (<Ramp>index).stride.tag == INT_IMM and index.dtype.bits == 64:
        return (<IntImm>(<Ramp>index).stride).number
    return 0


cdef class MemoryEmitter(ExprEmitter):
    # ---- Addresses

    cdef Value offset(self, Value base, str element, Value index):
        type = vector_type("ptr", lanes_in(index.type))
        text = f"getelementptr {element}, {base.typed()}, {index.typed()}"
        return self.pure(type, text, (base, index))

    cdef Value address(self, Value base, str element, Expr index):
        """Adds the terms of the index outermost first, so that the invariant ones are hoisted."""
        cdef list terms = [], pending = [index]
        cdef long long constant = 0
        cdef Value term
        while pending:
            index = pending.pop()
            if index.tag == INT_IMM:
                constant += (<IntImm>index).number
            elif index.dtype is INT64 and len(terms) + len(pending) < 32 and (
                index.tag == ADD or (index.tag == SUB and (<Binary>index).b.tag == INT_IMM)
            ):
                pending.append((<Binary>index).a)
                if index.tag == ADD:
                    pending.append((<Binary>index).b)
                else:
                    constant -= (<IntImm>(<Binary>index).b).number
            else:
                term = emit_cast(self, self.value(index), index.dtype, INT64)
                terms.append((0 if term.scope is None else term.scope.depth, -len(terms), term))
        for _, _, term in sorted(terms):
            base = self.offset(base, element, term)
        return self.displaced(base, element, constant)

    cdef Value displaced(self, Value base, str element, long long count):
        return self.offset(base, element, literal("i64", count)) if count else base

    cdef Value addresses(self, Buffer buffer, Expr index):
        """A pointer for each lane of an access."""
        cdef Value lanes = self.value(index)
        cdef int width = buffer.dtype.lanes, count = index.dtype.lanes
        if not index.dtype.is_signed or width > 1:
            lanes = emit_cast(self, lanes, index.dtype, INT64.with_lanes(count))
        if width > 1:
            lanes = self.shuffle(lanes, None, [lane // width for lane in range(count * width)])
            lanes = self.operation(
                "add", self.operation("mul", lanes, literal(lanes.type, width)),
                sequence_literal("i64", [lane % width for lane in range(count * width)]),
            )
        return self.offset(self.bindings[buffer.data], stored_type(buffer.dtype.element), lanes)

    cdef Value pointer(self, Call node):
        if node.op is ADDRESS_OF:
            buffer, index = node.args[0].buffer, node.args[0].indices[0]
            if index.dtype.lanes > 1:
                index = index.base if isinstance(index, Ramp) else Shuffle([index], [0])
            return self.address(self.bindings[buffer.data], unit_of(buffer.dtype), index)
        return self.address(self.value(node.args[1]), unit_of(node.args[0].dtype), node.args[2])

    cdef Value mask(self, Expr predicate):
        """None if every lane is on, as it is where the predicate only holds a check."""
        cdef Value lanes = None if predicate is None else self.value(predicate)
        return None if lanes is None or lanes.text == "splat (i1 1)" else lanes

    # ---- Loads

    cdef Value read(self, Var data, str type, str text, tuple operands):
        """A load, which leaves each loop that is sure to make it and does not write its memory."""
        cdef Scope scope, steady = None
        cdef int depth = -1
        for scope in reversed(self.scopes):
            if may_write(scope, data):
                break
            steady = scope
            if depth < 0 and (not scope.is_loop or (<Node>scope.stmt).flags & MAY_FAIL):
                depth = scope.depth
        if steady is None:
            return self.here(type, text)
        if depth < 0:
            depth = steady.depth - 1
        return self.pure(type, text, operands, depth, steady)

    cdef Value read_run(self, Buffer buffer, Value address, str type, Value mask):
        if mask is None:
            text = f"load {type}, {address.typed()}, align 1"
            return self.read(buffer.data, type, text, (address,))
        args = (address, mask, literal(type, "zeroinitializer"))
        text = self.call_text(f"llvm.masked.load.{suffix(type)}.p0", type, args)
        return self.read(buffer.data, type, text, args)

    cdef Value read_strided(self, Buffer buffer, Value address, int stride, int lanes, Value mask):
        """Loads the whole stretch, and nothing past its last element, and picks from it."""
        cdef str element = stored_type(buffer.dtype), type = vector_type(element, lanes)
        cdef Value run, result = None
        if stride == -1:
            backwards = range(lanes - 1, -1, -1)
            mask = None if mask is None else self.shuffle(mask, None, backwards)
            run = self.read_run(buffer, self.displaced(address, element, 1 - lanes), type, mask)
            return self.shuffle(run, None, backwards)
        for part in range(stride):
            start = min(part * lanes, (lanes - 1) * (stride - 1))
            run = self.read_run(
                buffer, self.displaced(address, element, start), type,
                None if mask is None else spread(self, mask, start, stride),
            )
            picks = [
                lanes + lane * stride - start if 0 <= lane * stride - start < lanes else lane
                for lane in range(lanes)
            ]
            result = self.shuffle(result or literal(type, "poison"), run, picks)
        return result

    cdef Value load(self, BufferLoad node):
        cdef Buffer buffer = node.buffer
        cdef Expr index = node.indices[0]
        cdef str type = stored_type(node.dtype), unit = unit_of(buffer.dtype)
        cdef Value result, address, base = self.bindings[buffer.data]
        cdef Value mask = self.mask(node.predicate)
        cdef Value zero = literal(type, "zeroinitializer")
        cdef long long stride = constant_stride(index)
        cdef int lanes = node.dtype.lanes
        if (index.tag == BROADCAST or lanes == 1) and buffer.dtype.lanes == 1:
            address = self.address(base, unit, scalar_of(index))
            if mask is not None:
                address = self.choose(self.any_lane(mask), address, literal("ptr", "@.zeros"))
            result = self.splat(self.read_run(buffer, address, element_of(type), None), lanes)
            result = result if mask is None else self.choose(mask, result, zero)
        elif index.dtype.lanes == 1 or stride == 1:
            address = self.address(base, unit, index.base if stride else index)
            result = self.read_run(buffer, address, type, mask)
        elif (stride == -1 or 1 < stride <= MAX_SHUFFLED_STRIDE) and buffer.dtype.lanes == 1:
            address = self.address(base, unit, index.base)
            result = self.read_strided(buffer, address, stride, lanes, mask)
        else:
            address = self.addresses(buffer, index)
            args = (address, mask or literal(vector_type("i1", lanes), 1), zero)
            text = self.call_text(f"llvm.masked.gather.{suffix(type)}.v{lanes}p0", type, args)
            result = self.read(buffer.data, type, text, args)
        return self.compare("icmp ne", result, zero) if node.dtype.is_bool else result

    # ---- Stores

    cdef int write(self, BufferStore node) except -1:
        cdef Buffer buffer = node.buffer
        cdef Expr index = node.indices[0]
        cdef str type = stored_type(node.value.dtype)
        cdef Value address, value = self.convert("zext", self.value(node.value), type)
        cdef Value mask = self.mask(node.predicate)
        cdef int lanes = node.value.dtype.lanes
        if index.dtype.lanes > 1 and constant_stride(index) != 1:
            mask = mask or literal(vector_type("i1", lanes), 1)
            args = (value, self.addresses(buffer, index), mask)
            name = f"llvm.masked.scatter.{suffix(type)}.v{lanes}p0"
            self.line(self.call_text(name, "void", args))
            self.fleeting.clear()
            return 0
        first = index.base if index.tag == RAMP else index
        address = self.address(self.bindings[buffer.data], unit_of(buffer.dtype), first)
        if mask is None:
            self.line(f"store {value.typed()}, {address.typed()}, align 1")
        else:
            args = (value, address, mask if is_never_narrowed(node.value) else opaque(self, mask))
            self.line(self.call_text(f"llvm.masked.store.{suffix(type)}.p0", "void", args))
        self.fleeting.clear()
        return 0


cdef inline bint is_never_narrowed(Expr value) noexcept:
    return value.dtype.bits == 64 or (
        value.dtype.is_float and value.dtype.bits == 32 and not contains(value, CAST)
    )


cdef Value opaque(Writer writer, Value mask):
    """The mask, where LLVM cannot see it.

    Given a constant with one lane on, LLVM 22 turns a narrowing store into one of the wide scalar.
    """
    cdef Value bits = writer.convert("bitcast", mask, f"i{lanes_in(mask.type)}")
    cdef Value slot = writer.variable(bits.type)
    writer.line(f"store {bits.typed()}, {slot.typed()}")
    bits = writer.here(bits.type, f"load volatile {bits.type}, {slot.typed()}")
    return writer.convert("bitcast", bits, mask.type)


cdef str unit_of(DataType dtype):
    """What an index counts. As an array, since LLVM would pad a vector to a power of two."""
    element = stored_type(dtype.element)
    return element if dtype.lanes == 1 else f"[{dtype.lanes} x {element}]"


cdef Value spread(Writer writer, Value mask, int start, int stride):
    """The mask for the run of memory from `start`, which has every `stride`-th element wanted."""
    cdef int lanes = lanes_in(mask.type)
    places = range(start, start + lanes)
    picks = [lanes if place % stride else place // stride for place in places]
    return writer.shuffle(mask, literal(mask.type, "zeroinitializer"), picks)
