"""`ppocr-doctor`: a report on the installation, with a fix for each fault, that is fit to paste into a bug report.

Paddle is tried in a child process, because a missing library can end a process without an exception.
"""

from __future__ import annotations

import argparse
import ctypes
import getpass
import json
import math
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Iterator, NamedTuple, NoReturn

from .compat import model_hosts, patches, published, upstream_dictionaries
from .config.shipped import VERSION
from .errors import Refusal, describe
from .runtime import downloads, files, installation, logs
from .runtime.watchdog import describe_exit

OK = "ok"
NOTE = "note"
FAILED = "FAILED"
_STEP = "step"  # from the child: what it tries next, and the fix if that ends the process

_PACKAGES = (
    *installation.PADDLE_PACKAGES,
    *(f"opencv-{build}" for build in ("python", "python-headless", "contrib-python", "contrib-python-headless")),
    *("numpy", "Pillow", "onnx", "onnxruntime", "paddleocr", "paddlex"),
)
_SHOWN_VARIABLES = ("CUDA_VISIBLE_DEVICES", "FLAGS_gpu_memory_limit_mb", "PADDLE_PDX_MODEL_SOURCE")
# Their values can hold a password or a company's host name.
_NAMED_VARIABLES = ("PPOCR_MODEL_URL", "PPOCR_DICTIONARY_URL", "HTTPS_PROXY", "https_proxy", "REQUESTS_CA_BUNDLE")
_CHILD = f"import sys; sys.path[0] = sys.argv[1]; from {__name__} import try_paddle; try_paddle()"
_MARK = "ppocr-doctor:"
_TIMEOUT_SECONDS = 300


class ReportEntry(NamedTuple):
    verdict: str  # OK, NOTE, FAILED, or empty for a plain fact
    subject: str
    text: str


def main() -> NoReturn:
    parser = argparse.ArgumentParser(
        description="Check the installation, and print a report to paste into a bug report."
    )
    parser.add_argument("--version", action="version", version=VERSION)
    parser.parse_args()
    logs.start()
    has_failed = False
    for entries in (_versions(), _packages(), _paddle(), _downloads()):
        for entry in entries:
            line = anonymous(f"{entry.verdict:<7}{entry.subject}: {entry.text}")
            print(line.replace("\n", "\n" + " " * 7), flush=True)
            has_failed |= entry.verdict == FAILED
    sys.exit(int(has_failed))


def anonymous(text: str) -> str:
    """Without the user's name in a path, and without a URL's password or query."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    text = re.sub(r"(://[^\s?]*)\?\S*", r"\1", text)
    separator = r"[\\/]+"
    home = Path.home()
    if home.name:
        text = re.sub(separator.join(map(re.escape, re.split(separator, str(home)))) + r"(?!\w)", "~", text, flags=re.I)
    try:
        names = [home.name, getpass.getuser()]
    except (OSError, KeyError, ImportError):  # a container's user may have no name
        names = [home.name]
    for name in filter(None, names):
        text = re.sub(
            rf"(?<=[\\/_-]){re.escape(name)}(?=[\\/])|(?<=[\\/]){re.escape(name)}\b", "USER", text, flags=re.I
        )
    return text


def _versions() -> Iterator[ReportEntry]:
    yield ReportEntry("", "ppocr-trainer", VERSION)
    yield ReportEntry("", "Python", f"{platform.python_version()} on {platform.platform()}, {os.cpu_count()} CPU cores")
    versions = {package: installation.version_of(package) for package in _PACKAGES}
    yield ReportEntry("", "Packages", ", ".join(f"{name} {version}" for name, version in versions.items() if version))
    gpus = installation.ask_nvidia_smi("name", "memory.total", "driver_version")
    yield ReportEntry("", "nvidia-smi", "; ".join("{}, {}, driver {}".format(*gpu) for gpu in gpus) or "no GPU")
    variables = [f"{name}={os.environ[name]}" for name in _SHOWN_VARIABLES if name in os.environ]
    variables += [f"{name} is set" for name in _NAMED_VARIABLES if name in os.environ]
    if variables:
        yield ReportEntry("", "Environment", ", ".join(variables))


def _packages() -> Iterator[ReportEntry]:
    paddles = list(filter(None, map(installation.version_of, installation.PADDLE_PACKAGES)))
    if len(paddles) > 1:
        fault = "paddlepaddle and paddlepaddle-gpu are both installed, and overwrite each other's files."
        yield ReportEntry(FAILED, "Paddle", f"{fault} {installation.how_to_install_here()}")
    elif paddles and paddles[0].partition(".post")[0] not in (installation.PADDLE, "2.6.2"):
        fault = f"This trainer is tested with {installation.PADDLE} and 2.6.2, not {paddles[0]}."
        yield ReportEntry(NOTE, "Paddle", f"{fault} {installation.how_to_install_here()}")
    advice = installation.paddleocr_advice()
    if advice:
        yield ReportEntry(NOTE, "paddleocr", f"Training does not need it, but loading the results does. {advice}")


def _paddle() -> Iterator[ReportEntry]:
    """Runs `try_paddle` in a child, and gives its entries, and then its crash if it had one."""
    command = [sys.executable, "-c", _CHILD, str(Path(__file__).resolve().parents[2])]
    try:
        child = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=_TIMEOUT_SECONDS)
        output = child.stdout
        crash = describe_exit(child.returncode)[0] if child.returncode else None
    except subprocess.TimeoutExpired as timeout:
        output = timeout.output or b""
        crash = f"did not answer in {_TIMEOUT_SECONDS} seconds"
    step = ReportEntry(_STEP, "Starting Python", "")
    last_words: list[str] = []
    for line in output.decode("utf-8", "replace").splitlines():
        if _MARK not in line:
            last_words.append(line)
            continue
        entry = ReportEntry(*json.loads(line.partition(_MARK)[2]))
        if entry.verdict == _STEP:
            step = entry
            last_words.clear()
        else:
            yield entry
    if crash:
        said = f" It said: {' '.join(last_words[-5:])[-600:]}" if last_words else ""
        yield ReportEntry(FAILED, step.subject, f"The process {crash}.{said}\n{step.text}")


def _tell(verdict: str, subject: str, text: str) -> None:
    print(_MARK + json.dumps([verdict, subject, text]), flush=True)


def try_paddle() -> None:
    """Imports Paddle, chooses the device as `ppocr-finetune` does, and computes on it. Stops at the first fault."""
    subject = "Importing Paddle and OpenCV"
    _tell(_STEP, subject, installation.how_to_repair_cpu())
    try:
        installation.require_packages()
        patches.before_importing_paddle()
        patches.hide_paddles_notices()
        import cv2  # noqa: F401

        from .runtime import device, device_check
        from .runtime.options import DeviceOptions
    except Exception as error:
        return _tell(FAILED, subject, _import_advice(error))

    _tell(_STEP, "Device", "Update NVIDIA's driver, and check that nvidia-smi lists the GPU.")
    why_not = device.why_no_gpu()
    try:
        device.select(DeviceOptions(use_gpu=why_not is None))
    except Refusal as refusal:
        return _tell(FAILED, "Device", str(refusal).replace(installation.ASK_THE_DOCTOR, ""))
    _tell("", "Device", f"CPU, because {why_not}" if why_not else f"GPU: {device.gpu_build()}")

    for subject, attempt in (
        ("Free memory", _free_memory),
        ("Convolution", lambda: _require(device_check.try_convolution()[0])),
        ("Backward pass", lambda: _require(device_check.try_convolution()[1])),
        ("CTC loss", _try_ctc),
    ):
        _tell(_STEP, subject, device.remedy())
        try:
            _tell(OK, subject, attempt())
        except Exception as error:
            problem = describe(error).rstrip(".")
            if subject == "CTC loss" and "warp" in problem.lower():
                return _tell(NOTE, subject, f"{problem}. Training falls back to a CTC that works.")
            remedy = (
                "Close the programs that use its memory." if device_check.is_full(error) else device.remedy(problem)
            )
            return _tell(FAILED, subject, f"{problem}.\n{remedy}")


def _import_advice(error: Exception) -> str:
    if isinstance(error, Refusal):
        return str(error)
    if re.search("libGL|libgthread|libglib", str(error)):  # paddleocr installs the build of OpenCV that has windows
        return f"{describe(error)}. Run `apt install libgl1 libglib2.0-0`."
    return f"{describe(error).rstrip('.')}. {installation.how_to_repair_cpu()}"


def _require(is_right: bool) -> str:
    if not is_right:
        raise ArithmeticError(installation.WRONG_NUMBERS)
    return "right numbers"


def _try_ctc() -> str:
    """Of the 81 ways to read 3 classes in 4 steps, 10 give one character."""
    import paddle

    logits = paddle.zeros([4, 1, 3])
    logits.stop_gradient = False
    label = paddle.to_tensor([[1]], "int32")
    loss = paddle.nn.functional.ctc_loss(logits, label, paddle.to_tensor([4]), paddle.to_tensor([1]), 0, "sum")
    loss.backward()
    return _require(math.isclose(loss.numpy().item(), math.log(81 / 10), rel_tol=0.01) and logits.grad.numpy().any())


def _free_memory() -> str:
    import paddle

    if paddle.get_device() != "cpu":
        return f"{paddle.base.core.gpu_memory_available() >> 20:,} MB on the GPU"
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, which starts with its own size
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return f"{status[2] >> 20:,} MB"
    info = Path("/proc/meminfo")
    available = re.search(rb"MemAvailable: *(\d+)", info.read_bytes()) if info.exists() else None
    return f"{int(available[1]) >> 10:,} MB" if available else "not reported by this system"


def _downloads() -> Iterator[ReportEntry]:
    """Only published names are listed, since a user's own URLs may be private."""
    try:
        files.require_writable(downloads.cache_dir(), "PADDLE_OCR_BASE_DIR")
        yield ReportEntry(OK, "Cache folder", str(downloads.cache_dir()))
    except Refusal as refusal:
        yield ReportEntry(FAILED, "Cache folder", str(refusal))
    weights = [name for name in published.NAMES if downloads.cache_path(model_hosts.weights_url(name)).is_file()]
    dictionaries = filter(upstream_dictionaries.is_cached, upstream_dictionaries.SHA256)
    yield ReportEntry("", "Cached training weights", ", ".join(weights) or "none")
    yield ReportEntry(
        "", "Cached inference models", ", ".join(filter(model_hosts.cached_folder, published.NAMES)) or "none"
    )
    yield ReportEntry("", "Cached dictionaries", ", ".join(Path(name).name for name in dictionaries) or "none")
