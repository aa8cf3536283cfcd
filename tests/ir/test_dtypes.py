"""Types: their names, ranges and rounding."""

import copy
import pickle

import ml_dtypes
import numpy as np
import pytest

from tensorir import TensorIRError
from tensorir.ir import DataType, as_dtype
from tests.support.programs_values import DTYPES, INTEGERS


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_type_is_its_name_and_there_is_one_of_each(dtype):
    name = str(dtype)
    assert (dtype == name, dtype != name, hash(dtype)) == (True, False, hash(name))
    assert as_dtype(name) is as_dtype(dtype.numpy) is as_dtype(dtype.numpy.type) is dtype
    assert pickle.loads(pickle.dumps(dtype)) is copy.deepcopy(dtype) is dtype
    vector = as_dtype(f"{name}x5")
    assert vector is dtype.with_lanes(5)
    assert (vector.element, vector.itemsize) == (dtype, 5 * dtype.numpy.itemsize)


def test_uint1_is_bool():
    assert as_dtype("uint1") is as_dtype("bool")
    assert as_dtype("uint1x4") == "boolx4"
    assert as_dtype("bool") == "uint1"


@pytest.mark.parametrize(
    "name",
    ["int7", "float32x0", "float32x", "int8x2x2", "handlex4", "int8x99999", "x4", None, 3, float],
)
def test_other_names_are_refused(name):
    with pytest.raises(TensorIRError):
        as_dtype(name)


def test_types_cannot_be_made_by_hand():
    with pytest.raises(TypeError, match="as_dtype"):
        DataType("int32")


@pytest.mark.parametrize("dtype", INTEGERS)
def test_ranges_are_numpys(dtype):
    info = np.iinfo(dtype.numpy)
    edges = (info.min - 1, info.min, info.max, info.max + 1)
    assert [dtype.fits(value) for value in edges] == [False, True, True, False]
    for other in (*INTEGERS, as_dtype("bool")):
        assert dtype.holds(other) == np.can_cast(other.numpy, dtype.numpy)


@pytest.mark.parametrize("numpy", [np.float16, ml_dtypes.bfloat16])
def test_rounding_at_and_between_all_16_bit_floats(numpy):
    dtype = as_dtype(numpy)
    with np.errstate(all="ignore"):
        exact = np.arange(1 << 16, dtype="uint16").view(numpy).astype("float32")
        ties = exact[:-1] + (exact[1:] - exact[:-1]) / 2
        samples = np.concatenate([exact, ties, np.nextafter(ties, 0), np.float32([65520, 3.4e38])])
        wanted = samples.astype(numpy).astype("float64")
    np.testing.assert_array_equal([dtype.round(value) for value in samples.tolist()], wanted)
