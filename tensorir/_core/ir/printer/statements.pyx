"""Prints statements."""

from tensorir._core.ir.build cimport TRUE
from tensorir._core.ir.dtype cimport INT32
from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.printer.expressions cimport (
    ALLOCATES, MATCHES, REFERS, has_no_offset, has_own_pointer,
)
from tensorir._core.ir.printer.scopes cimport quoted, type_text
from tensorir._core.ir.traverse cimport uses_any

cdef enum:
    MAX_ELIFS = 16  # each nests in Python's syntax tree, whose depth is limited

cdef tuple LOOP_KINDS = ("serial", "parallel", "vectorized", "unroll", "thread_binding")
cdef dict AXIS_KINDS = {0: "spatial", 2: "reduce", 3: "scan", 4: "opaque"}
cdef dict REMAP_LETTERS = {0: "S", 2: "R"}


cdef bint is_plain(For loop) except -1:
    return loop.kind is SERIAL and is_int(loop.min, 0) and not loop.annotations


cdef Buffer sole_view(Allocate stmt):
    """The buffer that `T.decl_buffer` would declare along with this allocation, or None."""
    if stmt.body.tag != DECL_BUFFER or stmt.condition is not TRUE or stmt.annotations:
        return None
    cdef Buffer view = (<DeclBuffer>stmt.body).buffer
    if view.data is not stmt.buffer_var or view.dtype is not stmt.dtype or view.strides:
        return None
    if list(map(id, view.shape)) != list(map(id, stmt.extents)):
        return None
    return view if has_own_pointer(view) and has_no_offset(view) else None


cdef class StmtPrinter(ExprPrinter):
    cdef reset(self):
        ExprPrinter.reset(self)
        self.loops = {}

    cdef line(self, str text, Stmt stmt):
        """Emits the first line of `stmt`."""
        self.emit(text)
        if stmt in self.underlined or (
            stmt.tag == BLOCK_REALIZE and (<BlockRealize>stmt).block in self.underlined
        ):
            self.emit("^" * len(text))

    cdef list indented(self, Stmt body):
        self.open()
        self.body(body)
        return self.close()

    cdef body(self, Stmt stmt):
        """Prints `stmt` as the rest of the innermost scope."""
        cdef tuple parts
        while stmt is not None:
            if stmt.tag == SEQ_STMT:
                parts = (<SeqStmt>stmt).seq
                if stmt in self.underlined:
                    self.underlined.add(parts[0])
                for part in parts[:-1]:
                    self.statement(<Stmt>part, False)
                stmt = parts[-1]
            stmt = self.statement(stmt, True)

    cdef Stmt statement(self, Stmt stmt, bint is_last):
        """Returns what is left to print in the same scope, or None."""
        cdef BufferStore store
        if stmt.tag == BUFFER_STORE:
            store = <BufferStore>stmt
            if store.predicate is None:
                text = f"{self.element(store.buffer, store.indices)} = {self.expr(store.value)}"
            else:
                text = (f"{self.buffer(store.buffer)}.vstore([{self.exprs(store.indices)}], "
                        f"{self.expr(store.value)}, predicate={self.expr(store.predicate)})")
            self.line(text, stmt)
        elif stmt.tag == EVALUATE:
            text = self.expr((<Evaluate>stmt).value)
            self.line(text if (<Evaluate>stmt).value.tag == CALL else f"T.evaluate({text})", stmt)
        elif stmt.tag == FOR:
            self.loop(<For>stmt)
        elif stmt.tag == BLOCK_REALIZE:
            self.block((<BlockRealize>stmt).block, <BlockRealize>stmt, False)
        elif stmt.tag == BLOCK:
            self.block(<Block>stmt, None, False)
        elif stmt.tag == IF_THEN_ELSE:
            self.branches(<IfThenElse>stmt)
        elif stmt.tag == WHILE:
            text = f"while {self.expr((<While>stmt).condition)}:"
            lines = self.indented((<While>stmt).body)
            self.line(text, stmt)
            self.emit(lines)
        else:
            return self.prefix(stmt, is_last)
        return None

    cdef Stmt prefix(self, Stmt stmt, bint is_last):
        """A statement that only prepares for its body. Last in its scope, it needs no `with`."""
        cdef Stmt body = stmt.body
        cdef Buffer buffer = None
        cdef Var var = None
        cdef str opener, concise = None, target = None
        if stmt.tag == LET_STMT:
            var = (<LetStmt>stmt).var
            value, annotation = self.expr(stmt.value), type_text(var.type_annotation or var.dtype)
            concise = f": {annotation} = {value}"
            is_plain_type = var.type_annotation is None
            opener = f"T.LetStmt({value}{'' if is_plain_type else ', ' + annotation})"
        elif stmt.tag == ASSERT_STMT:
            arguments = self.exprs((stmt.condition, stmt.message))
            opener, concise = f"T.Assert({arguments})", f"assert {arguments}"
        elif stmt.tag == ATTR_STMT:
            opener = (f"T.attr({self.value(stmt.node)}, {quoted(stmt.attr_key)}, "
                      f"{self.expr(stmt.value)})")
        elif stmt.tag == DECL_BUFFER:
            buffer = (<DeclBuffer>stmt).buffer
            opener = f"T.decl_buffer({self.buffer_arguments(buffer, REFERS)})"
        else:
            var = (<Allocate>stmt).buffer_var
            if self.is_new(var, True) and body not in self.underlined:
                buffer = sole_view(<Allocate>stmt)
            if buffer is None:
                opener = self.allocation(<Allocate>stmt)
            else:
                opener = f"T.decl_buffer({self.buffer_arguments(buffer, ALLOCATES)})"
                body = body.body

        if not is_last:
            self.open()
        if buffer is not None:
            target = self.define_buffer(buffer)
        elif var is not None:
            target = self.define(var, True)
        if not is_last:
            self.body(body)
            lines = self.close()
            self.line(f"with {opener} as {target}:" if target else f"with {opener}:", stmt)
            self.emit(lines)
            return None
        if target is None:
            self.line(concise or opener, stmt)
        else:
            self.line(target + (concise or f" = {opener}"), stmt)
        is_implied = body.tag == EVALUATE and is_int(body.value, 0) and body.value.dtype is INT32
        return None if is_implied and stmt.tag == ASSERT_STMT else body

    cdef str allocation(self, Allocate stmt):
        cdef PointerType pointer = stmt.buffer_var.type_annotation
        if pointer.element_type is not PrimType(stmt.dtype):
            self.variable(stmt.buffer_var)  # only a declaration can give it another type
        text = (f'T.allocate([{self.exprs(stmt.extents)}], "{stmt.dtype}", '
                f"{quoted(pointer.storage_scope)}")
        if stmt.condition is not TRUE:
            text += f", condition={self.expr(stmt.condition)}"
        if stmt.annotations:
            text += f", annotations={self.value(stmt.annotations)}"
        return text + ")"

    cdef branches(self, IfThenElse stmt):
        cdef list cases = []
        cdef Stmt rest = stmt
        while rest is not None and rest.tag == IF_THEN_ELSE and len(cases) <= MAX_ELIFS:
            stmt = <IfThenElse>rest
            header = f"{'elif' if cases else 'if'} {self.expr(stmt.condition)}:"
            cases.append((stmt, header, self.indented(stmt.then_case)))
            rest = stmt.else_case
        otherwise = None if rest is None else self.indented(rest)
        for stmt, header, lines in cases:
            self.line(header, stmt)
            self.emit(lines)
        if otherwise is not None:
            self.emit("else:")
            self.emit(otherwise)

    # ---- Loops

    cdef loop(self, For stmt):
        cdef list nest = [stmt]
        cdef set variables = {stmt.loop_var}
        cdef For inner = stmt
        while is_plain(inner) and inner.body.tag == FOR and inner not in self.underlined:
            inner = <For>inner.body
            if not is_plain(inner) or inner in self.underlined or inner.loop_var in variables or (
                inner.extent.var_bits and uses_any(inner.extent, variables)
            ):
                break
            nest.append(inner)
            variables.add(inner.loop_var)
        if len(nest) > 1:
            iteration = f"T.grid({', '.join([self.expr(inner.extent) for inner in nest])})"
        else:
            iteration = self.iteration(stmt)
        self.open()
        names = ", ".join([self.define(inner.loop_var, True) for inner in nest])
        for inner in nest:
            self.loops[inner.loop_var] = inner
        self.body((<For>nest[-1]).body)
        for inner in nest:
            self.loops.pop(inner.loop_var, None)
        lines = self.close()
        self.line(f"for {names} in {iteration}:", stmt)
        self.emit(lines)

    cdef str iteration(self, For stmt):
        if is_int(stmt.min, 0):
            arguments = self.expr(stmt.extent)
        else:
            arguments = self.bounds(stmt.min, stmt.extent, ", ")
        if stmt.kind is SERIAL and not stmt.annotations:
            return f"range({arguments})"
        cdef IterVar thread = stmt.thread_binding
        if thread is not None:
            if (
                thread.dom is None and thread.iter_type == IterVar.ThreadIndex
                and thread.var.dtype is stmt.loop_var.dtype and thread.var is not stmt.loop_var
                and self.is_new(thread.var, False)
            ):
                self.closed.add(thread.var)
                arguments += f", thread={quoted(thread.thread_tag)}"
            else:
                arguments += f", thread={self.iter_var(thread)}"
        if stmt.annotations:
            arguments += f", annotations={self.value(stmt.annotations)}"
        return f"T.{LOOP_KINDS[stmt.kind]}({arguments})"

    # ---- Blocks

    cdef block(self, Block block, BlockRealize realize, bint is_root):
        cdef bint is_guarded = realize is not None and realize.predicate is not TRUE
        predicate = self.expr(realize.predicate) if is_guarded else None
        self.open()
        self.axes(block, realize)
        if is_guarded:
            self.emit(f"T.where({predicate})")
        cdef set own = {*block.alloc_buffers, *[match.buffer for match in block.match_buffers]}
        cdef bint regions_come_first = not own or not any([
            region.buffer in own
            for region in (block.declared_reads or ()) + (block.declared_writes or ())
        ])
        if regions_come_first:
            self.regions(block, is_root)
        if block.annotations:
            self.emit(f"T.block_attr({self.value(block.annotations)})")
        self.block_buffers(block)
        if not regions_come_first:
            self.regions(block, is_root)
        if block.init is not None:
            lines = self.indented(block.init)
            self.emit("with T.init():")
            self.emit(lines)
        self.body(block.body)
        lines = self.close()
        options = ", no_realize=True" if realize is None else ""
        header = f"with T.block({quoted(block.name_hint)}{options}):"
        self.line(header, block if realize is None else realize)
        self.emit(lines)

    cdef axes(self, Block block, BlockRealize realize):
        cdef IterVar axis
        cdef For loop
        cdef list remapped = []  # a run of (name, letter, value, how to say it alone)
        for index, axis in enumerate(block.iter_vars):
            value = None if realize is None else realize.iter_values[index]
            if value not in self.loops:
                flush_remapped(self, remapped)  # its range may name the axes so far
            binding = "" if value is None else self.expr(value)
            if axis.thread_tag or axis.iter_type not in AXIS_KINDS:
                kind, domain = "bind", self.iter_var(axis)
            elif is_int(axis.dom.min, 0):
                kind, domain = AXIS_KINDS[axis.iter_type], self.expr(axis.dom.extent)
            else:
                kind = AXIS_KINDS[axis.iter_type]
                domain = f"({self.bounds(axis.dom.min, axis.dom.extent, ', ')})"
            alone = f"T.axis.{kind}({domain}, {binding})" if binding else f"T.axis.{kind}({domain})"
            name = self.define(axis.var, True)
            loop = self.loops.get(value)
            if (
                loop is not None and kind != "bind" and axis.iter_type in REMAP_LETTERS
                and loop.min is axis.dom.min and loop.extent is axis.dom.extent
            ):
                remapped.append((name, REMAP_LETTERS[axis.iter_type], binding, alone))
                continue
            flush_remapped(self, remapped)
            self.emit(f"{name} = {alone}")
        flush_remapped(self, remapped)

    cdef regions(self, Block block, bint is_root):
        reads, writes = block.declared_reads, block.declared_writes
        if not is_root and (reads is None or writes is None):
            from tensorir._core.analysis.regions import block_regions  # built on this layer
            inferred = block_regions(block)
            reads = inferred[0] if reads is None else reads
            writes = inferred[1] if writes is None else writes
        if reads is not None:
            self.emit(f"T.reads({', '.join([self.region(region) for region in reads])})")
        if writes is not None:
            self.emit(f"T.writes({', '.join([self.region(region) for region in writes])})")

    cdef block_buffers(self, Block block):
        for buffer in block.alloc_buffers:
            arguments = self.buffer_arguments(buffer, ALLOCATES)
            self.emit(f"{self.define_buffer(buffer)} = T.alloc_buffer({arguments})")
        for match in block.match_buffers:
            self.match(match)

    cdef match(self, MatchBufferRegion match):
        arguments = f"{self.region(match.source)}, {self.buffer_arguments(match.buffer, MATCHES)}"
        self.emit(f"{self.define_buffer(match.buffer)} = T.match_buffer({arguments})")


cdef flush_remapped(StmtPrinter printer, list run):
    if len(run) == 1:
        printer.emit(f"{run[0][0]} = {run[0][3]}")
    elif run:
        names, letters, values, _ = zip(*run)
        printer.emit(
            f'{", ".join(names)} = T.axis.remap("{"".join(letters)}", [{", ".join(values)}])'
        )
    run.clear()
