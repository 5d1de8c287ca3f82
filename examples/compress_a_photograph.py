"""Compress a photograph with a map of its own blocks, and decode the file again."""

import pathlib

from matplotlib.figure import Figure
from sklearn.datasets import load_sample_image

from tfsom import codec

photograph, file = load_sample_image("flower.jpg"), pathlib.Path("flower.tsom")
file.write_bytes(codec.compress(photograph, 16, 16, block=4))
decoded = codec.decompress(file.read_bytes())

bits = 8 * file.stat().st_size / photograph[:, :, 0].size
result = f"{bits:.2f} bits a pixel, {codec.psnr(photograph, decoded):.1f} dB"
print(f"Wrote {file}: {result}")

figure = Figure(figsize=(9, 3.3), layout="constrained")
images = {"24 bits a pixel": photograph, result: decoded}
for ax, (title, image) in zip(figure.subplots(1, 2), images.items(), strict=True):
    ax.imshow(image)
    ax.set(title=title, xticks=[], yticks=[])
figure.savefig("compression.jpg")
