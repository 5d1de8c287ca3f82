import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.cluster import KMeans
from sklearn.datasets import load_sample_image

import tfsom
from tfsom import codec


@pytest.fixture(scope="module")
def photograph():
    return load_sample_image("china.jpg")[100:300, 100:300]


@pytest.fixture(scope="module")
def file(photograph):
    return codec.compress(photograph[:30, :21], 3, 3)


@pytest.mark.parametrize("shape", [(1, 1), (5, 9), (7, 3, 1), (9, 6, 3), (4, 13, 4)])
def test_an_image_with_few_kinds_of_block_comes_back_exactly(shape):
    image = np.full(shape, 200, np.uint8)
    image[:4] = 17
    assert_array_equal(codec.decompress(codec.compress(image, 3, 3)), image, strict=True)


@pytest.mark.parametrize("side", [6, 18])
def test_a_photograph_is_about_as_good_as_by_k_means(photograph, side):
    data = codec.compress(photograph, side, side, block=2)
    blocks = photograph.reshape(100, 2, 100, 2, 3).swapaxes(1, 2).reshape(-1, 12)
    inertia = KMeans(side**2, random_state=0).fit(blocks).inertia_
    assert (
        codec.psnr(photograph, codec.decompress(data))
        > 10 * np.log10(255**2 * blocks.size / inertia) - 0.5
    )
    assert 8 * len(data) / 200**2 < (np.log2(side**2) * 100**2 + 8 * 12 * side**2) / 200**2 + 0.1


@given(st.data())
def test_any_damage_is_refused(file, data):
    place = data.draw(st.integers(0, len(file) - 1))
    flipped = file[:place] + bytes([file[place] ^ 0x5A]) + file[place + 1 :]
    for damaged in (flipped, file[:place], file + b"x", data.draw(st.binary())):
        with pytest.raises(tfsom.DataError):
            codec.decompress(damaged)


@pytest.mark.parametrize(
    ("fields", "payload", "message"),
    [
        ((1, 2**32 - 1, 2**32 - 1, 3, 4, 9), b"", "may have"),
        ((1, 8, 8, 3, 0, 9), b"", "may have"),
        ((1, 1, 1, 0, 1, 1), bytes(10**6), "declared size"),
        ((1, 1, 1, 0, 1, 1), b"\0\7", "codebook lacks"),
        ((2, 1, 1, 0, 1, 1), b"\0\0", "format 2"),
    ],
    ids=range(5),
)
def test_a_whole_file_that_declares_nonsense_is_refused(fields, payload, message):
    header = codec.images.HEADER.pack(codec.images.MAGIC, *fields)
    with pytest.raises(tfsom.DataError, match=message):
        codec.decompress(header + struct.pack("<I", zlib.crc32(header)) + zlib.compress(payload))


def test_only_8_bit_images_are_taken():
    with pytest.raises(tfsom.DataError, match="uint8"):
        codec.compress(np.zeros((8, 8)))
