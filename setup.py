"""Builds one extension module for each .pyx file under tensorir/_core.

TENSORIR_BUILD picks the kind of build. Each has its own folder under build/, and a module is
compiled again only when it, or something that it includes, has changed.
"""

import filecmp
import os
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

FLAGS = {
    "release": ["-O2", "-g0"],
    # Compiles three times as quickly, and traps the use of None in the core.
    "checked": ["-O0", "-g0"],
    "sanitize": ["-O0", "-g1", "-fsanitize=address", "-fno-omit-frame-pointer"],
}
KIND = os.environ.get("TENSORIR_BUILD", "release")
JOBS = os.cpu_count() or 1


def extension(source: Path) -> Extension:
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        include_dirs=[numpy.get_include(), str(source.parent)],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=FLAGS[KIND],
        extra_link_args=[flag for flag in FLAGS[KIND] if flag.startswith("-fsanitize")],
    )


class BuildCython(build_ext):
    def run(self) -> None:
        # Here, and not before `setup`, so that metadata and an sdist do not wait for Cython.
        translated = cythonize(
            self.extensions,
            build_dir=f"build/{KIND}",
            nthreads=JOBS,
            compiler_directives={
                "language_level": 3,
                "auto_pickle": False,
                "binding": False,
                # Cython mistypes conditional expressions that it turns into a switch.
                "optimize.use_switch": False,
                "nonecheck": KIND != "release",
            },
        )
        by_name = {module.name: module for module in translated}
        for module in self.extensions:
            module.sources = by_name[module.name].sources
            module.depends = by_name[module.name].depends
        super().run()

    def copy_file(self, source, destination, *args, **options):
        # What is in place may be newer and still wrong: it may be another kind of build.
        if os.path.exists(destination) and not filecmp.cmp(source, destination):
            os.remove(destination)
        return super().copy_file(source, destination, *args, **options)


if __name__ == "__main__":
    if KIND not in FLAGS:
        raise SystemExit(f"TENSORIR_BUILD is one of {', '.join(FLAGS)}, not {KIND!r}")
    setup(
        ext_modules=[extension(source) for source in sorted(Path("tensorir/_core").rglob("*.pyx"))],
        cmdclass={"build_ext": BuildCython},
        options={"build": {"build_base": f"build/{KIND}"}, "build_ext": {"parallel": JOBS}},
    )
