"""Builds one extension module for each .pyx file under tensorir/_core."""

import os
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

# A checked build compiles three times as quickly and traps bad indices and None in the core.
CHECKED = os.environ.get("TENSORIR_CHECKED_BUILD") == "1"
JOBS = os.cpu_count() or 1


def extension(source: Path) -> Extension:
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        include_dirs=[numpy.get_include(), str(source.parent)],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=["-O0" if CHECKED else "-O2", "-g0"],
    )


if __name__ == "__main__":
    setup(
        ext_modules=cythonize(
            [extension(source) for source in sorted(Path("tensorir/_core").rglob("*.pyx"))],
            build_dir="build/checked" if CHECKED else "build/release",
            nthreads=JOBS,
            compiler_directives={
                "language_level": 3,
                "auto_pickle": False,
                "binding": False,
                "nonecheck": CHECKED,
            },
        ),
        options={"build_ext": {"parallel": JOBS}},
    )
