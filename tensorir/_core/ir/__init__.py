"""Nodes, their type rules and operators, traversal, equality and printing."""

# Importing these two fills in the node table and the operators, which the classes need to work.
from tensorir._core.ir import kinds, operators

__all__ = ["kinds", "operators"]
