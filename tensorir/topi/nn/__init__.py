"""The layers of neural networks."""

# ruff: noqa: F403

from tensorir.topi.nn.activation import *
from tensorir.topi.nn.attending import *
from tensorir.topi.nn.convolution import *
from tensorir.topi.nn.convolution_names import *
from tensorir.topi.nn.linear import *
from tensorir.topi.nn.normalization import *
from tensorir.topi.nn.padding import *
from tensorir.topi.nn.pooling import *
from tensorir.topi.nn.softmaxes import *
