"""The operator library: each operator is written once, in te, for every target."""

# ruff: noqa: F403

from tensorir.topi import image as image
from tensorir.topi import nn as nn
from tensorir.topi.broadcast import *
from tensorir.topi.contraction import *
from tensorir.topi.creation import *
from tensorir.topi.cumulative import *
from tensorir.topi.indexing import *
from tensorir.topi.math import *
from tensorir.topi.reduction import *
from tensorir.topi.scatter import *
from tensorir.topi.slicing import *
from tensorir.topi.sorting import *
from tensorir.topi.transform import *
