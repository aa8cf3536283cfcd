"""Sharpens a photograph, finds its edges and takes its block DCT, in te and in NumPy.

No schedule is written: `tensorir.build` fuses the stages, vectorises them and adds threads.
"""

import argparse
import statistics
import time
import timeit
from pathlib import Path

import numpy as np
from PIL import Image

import tensorir
from tensorir import te

LUMA = (0.299 / 255, 0.587 / 255, 0.114 / 255)
SHARPENING = 1.5
BLOCK = 8


def sharpen_and_edges(height: int, width: int) -> list[te.Tensor]:
    """An unsharp mask, then Sobel's gradient. Each takes one pixel off every side."""
    rgb = te.placeholder((height, width, 3), "uint8", name="rgb")
    grey = te.compute(
        (height, width),
        lambda y, x: sum(rgb[y, x, c].astype("float32") * LUMA[c] for c in range(3)),
        name="grey",
    )
    across = te.compute(
        (height, width - 2), lambda y, x: grey[y, x] + 2 * grey[y, x + 1] + grey[y, x + 2]
    )

    def sharpened(y, x):
        blurred = (across[y, x] + 2 * across[y + 1, x] + across[y + 2, x]) * (1 / 16)
        centre = grey[y + 1, x + 1]
        return te.min(te.max(centre + SHARPENING * (centre - blurred), 0), 1)

    sharp = te.compute((height - 2, width - 2), sharpened, name="sharp")

    def gradient(y, x):
        taps = list(enumerate((1, 2, 1)))
        dx = sum(weight * (sharp[y + k, x + 2] - sharp[y + k, x]) for k, weight in taps)
        dy = sum(weight * (sharp[y + 2, x + k] - sharp[y, x + k]) for k, weight in taps)
        return te.sqrt(dx * dx + dy * dy)

    return [rgb, sharp, te.compute((height - 4, width - 4), gradient, name="edges")]


def sharpen_and_edges_in_numpy(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    grey = rgb.astype(np.float32) @ np.float32(LUMA)
    across = grey[:, :-2] + 2 * grey[:, 1:-1] + grey[:, 2:]
    blurred = (across[:-2] + 2 * across[1:-1] + across[2:]) * (1 / 16)
    centre = grey[1:-1, 1:-1]
    sharp = np.clip(centre + SHARPENING * (centre - blurred), 0, 1)
    dx, dy = sharp[:, 2:] - sharp[:, :-2], sharp[2:] - sharp[:-2]
    dx = dx[:-2] + 2 * dx[1:-1] + dx[2:]
    dy = dy[:, :-2] + 2 * dy[:, 1:-1] + dy[:, 2:]
    return sharp, np.sqrt(dx * dx + dy * dy)


def block_dct(height: int, width: int) -> list[te.Tensor]:
    """JPEG's transform: `basis @ block @ basis.T` for every 8 x 8 block."""
    image = te.placeholder((height, width), name="image")
    basis = te.placeholder((BLOCK, BLOCK), name="basis")
    y, x = te.reduce_axis((0, BLOCK), "y"), te.reduce_axis((0, BLOCK), "x")
    down = te.compute(
        (height // BLOCK, BLOCK, width),
        lambda row, u, j: te.sum(basis[u, y] * image[row * BLOCK + y, j], y),
    )
    spectrum = te.compute(
        (height // BLOCK, BLOCK, width // BLOCK, BLOCK),
        lambda row, u, column, v: te.sum(down[row, u, column * BLOCK + x] * basis[v, x], x),
        name="spectrum",
    )
    return [image, basis, spectrum]


def block_dct_in_numpy(image: np.ndarray, basis: np.ndarray) -> np.ndarray:
    down = basis @ image.reshape(-1, BLOCK, image.shape[1])
    return (down.reshape(-1, BLOCK) @ basis.T).reshape(len(down), BLOCK, -1, BLOCK)


def cosine_basis() -> np.ndarray:
    frequency, place = np.ogrid[:BLOCK, :BLOCK]
    waves = np.cos(np.pi * (place + 0.5) * frequency / BLOCK)
    return np.float32(waves / np.linalg.norm(waves, axis=1, keepdims=True))


def compare(title: str, tensors: list[te.Tensor], in_numpy, *inputs: np.ndarray):
    """Builds the kernel, checks it against NumPy, times both, and returns its result."""
    start = time.perf_counter()
    kernel = tensorir.build(te.create_prim_func(tensors))
    compile_time = time.perf_counter() - start

    result, expected = kernel(*inputs), in_numpy(*inputs)
    pairs = zip(result, expected, strict=True) if type(result) is tuple else [(result, expected)]
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)

    our_time = kernel.benchmark(*inputs).median
    numpy_time = statistics.median(timeit.repeat(lambda: in_numpy(*inputs), number=1, repeat=21))
    print(
        f"{title:<18} matches NumPy, compiled in {compile_time * 1e3:3.0f} ms, runs in "
        f"{our_time * 1e3:.3f} ms against {numpy_time * 1e3:.3f} ms: {numpy_time / our_time:.1f}x"
    )
    return result


def read_photograph(path: Path | None) -> np.ndarray:
    if path is None:
        import matplotlib.cbook

        path = Path(matplotlib.cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    try:
        with Image.open(path) as photograph:
            rgb = np.array(photograph.convert("RGB"))
    except OSError as error:
        raise SystemExit(f"cannot read {path}: {error}") from None
    if min(rgb.shape[:2]) < BLOCK + 2:
        raise SystemExit(f"{path} is too small: it needs {BLOCK + 2} pixels each way")
    return rgb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photograph", nargs="?", type=Path, help="by default, matplotlib's sample")
    parser.add_argument("--output", type=Path, default=Path("build/photo.png"))
    options = parser.parse_args()

    rgb = read_photograph(options.photograph)
    print(f"{rgb.shape[1]} x {rgb.shape[0]} pixels. The first build also loads LLVM.")
    pipeline = sharpen_and_edges(*rgb.shape[:2])
    sharp, edges = compare("sharpen and edges", pipeline, sharpen_and_edges_in_numpy, rgb)

    height, width = (extent - extent % BLOCK for extent in sharp.shape)
    blocks = np.ascontiguousarray(sharp[:height, :width])
    transform = block_dct(height, width)
    spectrum = compare("block DCT", transform, block_dct_in_numpy, blocks, cosine_basis())

    by_frequency = spectrum.transpose(1, 0, 3, 2).reshape(height, width)
    panels = [sharp, edges / 2, np.sqrt(abs(by_frequency) / 2)]
    rows = min(len(panel) for panel in panels)
    picture = np.hstack([panel[:rows] for panel in panels]).clip(0, 1)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.uint8(picture * 255)).save(options.output)
    print(f"Wrote {options.output}: sharpened, edges, and the DCT's {BLOCK**2} frequencies.")


if __name__ == "__main__":
    main()
