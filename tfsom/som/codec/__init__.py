"""Image compression: each block of pixels is sent as the number of its BMU."""

from tfsom.som.codec.images import compress, decompress, psnr

__all__ = ["compress", "decompress", "psnr"]
