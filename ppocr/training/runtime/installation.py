"""What is installed, and what to install when it does not work. Nothing here imports Paddle."""

from __future__ import annotations

import csv
import importlib.metadata
import importlib.util
import re
import subprocess
import sys
from dataclasses import dataclass

from ..errors import Refusal

PADDLE = "3.3.1"
PADDLE_PACKAGES = ("paddlepaddle", "paddlepaddle-gpu")
ASK_THE_DOCTOR = "For a report on this installation, run ppocr-doctor or `python -m ppocr.training doctor`."
TOO_OLD = "Paddle 3 has no build for a GPU older than the GTX 10 series."
WRONG_NUMBERS = "It gave wrong numbers"

# The lowest compute capability for which each of Paddle's builds is the one to take: RTX 50, GTX 16 and GTX 10.
_CUDA_BY_CAPABILITY = {10.0: "12.9", 7.5: "12.6", 6.0: "11.8"}
# On a GPU that it was not built for, Paddle 2 may give zeros and no error.
_NO_KERNELS = re.compile(
    rf"GPU architecture|no kernel image|NoKernelImage|CUDA error\((209|98)\)|ARCH_MISMATCH|{WRONG_NUMBERS}",
    re.IGNORECASE,
)
_OLD_DRIVER = re.compile(r"driver version is insufficient|CUDA error\((35|222|803)\)")


def version_of(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def require_packages() -> None:
    """Paddle and OpenCV are extras of this package, so that it never replaces a user's builds."""
    remedies = []
    if importlib.util.find_spec("paddle") is None:
        remedies.append(f"Paddle is not installed. {how_to_install_here()}")
    if importlib.util.find_spec("cv2") is None:
        remedies.append('OpenCV is not installed. Run `pip install "opencv-python-headless<5"`.')
    if remedies:
        raise Refusal(" ".join(remedies))


def paddleocr_advice() -> str:
    """What has to be installed before `paddleocr` can load a model. Empty if nothing."""
    remedies = []
    if any((version_of(package) or "").startswith("2.") for package in PADDLE_PACKAGES):
        remedies.append(f"paddleocr 3 does not run on Paddle 2. {how_to_install_here()}")
    if _numbers(version_of("paddleocr") or "0") < [3, 7]:
        remedies.append('Install paddleocr with `pip install "paddleocr>=3.7,<4"`.')
    return " ".join(remedies)


def cuda_for(capability: float | None) -> str | None:
    """The CUDA version of the build of Paddle that suits such a GPU, if there is one."""
    return next((cuda for lowest, cuda in _CUDA_BY_CAPABILITY.items() if (capability or 0) >= lowest), None)


def how_to_install(capability: float | None) -> str:
    """The commands that install Paddle 3 for such a GPU, or else for the CPU."""
    cuda = cuda_for(capability)
    commands = f"`pip install paddlepaddle=={PADDLE}`"
    if cuda:
        index = f"https://www.paddlepaddle.org.cn/packages/stable/cu{cuda.replace('.', '')}/"
        commands = f"`pip install paddlepaddle-gpu=={PADDLE} -i {index}`"
    # Paddle's builds overwrite one another's files, and pip cannot tell one CUDA version's from another's.
    if any(map(version_of, PADDLE_PACKAGES)):
        commands = f"`pip uninstall -y {' '.join(PADDLE_PACKAGES)}` and then {commands}"
    python = "Run" if (3, 9) <= sys.version_info[:2] <= (3, 13) else "In Python 3.9 to 3.13, run"
    return f"{python} {commands}."


def how_to_install_here() -> str:
    gpu = nvidia_gpu()
    return how_to_install(gpu.capability if gpu else None)


def how_to_repair_cpu() -> str:
    """For a Paddle that cannot load its own libraries."""
    if sys.platform == "win32":
        needs = "Microsoft's Visual C++ Redistributable, and a Python whose folder has only ASCII in its path"
    else:
        needs = "the system's libgomp (`apt install libgomp1`)"
    return f"Paddle needs a processor with AVX, and {needs}. If it has those, install it again in a new environment."


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: float


def nvidia_gpu() -> Gpu | None:
    """The first GPU that NVIDIA's driver lists, whether or not Paddle can use it."""
    try:
        name, capability = ask_nvidia_smi("name", "compute_cap")[0]
        return Gpu(name, float(capability))
    except (IndexError, ValueError):
        return None


def ask_nvidia_smi(*fields: str) -> list[list[str]]:
    """A row for each GPU, and no rows where there is no driver."""
    command = ["nvidia-smi", f"--query-gpu={','.join(fields)}", "--format=csv,noheader"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return list(csv.reader(answer.stdout.splitlines(), skipinitialspace=True))


@dataclass(frozen=True)
class GpuBuild:
    """A build of Paddle for CUDA, and the GPU that it runs on."""

    paddle: str
    cuda: str
    cudnn: str
    gpu_name: str
    capability: float

    def __str__(self) -> str:
        return (
            f"Paddle {self.paddle}, built for CUDA {self.cuda} and cuDNN {self.cudnn}, on {self.gpu_name} "
            f"(compute capability {self.capability})"
        )

    def remedy(self, problem: str) -> str:
        """`problem` is the error's text, or empty for a crash."""
        wanted = cuda_for(self.capability)
        if wanted is None:
            return TOO_OLD
        install = how_to_install(self.capability)
        is_too_new = self.capability >= 10 and _numbers(self.cuda) < _numbers(wanted)
        if is_too_new or _NO_KERNELS.search(problem):
            if (self.paddle, self.cuda) == (PADDLE, wanted):
                return "Paddle publishes no build with code for this GPU. It has to be compiled from source."
            return f"This build has no code for the GPU, which needs Paddle 3 for CUDA {wanted}. {install}"
        if _OLD_DRIVER.search(problem):
            return f"Update NVIDIA's driver until nvidia-smi shows CUDA Version {self.cuda} or later."
        path = "PATH" if sys.platform == "win32" else "LD_LIBRARY_PATH"
        cudnn = self.cudnn.partition(".")[0]
        zlib = f" cuDNN 8 also needs zlibwapi.dll on {path}." if sys.platform == "win32" and cudnn == "8" else ""
        if self.paddle.startswith("2."):
            return (
                f"Install CUDA {self.cuda} and cuDNN {cudnn}, and put their libraries on {path}.{zlib} Or take "
                f"Paddle 3, which brings its own. {install}"
            )
        return (
            f"This build brings its own CUDA and cuDNN, so take other versions of them off {path}.{zlib} If that does "
            f"not help, install it again in a new environment. {install}"
        )
