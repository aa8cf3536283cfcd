"""Emits statements and whole functions.

A function returns a status. Every failure branches to one exit, which frees what is on the heap.
"""

from tensorir._core.emit.registers cimport RegisterEmitter
from tensorir._core.emit.writer cimport *
from tensorir._core.ir.dtype cimport INT64
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.ops cimport RET
from tensorir._core.ir.stack cimport needs_deep_stack, run_on_deep_stack
from tensorir._core.ir.traverse cimport children_of, find, uses, variables

from tensorir._core.analysis.signature import shape_variables
from tensorir._core.errors import InternalError, UnsupportedError

cdef enum:
    MAX_STACK_ALLOCATION = 32 << 10
    MAX_STACK_FRAME = 64 << 10
    POLLED_WORK = 1 << 26  # a nest with more steps looks out for Ctrl-C

cdef unsigned long long REPEATING_KINDS = 1ULL << MOD | 1ULL << FLOOR_MOD | 1ULL << CALL


cdef double steps_in(Stmt node) except -1:
    """How many statements run, with infinity for unknown."""
    if not contains(node, FOR) and not contains(node, WHILE):
        return 1
    if node.tag == WHILE or node.depth > 200 or (
        node.tag == FOR and (<For>node).extent.tag != INT_IMM
    ):
        return float("inf")
    steps = sum([steps_in(part) for part in children_of(node) if isinstance(part, Stmt)])
    return steps * (<For>node).extent.value if node.tag == FOR else steps


cdef bint walks_memory(For node) except -1:
    """Whether it is an innermost loop that ends soon, since each step takes another element."""
    if contains(node.body, FOR):
        return False
    cdef Expr index
    for access in find(node.body, BufferLoad) + find(node.body, BufferStore):
        index = access.indices[0]
        if not index.kinds & REPEATING_KINDS and uses(index, node.loop_var):
            return True
    return False


cdef class FunctionEmitter(RegisterEmitter):
    cdef list heap  # variables that hold pointers to free at the exit
    cdef long long frame_bytes
    cdef bint is_task
    cdef int loops
    cdef Value result  # where T.ret puts its value

    def __cinit__(self):
        self.heap = []

    cdef str finish(self, str header):
        body = self.close()
        clearing = [f"store ptr null, {(<Value>held).typed()}" for held in self.heap]
        self.open("exit", None, False)
        for held in self.heap:
            self.release(held)
        return "\n".join([
            f"define {header} nounwind {{", "entry:", "%status = alloca i32", *self.allocas,
            "store i32 0, ptr %status", *clearing, body, "br label %exit", "exit:", self.close(),
            "%result = load i32, ptr %status", "ret i32 %result", "}",
        ])

    # ---- Statements

    cpdef int statement(self, Stmt node) except -1:
        if needs_deep_stack(node):
            return run_on_deep_stack(self.statement, (node,))
        self.unfolded = 0
        if node.tag == BUFFER_STORE:
            self.write(<BufferStore>node)
        elif node.tag == SEQ_STMT:
            for part in (<SeqStmt>node).seq:
                self.statement(part)
        elif node.tag == FOR and (<For>node).kind is PARALLEL:
            self.parallel(<For>node)
        elif node.tag == FOR:
            self.loop(<For>node, self.value(node.min), self.value(node.extent))
        elif node.tag == IF_THEN_ELSE:
            self.branch(<IfThenElse>node)
        elif node.tag == WHILE:
            self.repeat(<While>node)
        elif node.tag == ALLOCATE:
            self.allocate(<Allocate>node)
        elif node.tag == EVALUATE:
            self.value(node.value)
        elif node.tag == LET_STMT:
            self.with_binding(node.var, self.value(node.value), node.body)
        elif node.tag == ASSERT_STMT:
            failure = self.failure("AssertionError", node.message.value)
            self.fail_unless(self.value(node.condition), failure)
            self.statement(node.body)
        elif node.tag == ATTR_STMT and node.attr_key in ("thread_extent", "virtual_thread"):
            raise UnsupportedError("a CPU cannot launch GPU threads: use a parallel loop")
        elif node.tag == DECL_BUFFER or node.tag == ATTR_STMT:
            self.statement(node.body)
        else:
            raise InternalError(f"a {node.__class__.__name__} reached the emitter")
        return 0

    cdef int with_binding(self, Var var, Value value, Stmt body) except -1:
        self.bind(var, value)
        self.statement(body)
        del self.bindings[var]
        return 0

    cdef int branch(self, IfThenElse node) except -1:
        cdef Value condition = self.value(node.condition)
        cdef str end = self.fresh("end")
        cdef list labels = [], texts = [], arrivals = []
        cdef dict before = self.registers
        for side in (node.then_case, node.else_case):
            labels.append(end if side is None else self.fresh("case"))
            self.registers = dict(before)
            if side is not None:
                self.open(labels[-1], side, False)
                self.statement(side)
                self.fleeting.clear()
            arrivals.append((self.scope.label, self.registers))
            if side is not None:
                texts.append(f"{labels[-1]}:\n{self.close()}\nbr label %{end}")
        self.line(f"br {condition.typed()}, label %{labels[0]}, label %{labels[1]}")
        self.scope.lines += texts
        self.start_block(end)
        return self.merge(arrivals)

    # ---- Loops

    cdef int loop(self, For node, Value start, Value count) except -1:
        cdef str head = self.fresh("loop"), end = self.fresh("done"), guarded = self.fresh("enter")
        cdef bint may_be_empty = count.text[0] == "%" or int(count.text) <= 0
        cdef list arrivals = [(self.scope.label, dict(self.registers))] if may_be_empty else []
        if may_be_empty:
            runs = self.compare("icmp sgt", count, literal("i64", 0))
            self.open(guarded, node.body, False)
        cdef Value stop = count if start.text == "0" else self.operation("add", start, count)
        self.fleeting.clear()
        cdef Scope scope = self.open(head, node.body, True)
        cdef Value index = self.here("i64", "phi")
        cdef list carried = self.enter_loop(node.body)
        self.loops += 1
        self.with_binding(node.loop_var, index, node.body)
        self.loops -= 1
        if steps_in(node) > POLLED_WORK and (self.loops == 0 or not walks_memory(node)):
            self.poll()
        cdef Value following = self.here("i64", f"add i64 {index.text}, 1")
        cdef Value again = self.here("i1", f"icmp ne {following.typed()}, {stop.text}")
        before = (<Scope>self.scopes[-2]).label
        scope.lines[0] += f" i64 [{start.text}, %{before}], [{following.text}, %{scope.label}]"
        self.close_loop(carried, before, scope.label)
        arrivals.append((scope.label, self.registers))
        body = f"br label %{head}\n{head}:\n{self.close()}"
        self.line(f"{body}\nbr {again.typed()}, label %{head}, label %{end}")
        if may_be_empty:
            body = self.close()
            self.line(f"br {runs.typed()}, label %{guarded}, label %{end}\n{guarded}:\n{body}")
        self.start_block(end)
        return self.merge(arrivals)

    cdef int repeat(self, While node) except -1:
        cdef str head = self.fresh("while"), body = self.fresh("body"), end = self.fresh("done")
        self.fleeting.clear()
        self.open(head, node, True)
        cdef list carried = self.enter_loop(node.body)
        cdef Value condition = self.value(node.condition)
        arrival = (self.scope.label, dict(self.registers))
        self.open(body, node.body, False)
        self.loops += 1
        self.statement(node.body)
        self.loops -= 1
        self.poll()
        self.close_loop(carried, (<Scope>self.scopes[-3]).label, self.scope.label)
        text = self.close()
        self.line(f"br {condition.typed()}, label %{body}, label %{end}\n{body}:\n{text}")
        text = self.close()
        self.line(f"br label %{head}\n{head}:\n{text}\nbr label %{head}")
        self.start_block(end)
        return self.merge([arrival])

    cdef int poll(self) except -1:
        cdef str asked = self.fresh("poll"), end = self.fresh("go")
        flag = self.here("i32", "load volatile i32, ptr @tensorir_interrupted")
        is_calm = self.here("i1", f"icmp eq {flag.typed()}, 0")
        self.line(f"br {is_calm.typed()}, label %{end}, label %{asked}, !prof !0")
        self.start_block(asked)
        self.pass_on(self.here("i32", self.call_text("tensorir_poll", "i32", ())))
        self.line(f"br label %{end}")
        return self.start_block(end)

    cdef int pass_on(self, Value status) except -1:
        self.fleeting.clear()
        return self.fail_unless(self.here("i1", f"icmp eq {status.typed()}, 0"), status)

    cdef int parallel(self, For node) except -1:
        """The body becomes a function of its own, which the pool calls on ranges of iterations."""
        used = {var: None for var in variables(node.body)}
        used.update({buffer.data: None for buffer in find(node.body, Buffer)})
        cdef list captured = [var for var in used if var in self.bindings]
        cdef list values = [self.value(node.min), *[self.bindings[var] for var in captured]]
        cdef Value value, count = self.value(node.extent)
        layout = "{" + ", ".join([(<Value>value).type for value in values]) + "}"
        cdef Value closure = self.variable(layout)
        cdef FunctionEmitter task = FunctionEmitter(self.module)
        # Tasks nest on one stack, so those inside a task share its allowance.
        task.is_task, task.frame_bytes = True, self.frame_bytes if self.is_task else 0
        task.open("entry", node.body, False)
        for position, value in enumerate(values):
            field = f"getelementptr {layout}, ptr {{}}, i32 0, i32 {position}"
            place = self.here("ptr", field.replace("{}", closure.text))
            self.line(f"store {value.typed()}, {place.typed()}")
            place = task.here("ptr", field.replace("{}", "%closure"))
            values[position] = task.here(value.type, f"load {value.type}, {place.typed()}")
        task.bindings.update(zip(captured, values[1:]))
        begin = literal("i64", "%begin")
        task.loop(
            node, task.operation("add", values[0], begin),
            task.operation("sub", literal("i64", "%end"), begin),
        )
        symbol = self.module.private_symbol()
        header = f"internal i32 {symbol}(ptr %closure, i64 %begin, i64 %end)"
        self.module.define(task.finish(header))
        count = self.intrinsic("smax", "i64", (count, literal("i64", 0)))
        args = (literal("ptr", symbol), closure, count)
        return self.pass_on(self.here("i32", self.call_text("tensorir_parallel_for", "i32", args)))

    # ---- Memory

    cdef int allocate(self, Allocate node) except -1:
        size = node.dtype.itemsize
        for extent in node.extents:
            size *= extent.value if isinstance(extent, IntImm) else MAX_STACK_FRAME + 1
        if self.promote(node, size):
            self.statement(node.body)
            return self.demote(node)
        room = MAX_STACK_FRAME // self.module.call_depth
        if size > MAX_STACK_ALLOCATION or self.frame_bytes + size > room:
            return self.allocate_on_heap(node)
        self.frame_bytes += size
        cdef Value memory = self.variable(f"[{size} x i8], align {64 if size > 32 else 8}")
        # To LLVM, memory never written may pass a check with one value and index with another.
        if not node.dtype.is_float or node.flags & MAY_FAIL:
            args = (memory, literal("i8", 0), literal("i64", size), literal("i1", 0))
            self.allocas.append(self.call_text("llvm.memset.p0.i64", "void", args))
        return self.with_binding(node.buffer_var, memory, node.body)

    cdef Value bytes_of(self, Allocate node):
        """Saturates, so that a size past int64 fails to be allocated."""
        cdef Value size = literal("i64", node.dtype.itemsize)
        for extent in node.extents:
            count = self.intrinsic("smax", "i64", (self.value(extent), literal("i64", 0)))
            size = self.intrinsic("smul.fix.sat", "i64", (size, count, literal("i32", 0)))
        if is_int(node.condition, 1):
            return size
        return self.choose(self.value(node.condition), size, literal("i64", 0))

    cdef int allocate_on_heap(self, Allocate node) except -1:
        """In a loop, memory whose size never changes is allocated once and kept until the exit."""
        cdef Value size = self.bytes_of(node), held = self.variable("ptr")
        cdef bint is_kept = self.loops > 0 and not any([
            (<Scope>scope).is_loop for scope in self.scopes[:size.scope.depth + 1]
        ] if size.scope else [])
        self.heap.append(held)
        cdef str first = self.fresh("allocate"), end = self.fresh("allocated")
        old = self.here("ptr", f"load ptr, {held.typed()}")
        exists = self.here("i1", f"icmp ne {old.typed()}, null")
        self.line(f"br {exists.typed()}, label %{end}, label %{first}")
        self.start_block(first)
        new = self.here("ptr", self.call_text("tensorir_alloc", "ptr", (size,)))
        self.line(f"store {new.typed()}, {held.typed()}")
        message = f"could not allocate the temporary {node.buffer_var.name}"
        self.fail_unless(
            self.here("i1", f"icmp ne {new.typed()}, null"), self.failure("MemoryError", message)
        )
        self.line(f"br label %{end}")
        self.start_block(end)
        self.with_binding(node.buffer_var, self.here("ptr", f"load ptr, {held.typed()}"), node.body)
        if not is_kept:
            self.release(held)
            self.line(f"store ptr null, {held.typed()}")
        return 0

    cdef int release(self, Value held) except -1:
        memory = self.here("ptr", f"load ptr, {held.typed()}")
        return self.line(self.call_text("tensorir_free", "void", (memory,)))

    # ---- Entry and exit

    cdef Value slot(self, Value slots, int position):
        return self.displaced(slots, "i64", position)

    cdef int put(self, Value value, Value slot) except -1:
        if value.type == "i1":
            value = self.convert("zext", value, "i8")
        return self.line(f"store {value.typed()}, {slot.typed()}")

    cdef Value get(self, Value slot, str type):
        if type == "i1":
            return self.compare("icmp ne", self.get(slot, "i8"), literal("i8", 0))
        return self.here(type, f"load {type}, {slot.typed()}")

    cdef Value invoke(self, Call node):
        """T.ret, or a call of another function of the module."""
        cdef list args = [self.value(arg) for arg in node.args]
        if any([arg.dtype.lanes > 1 for arg in (node, *node.args)]):
            raise UnsupportedError("functions take and return scalars, not vectors")
        if node.op is RET:
            self.put(args[0], self.result)
            self.line("br label %exit")
            self.start_block(self.fresh("unreached"))
            return literal("i32", 0)
        cdef Value slots = self.variable(f"[{len(args) + 1} x i64]")
        for position, value in enumerate(args):
            self.put(value, self.slot(slots, position))
        symbol = self.module.symbol_of(node.op.name_hint)
        self.pass_on(self.here("i32", f"call i32 {symbol}({slots.typed()})"))
        type = llvm_type(node.dtype)
        return literal("i32", 0) if type == "void" else self.get(self.slot(slots, len(args)), type)


def emit_function(module, str symbol, PrimFunc func not None):
    """The text of `i32 symbol(ptr slots)`. docs/architecture.md describes the slots."""
    cdef FunctionEmitter emitter = FunctionEmitter(module)
    cdef Value slots = literal("ptr", "%slots")
    cdef list extents = shape_variables(func)
    emitter.open("entry", func.body, False)
    for position, (param, buffer) in enumerate(zip(func.params, func.param_buffers)):
        if param.dtype.lanes > 1:
            raise UnsupportedError(f"the parameter {param.name} cannot be a vector")
        emitter.bindings[param] = emitter.get(emitter.slot(slots, position), llvm_type(param.dtype))
        if buffer is not None:
            emitter.bindings[buffer.data] = emitter.bindings[param]
    for position, var in enumerate(extents, len(func.params)):
        extent = emitter.get(emitter.slot(slots, position), llvm_type(INT64))
        emitter.bindings[var] = emitter.convert("trunc", extent, llvm_type(var.dtype))
    emitter.result = emitter.slot(slots, len(func.params) + len(extents))
    emitter.statement(func.body)
    return emitter.finish(f"i32 {symbol}(ptr %slots)")
