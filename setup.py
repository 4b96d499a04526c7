import runpy
import tempfile
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
VERSION = runpy.run_path(str(ROOT / "ppocr/training/config/shipped.py"))["VERSION"]
# `paddleocr` pins OpenCV 4. Version 5 cuts slightly different crops, so scores would differ from the deployed ones.
OPENCV = "opencv-python-headless>=4.6,<5"
# The two versions that the tests run on.
PADDLE = ">=2.6.2,!=3.0.*,!=3.1.*,!=3.2.*,!=3.3.0,<3.4"
TEST = ["pytest>=8.2", "pytest-xdist", "hypothesis", "setuptools>=70.1"]
# In build/, setuptools would keep the modules of an earlier version, and put them into the wheel.
BUILD = tempfile.TemporaryDirectory()

setup(
    name="ppocr-trainer",
    version=VERSION,
    description="A drop-in trainer for PaddleOCR",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.8,<3.14",  # Paddle has no wheels for later ones
    # The recipes and the sample data stay at the top of the clone, and go inside the package once installed.
    packages=[*find_packages(include=["ppocr", "ppocr.*"]), "ppocr.configs", "ppocr.train_data_sample"],
    package_dir={"ppocr.configs": "configs", "ppocr.train_data_sample": "train_data_sample"},
    package_data={
        "": ["*.css"],
        "ppocr.configs": ["**/*.yml", "**/*.yaml"],
        "ppocr.train_data_sample": ["**/*.jpg", "**/*.txt"],
    },
    # Paddle and OpenCV each come in several builds that overwrite one another, so they are extras.
    install_requires=[
        'numpy>=1.26,<2.5; python_version >= "3.9"',
        'numpy>=1.24; python_version < "3.9"',
        "Pillow",
        "PyYAML",
        "charset-normalizer",
        "lmdb",
        "onnx",
        "onnxruntime",
        "pyclipper",
        "python-bidi",
        "rapidfuzz",
        "requests",
        "shapely",
        "tqdm",
    ],
    extras_require={
        # Paddle imports setuptools without declaring it.
        "cpu": [f"paddlepaddle{PADDLE}", "setuptools", OPENCV],
        "gpu": [f"paddlepaddle-gpu{PADDLE}", "setuptools", OPENCV],
        "wandb": ["wandb"],
        "infer": ["paddleocr>=3.7,<4"],
        "onnx": [],  # ONNX export needs nothing more
        "test": TEST,
        "dev": [*TEST, "ruff", "mypy", "types-PyYAML"],
    },
    options={"build": {"build_base": BUILD.name}},
    entry_points={
        "console_scripts": [
            "ppocr-finetune = ppocr.commands.pipeline:finetune",
            "ppocr-label = ppocr.commands.pipeline:label",
            "ppocr-prepare-data = ppocr.commands.pipeline:prepare_data",
            "ppocr-eval-pipeline = ppocr.commands.pipeline:evaluate_pipeline",
            "ppocr-doctor = ppocr.training.doctor:main",
            "ppocr-recipes = ppocr.commands.recipes:main",
            "ppocr-train = ppocr.training.cli:train",
            "ppocr-check-data = ppocr.training.cli:check_data",
            "ppocr-eval = ppocr.commands.cli:evaluate",
            "ppocr-export = ppocr.commands.cli:export",
            "ppocr-infer-rec = ppocr.commands.cli:infer_rec",
            "ppocr-infer-det = ppocr.commands.cli:infer_det",
            "ppocr-infer-cls = ppocr.commands.cli:infer_cls",
        ]
    },
)
