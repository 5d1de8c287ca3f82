"""Image compression: each block of pixels is sent as the number of its BMU.

A file is a header, its CRC-32, and one zlib stream of the 8-bit codebook and then the blocks'
units, row by row. Units take one byte or, past 256, all low bytes and then all high ones.
"""

import struct
import zlib
from typing import Any

import numpy as np

from tfsom.core import checks
from tfsom.core.search.nearest import nearest
from tfsom.som.codec.refining import refine
from tfsom.som.model import SelfOrganizingMap

MAGIC = b"TSOM"
VERSION = 1
# Magic, version, height, width, channels (0 for an image without that axis), block side, units.
HEADER = struct.Struct("<4sBIIBBI")
MOST_VALUES = 2**28
MOST_UNITS, MOST_BLOCK, MOST_CHANNELS = 2**16, 32, 4
ORDERING_EPOCHS = 2
LEAST_SAMPLE = 2**15


def compress(
    image: Any, m: int = 16, n: int = 16, *, block: int = 4, seed: int | None = 0
) -> bytes:
    """Train an m × n map on the image's own blocks, and return a file that decodes by itself.

    Args:
        image: uint8, (height, width) or (height, width, channels) with up to 4 channels.
        m, n: the map's size; more units give a better picture and a larger file.
        block: the side of a block in pixels; larger gives a smaller file and a coarser picture.
        seed: fixes the file.
    """
    if np.ma.is_masked(image):
        raise checks.DataError("The image has masked pixels, which a file cannot hold. Fill them.")
    image = np.asarray(image)
    if image.dtype != np.uint8 or image.ndim not in (2, 3) or not image.size:
        raise checks.DataError(
            "An image must be uint8, of shape (height, width) or (height, width, channels). "
            f"Received: {image.dtype} of shape {image.shape}"
        )
    som = SelfOrganizingMap(
        m,
        n,
        initial_radius=max(m, n) / 8,
        final_radius=0,
        standardize=False,
        seed=seed,
        name="codec",
    )
    sizes = *(*image.shape, 0)[:3], checks.integer("block", block), m * n
    _check_sizes(*sizes)
    blocks = _cut(np.atleast_3d(image), block)
    rng, units = np.random.default_rng(checks.some_seed(seed)), m * n
    chosen = rng.permutation(len(blocks))[: max(LEAST_SAMPLE, 32 * units)]
    sample = blocks[chosen].astype(np.float32)
    som.fit(sample[: 1000 + 4 * units], epochs=ORDERING_EPOCHS, verbose=0)
    codebook = refine(sample, som.output_weights, 6 if units <= 256 else 9, rng)
    codebook = np.clip(codebook.round(), 0, 255)
    size = 2**22 // blocks.shape[1]
    parts = np.split(blocks, range(size, len(blocks), size))
    found = np.concatenate(
        [np.asarray(nearest(np.float32(part), codebook))[:, 0] for part in parts]
    )
    used, numbers = np.unique(found, return_inverse=True)
    planes = numbers.astype("<u2").view(np.uint8).reshape(-1, 2).T[: _unit_bytes(len(used))]
    header = HEADER.pack(MAGIC, VERSION, *sizes[:4], len(used))
    payload = zlib.compress(np.uint8(codebook[used]).tobytes() + planes.tobytes())
    return header + struct.pack("<I", zlib.crc32(header)) + payload


def decompress(data: bytes) -> np.ndarray:
    """The image in a file from `compress`. A damaged or oversized one raises `DataError`."""
    if bytes(data[: len(MAGIC)]) != MAGIC or len(data) < HEADER.size + 4:
        raise checks.DataError("This is no compressed tfsom image, or it is cut short.")
    _, version, height, width, channels, block, count = HEADER.unpack_from(data)
    if version != VERSION:
        raise checks.DataError(f"The image is in format {version}, and this tfsom reads {VERSION}.")
    if struct.unpack_from("<I", data, HEADER.size)[0] != zlib.crc32(data[: HEADER.size]):
        raise checks.DataError("The image is damaged: its header fails its checksum.")
    _check_sizes(height, width, channels, block, count)
    down, across, tile = -(-height // block), -(-width // block), (block, block, channels or 1)
    split = count * int(np.prod(tile))
    expected, stream = split + down * across * _unit_bytes(count), zlib.decompressobj()
    try:
        payload = np.frombuffer(stream.decompress(data[HEADER.size + 4 :], expected + 1), np.uint8)
    except zlib.error as error:
        raise checks.DataError(f"The image is damaged: {error}") from error
    if len(payload) != expected or not stream.eof or stream.unused_data:
        raise checks.DataError("The image is damaged: its data does not match its declared size.")
    low, *high = payload[split:].reshape(-1, down, across)
    units = low + np.uint16(256) * high[0] if high else low
    if units.max() >= count:
        raise checks.DataError("The image is damaged: it names a unit that its codebook lacks.")
    tiles = payload[:split].reshape(count, *tile)[units]
    image = tiles.swapaxes(1, 2).reshape(down * block, across * block, -1)[:height, :width]
    return image if channels else image[:, :, 0]


def psnr(original: Any, decoded: Any) -> float:
    """The peak signal-to-noise ratio of 8-bit images: 10 log₁₀(255² / mean squared error) dB."""
    error = np.mean(np.square(np.subtract(original, decoded, dtype=np.float32)), dtype=np.float64)
    return float(10 * np.log10(255**2 / error)) if error else np.inf


def _cut(image: np.ndarray, block: int) -> np.ndarray:
    """(blocks, block · block · channels), with the edges repeated to fill the last blocks."""
    padding = [(0, -side % block) for side in image.shape[:2]]
    padded = np.pad(image, [*padding, (0, 0)], "edge")
    tiles = padded.reshape(len(padded) // block, block, -1, block, image.shape[2]).swapaxes(1, 2)
    return tiles.reshape(-1, block * block * image.shape[2])


def _unit_bytes(units: int) -> int:
    return 1 if units <= 256 else 2


def _check_sizes(height: int, width: int, channels: int, block: int, units: int) -> None:
    values = (height + block - 1) * (width + block - 1) * max(channels, 1)
    within = channels <= MOST_CHANNELS and block <= MOST_BLOCK and units <= MOST_UNITS
    if not (within and min(height, width, block, units) > 0 and values <= MOST_VALUES):
        raise checks.DataError(
            f"An image may have {MOST_VALUES:,} values in up to {MOST_CHANNELS} channels, blocks "
            f"of side {MOST_BLOCK} and {MOST_UNITS:,} units. Received: {height:,} × {width:,} × "
            f"{max(channels, 1)}, side {block} and {units:,} units."
        )
