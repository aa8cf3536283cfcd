"""Emits expressions."""

from tensorir._core.emit.arithmetic cimport emit_binary, emit_builtin, emit_cast, scalar_of
from tensorir._core.emit.writer cimport *
from tensorir._core.ir.dtype cimport INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport *
from tensorir._core.ir.stack cimport needs_deep_stack, run_on_deep_stack
from tensorir._core.passes.conditions cimport as_choice, is_harmless, needed_either_way

import numpy

from tensorir._core.errors import InternalError, LimitError, UnsupportedError

cdef enum:
    MAX_BRANCHES = 20_000  # in one expression. What both sides share may be emitted twice


cdef class ExprEmitter(Writer):
    def __cinit__(self):
        self.bindings, self.emitted, self.fleeting, self.checked_in = {}, {}, {}, {}
        self.history, self.bound_at = [], {}

    cdef int bind(self, Var var, Value value) except -1:
        """A variable may be bound again in a copy of its scope, which makes old values stale."""
        cdef Py_ssize_t position
        cdef Expr node
        if var in self.bound_at:
            for position in range(self.bound_at[var], len(self.history)):
                node = self.history[position]
                if node.var_bits & var.var_bits:
                    self.emitted.pop(node, None)
                    self.fleeting.pop(node, None)
        self.bindings[var], self.bound_at[var] = value, len(self.history)
        return 0

    cpdef Value value(self, Expr node):
        if node.tag == VAR:
            return self.bindings[node]
        cdef Value value = self.emitted.get(node) or self.fleeting.get(node)
        if value is not None and (value.scope is None or value.scope.is_open):
            # The value may have been hoisted out of the scope that made its check.
            if not node.flags & MAY_FAIL or (<Scope>self.checked_in[node]).is_open:
                return value
        if needs_deep_stack(node):
            return run_on_deep_stack(self.value, (node,))
        value = self.emit(node)
        if node.flags & HAS_EFFECT:
            return value
        if contains(node, BUFFER_LOAD) or (self.calls_read_memory and contains(node, CALL)):
            self.fleeting[node] = value
        else:
            self.emitted[node] = value
        if node.flags & MAY_FAIL:
            self.checked_in[node] = self.scope
        self.history.append(node)
        return value

    cdef Value emit(self, Expr node):
        cdef str type = llvm_type(node.dtype)
        cdef int lanes = node.dtype.lanes
        cdef Value a
        if ADD <= node.tag <= OR:
            return self.binary(<Binary>node)
        if node.tag == INT_IMM:
            return literal(type, (<IntImm>node).number)
        if node.tag == FLOAT_IMM:
            if node.dtype.bits == 16:
                return literal(type, numpy.array(node.value, node.dtype.numpy).view("int16"))
            return float_literal(type, (<FloatImm>node).value)
        if node.tag == BUFFER_LOAD:
            return self.load(<BufferLoad>node)
        if node.tag == CAST:
            return emit_cast(self, self.value((<Cast>node).value), node.value.dtype, node.dtype)
        if node.tag == BROADCAST:
            return self.splat(self.value((<Broadcast>node).value), lanes)
        if node.tag == CALL:
            return self.call(<Call>node)
        if node.tag == SELECT:
            return self.choose(
                self.value((<Select>node).condition), self.value((<Select>node).true_value),
                self.value((<Select>node).false_value),
            )
        if node.tag == NOT:
            return self.operation("xor", self.value((<Not>node).a), literal(type, 1))
        if node.tag == RAMP:
            a = sequence_literal(element_of(type), [node.dtype.wrap(i) for i in range(lanes)])
            if not is_int((<Ramp>node).stride, 1):
                a = self.operation("mul", a, self.splat(self.value((<Ramp>node).stride), lanes))
            return self.operation("add", self.splat(self.value((<Ramp>node).base), lanes), a)
        if node.tag == SHUFFLE:
            return self.shuffled(<Shuffle>node)
        if node.tag == LET:
            self.bind(node.var, self.value(node.value))
            a = self.value(node.body)
            del self.bindings[node.var]
            return a
        if node.tag == STRING_IMM:
            return literal("ptr", self.module.string((<StringImm>node).value))
        raise InternalError(f"a {node.__class__.__name__} reached the emitter")

    cdef Value binary(self, Binary node):
        cdef Binary product
        cdef Value a, b, c
        if node.tag >= AND and node.dtype.lanes == 1 and not is_harmless(node.b):
            return self.branches(as_choice(node, True))
        if (node.tag == ADD or node.tag == SUB) and node.dtype.is_float and (
            node.a.tag == MUL or node.b.tag == MUL
        ):
            product = <Binary>(node.b if node.b.tag == MUL else node.a)
            if product is node.b:
                c, a, b = self.value(node.a), self.value(product.a), self.value(product.b)
            else:
                a, b, c = self.value(product.a), self.value(product.b), self.value(node.b)
            if node.tag == SUB and product is node.b:
                a = self.pure(a.type, f"fneg {a.typed()}", (a,))
            elif node.tag == SUB:
                c = self.pure(c.type, f"fneg {c.typed()}", (c,))
            return self.intrinsic("fmuladd", a.type, (a, b, c))
        a = self.lane_mask(node) if LESS <= node.tag <= GREATER_EQUAL else None
        return a or emit_binary(self, node, self.value(node.a), self.value(node.b))

    cdef Value lane_mask(self, Binary node):
        """An index ramp against a bound, compared in narrow lanes. None for anything else."""
        cdef bint is_flipped = node.b.tag == RAMP
        cdef Expr moving = node.b if is_flipped else node.a, edge = node.a if is_flipped else node.b
        if moving.tag != RAMP or edge.tag != BROADCAST or moving.dtype.element is not INT64:
            return None
        cdef Expr stride = (<Ramp>moving).stride
        cdef int lanes = node.dtype.lanes
        if node.flags & IS_DATA or stride.tag != INT_IMM or not 0 < stride.value * lanes < 1 << 15:
            return None
        cdef bint is_below = (node.tag <= LESS_EQUAL) != is_flipped
        cdef Value room = self.operation(
            "sub", self.value(scalar_of(edge)), self.value((<Ramp>moving).base)
        )
        room = self.intrinsic("smax", "i64", (room, literal("i64", -1)))
        room = self.intrinsic("smin", "i64", (room, literal("i64", stride.value * lanes)))
        element = "i32" if lanes <= 16 else "i16"
        return self.compare(
            f"icmp s{'l' if is_below else 'g'}{'t' if node.tag in (LESS, GREATER) else 'e'}",
            sequence_literal(element, range(0, stride.value * lanes, stride.value)),
            self.splat(self.convert("trunc", room, element), lanes),
        )

    cdef Value shuffled(self, Shuffle node):
        cdef list parts = [self.value(vector) for vector in node.vectors]
        cdef list picks = [index.value for index in node.indices]
        cdef Value part, first = parts[0], last = parts[-1]
        if len(parts) <= 2 and first.type == last.type and first.type[0] == "<" and len(picks) > 1:
            return self.shuffle(first, last if len(parts) == 2 else None, picks)
        places = [(part, lane) for part in parts for lane in range(lanes_in(part.type))]
        return self.join([self.lane(places[pick][0], places[pick][1]) for pick in picks])

    # ---- Calls

    cdef Value call(self, Call node):
        cdef Value value, condition
        if type(node.op) is not Op or node.op is RET:
            return self.invoke(node)
        if node.op is IF_THEN_ELSE_OP:
            return self.branches(node)
        if node.op is AS_DATA or node.op is LIKELY:
            return self.value(node.args[0])
        if node.op is CHECKED:
            value, condition = self.value(node.args[0]), self.value(node.args[1])
            if condition.type != "i1":
                failing = self.operation("xor", condition, literal(condition.type, 1))
                condition = self.operation("xor", self.any_lane(failing), literal("i1", 1))
            self.fail_unless(condition, self.failure(node.args[2].value, node.args[3].value))
            return value
        if node.op is ADDRESS_OF or node.op is ACCESS_PTR:
            return self.pointer(node)
        if (<Op>node.op).signature == "s*>_":
            return self.external(node)
        if not (<Op>node.op).is_elementwise or not node.args:
            raise UnsupportedError(f"this target has no {node.op.short_name}")
        return emit_builtin(self, node, tuple([self.value(arg) for arg in node.args]))

    cdef Value branches(self, Call node):
        cdef Expr test = node.args[0]
        cdef Value condition = self.value(test)
        # With a vector condition, lowering has put masks on what must not run.
        if test.dtype.lanes > 1 or (is_harmless(node.args[1]) and is_harmless(node.args[2])):
            return self.choose(condition, self.value(node.args[1]), self.value(node.args[2]))
        self.unfolded += 1
        if self.unfolded > MAX_BRANCHES:
            raise LimitError(
                f"an expression unfolds into more than {MAX_BRANCHES} branches: "
                "use T.Select, or name what its branches share with a let"
            )
        for shared in needed_either_way(node):
            self.value(shared)
        cdef list labels = [self.fresh("then"), self.fresh("else")], texts = [], sources = []
        cdef str end = self.fresh("end")
        for label, side in zip(labels, node.args[1:]):
            self.open(label, None, False)
            sources.append(f"[{self.value(side).text}, %{self.scope.label}]")
            texts.append(f"{label}:\n{self.close()}\nbr label %{end}")
        self.line(f"br {condition.typed()}, label %{labels[0]}, label %{labels[1]}")
        self.scope.lines += texts
        self.start_block(end)
        return self.here(llvm_type(node.dtype), f"phi {llvm_type(node.dtype)} {', '.join(sources)}")

    cdef Value external(self, Call node):
        """A C function takes scalars, so a pure one is called lane by lane."""
        cdef str name = node.args[0].value, type = llvm_type(node.dtype)
        cdef tuple args = tuple([self.value(arg) for arg in node.args[1:]])
        if "llvm" in node.op.short_name:
            self.module.require_intrinsic(name)
        else:
            self.module.require_external(name)
        cdef bint takes_pointers = any([arg.dtype.is_handle for arg in node.args[1:]])
        self.calls_read_memory |= takes_pointers
        if not node.op.is_pure:
            self.fleeting.clear()
        elif "llvm" not in node.op.short_name and node.dtype.lanes > 1:
            type, results = element_of(type), []
            for lane in range(node.dtype.lanes):
                scalars = tuple([self.lane(arg, lane) for arg in args])
                results.append(self.here(type, self.call_text(name, type, scalars)))
            return self.join(results)
        elif "llvm" in node.op.short_name and not takes_pointers and type != "void":
            return self.pure(type, self.call_text(name, type, args), args)
        return self.here(type, self.call_text(name, type, args))

    # ---- Failing

    cdef Value failure(self, str error, str message):
        return literal("i32", self.module.status_for(error, message))

    cdef int fail_unless(self, Value condition, Value status) except -1:
        cdef str passed = self.fresh("ok"), failed = self.fresh("fail")
        self.line(f"br {condition.typed()}, label %{passed}, label %{failed}, !prof !0")
        self.line(f"{failed}:\nstore {status.typed()}, ptr %status\nbr label %exit")
        return self.start_block(passed)

    cdef Value load(self, BufferLoad node):
        raise NotImplementedError

    cdef Value pointer(self, Call node):
        raise NotImplementedError

    cdef Value invoke(self, Call node):
        raise NotImplementedError
