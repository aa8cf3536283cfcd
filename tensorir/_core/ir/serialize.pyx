"""Pickling. A node is written as a flat table of its parts, so that depth needs no recursion.

Variables and buffers are left to pickle's own memo, which keeps them shared between objects.
"""

from tensorir._core.ir.nodes cimport *
from tensorir._core.ir.traverse cimport post_order

from types import MappingProxyType

from tensorir._core.ir.kinds import KINDS


cdef object thawed(value):
    if isinstance(value, MappingProxyType):
        return {key: thawed(item) for key, item in value.items()}
    return tuple([thawed(item) for item in value]) if type(value) is tuple else value


cdef tuple row_of(Node node, dict places):
    """The class and the fields, with each child as its place in the table if it has one."""
    cdef list row = [type(node)]
    cdef int index
    for index in range(layouts[node.tag].count):
        value = <object>slots(node)[index]
        if layouts[node.tag].roles[index] > BINDER:
            row.append(thawed(value))
        elif type(value) is tuple:
            row.append(tuple([places.get(item, item) for item in value]))
        else:
            row.append(places.get(value, value))
    if node.tag == INT_IMM or node.tag == FLOAT_IMM:
        row.append((<IntImm>node).number)
    return tuple(row)


def reduce_node(Node root):
    cdef dict places = {}
    cdef list rows = []
    cdef Node node
    for node in post_order(root):
        if node is root or (node.tag != VAR and node.tag != BUFFER):
            rows.append(row_of(node, places))
            places[node] = len(places)
    return restore, (rows,)


cdef dict tags = {<object>layouts[tag].cls: tag for tag in range(<int>TAG_COUNT)}
tags[SizeVar] = VAR


def restore(list rows):
    cdef list made = []
    cdef Node node
    for cls, *values in rows:
        node = blank_of(cls, tags[cls])
        for index, field in enumerate(KINDS[cls]):
            value = values[index]
            if field.role > BINDER:
                value = field.convert(value, node)
            elif type(value) is tuple:
                value = tuple([made[item] if type(item) is int else item for item in value])
            elif type(value) is int:
                value = made[value]
            set_slot(node, index, value)
        if node.tag == INT_IMM or node.tag == FLOAT_IMM:
            (<IntImm>node).number = values[-1]
        made.append(seal(node))
    return made[-1]
