"""Packaging. The dependencies are in requirements.txt."""

import pathlib

from setuptools import find_packages, setup

here = pathlib.Path(__file__).parent

setup(
    name="tfsom",
    version="0.2.0",
    description="Self-organizing maps, GLVQ, extreme learning machines and language ID on Keras",
    long_description=(here / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT AND CC-BY-SA-4.0",
    # Colab runs 3.13. The project itself is developed on .python-version.
    python_requires=">=3.13",
    packages=find_packages(include=["tfsom", "tfsom.*", "tfsom_tensorboard"]),
    package_data={
        "tfsom": ["py.typed", "langid/pretrained/model.npz", "explorer/static/*"],
        "tfsom_tensorboard": ["tab.*"],
    },
    entry_points={"tensorboard_plugins": ["tfsom_map = tfsom_tensorboard.plugin:MapPlugin"]},
    install_requires=(here / "requirements.txt").read_text(encoding="utf-8"),
    extras_require={
        "gpu": ["tensorflow[and-cuda]"],
        "onnx": ["tf2onnx>=1.17"],
        "dev": [
            "ai-edge-litert",
            "hypothesis",
            "mkdocs",
            "mkdocstrings[python]",
            "mypy",
            "onnxruntime",
            "pandas",
            "playwright",
            "polars",
            "pyarrow",
            "pytest",
            "pytest-xdist",
            "ruff",
            "tf2onnx>=1.17",
            "threadpoolctl",
        ],
    },
)
