import numpy as np
from PIL import Image

from tests.support.processes import REPOSITORY, run_python

EXAMPLES = REPOSITORY / "examples"


def test_the_demo_on_the_sample_photograph(tmp_path):
    printed = run_python(EXAMPLES / "photo.py", "--output", tmp_path / "out.png")
    assert printed.count("matches NumPy") == 2
    picture = np.asarray(Image.open(tmp_path / "out.png"))
    assert picture.shape == (592, 510 + 508 + 504)
    assert picture.std() > 20


def test_the_demo_on_a_small_grey_picture_of_odd_size(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (11, 37), np.uint8)).save(
        tmp_path / "in.png"
    )
    printed = run_python(EXAMPLES / "photo.py", tmp_path / "in.png", "--output", tmp_path / "o.png")
    assert printed.count("matches NumPy") == 2


def test_dask_workers_run_a_kernel():
    assert "4 blocks matches NumPy" in run_python(EXAMPLES / "dask_blocks.py")
