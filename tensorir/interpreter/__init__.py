"""The reference interpreter: what a program means, written plainly.

It runs IR at any stage and shares no logic with lowering or the simplifier, so that it can judge
them. Nodes become Python closures once; every operation is on Python scalars, lane by lane.
"""

from tensorir.interpreter.entry import evaluate, interpret
from tensorir.interpreter.memory import UninitializedReadError

__all__ = ["UninitializedReadError", "evaluate", "interpret"]
