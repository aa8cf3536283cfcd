"""Schedules: transformations of a function's loops that keep its result."""

from tensorir._core.errors import ScheduleError
from tensorir.tir.schedule.handles import BlockRV, ExprRV, LoopRV
from tensorir.tir.schedule.schedule import Schedule
from tensorir.tir.schedule.trace import Instruction, Trace

__all__ = ["BlockRV", "ExprRV", "Instruction", "LoopRV", "Schedule", "ScheduleError", "Trace"]
