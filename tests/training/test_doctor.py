"""`ppocr-doctor`, with faults injected into the process in which it tries Paddle."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from ppocr.training import doctor
from ppocr.training.compat import model_hosts
from ppocr.training.runtime import downloads, installation
from tests.harness import FAULTS, ROOT
from tests.training.pretrained.files import INFERENCE, WEIGHTS, write

ZLIB = "Could not locate zlibwapi.dll. Please make sure it is in your library path!"
WARP_CTC = "(PreconditionNotMet) warp-ctc [version 2] Error in get_workspace_size: execution failed"
WITH_GPU = f"""
import zlib
exec(open({str(FAULTS)!r}, encoding="utf-8").read())
pretend_gpu()
paddle.base.core.gpu_memory_available = lambda: 3000 << 20
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    folder = tmp_path / "zhang san"
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    for name in ("PADDLE_OCR_BASE_DIR", "PADDLE_PDX_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    return folder


def test_a_sound_installation_passes_and_the_report_names_no_user_or_secret(home, monkeypatch):
    monkeypatch.setenv("PPOCR_MODEL_URL", "https://zhang:secret@mirror.test/models")
    weights = downloads.cache_path(model_hosts.weights_url("PP-OCRv6_small_rec"))
    write(weights.parent, {weights.name: WEIGHTS})
    write(model_hosts.paddlex_folder("PP-OCRv6_medium_det"), INFERENCE)
    ended = subprocess.run([sys.executable, ROOT / "tools" / "doctor.py"], capture_output=True, text=True)
    lines = [" ".join(line.split()) for line in ended.stdout.splitlines()]
    assert (ended.returncode, ended.stderr) == (0, ""), ended.stdout
    assert {
        *(f"ok {check}: right numbers" for check in ("Convolution", "Backward pass", "CTC loss")),
        f"ok Cache folder: ~{os.sep}.paddleocr",
        "Cached training weights: PP-OCRv6_small_rec",
        "Cached inference models: PP-OCRv6_medium_det",
    } <= set(lines)
    assert f"paddlepaddle {installation.version_of('paddlepaddle')}" in ended.stdout and " MB" in ended.stdout
    assert not any(word in ended.stdout for word in ("zhang", "secret", "mirror.test"))


@pytest.mark.parametrize(
    "fault, code, phrases",
    [
        (
            f"{WITH_GPU}paddle.nn.functional.conv2d = lambda *_: (print({ZLIB!r}, flush=True), os._exit(127))",
            1,
            ["3,000 MB on the GPU", "FAILED Convolution", ZLIB, "paddlepaddle-gpu==3.3.1"],
        ),
        (
            f"{WITH_GPU}paddle.nn.functional.ctc_loss = lambda *_: throw(RuntimeError({WARP_CTC!r}))",
            0,
            ["GPU: Paddle", "note   CTC loss", "falls back"],
        ),
        ("import sys; sys.modules['paddle.base'] = None", 1, ["FAILED Importing Paddle", "AVX"]),
    ],
    ids=["no zlibwapi.dll", "warp-ctc fails", "Paddle does not load"],
)
def test_a_fault_comes_with_its_fix(home, monkeypatch, capsys, fault, code, phrases):
    monkeypatch.setattr(doctor, "_CHILD", f"{fault}\n{doctor._CHILD}")
    monkeypatch.setattr(sys, "argv", ["ppocr-doctor"])
    monkeypatch.setattr(doctor.logs, "start", lambda: None)
    with pytest.raises(SystemExit) as ended:
        doctor.main()
    report = capsys.readouterr().out
    assert ended.value.code == code and all(phrase in report for phrase in phrases), report
    assert "Traceback" not in report and "Cached dictionaries" in report


@pytest.mark.parametrize(
    "text, expected",
    [
        (r"at c:\users\Li Lei\.venv\x.dll", r"at ~\.venv\x.dll"),
        (r"'C:\\Users\\Li Lei\\.venv' or C:/Users/Li Lei", r"'~\\.venv' or ~"),
        (r"D:\work\lilei\env and /tmp/pytest-of-lilei/x", r"D:\work\USER\env and /tmp/pytest-of-USER/x"),
        ("from https://me:t0ken@host/w.pdparams?sig=abc failed", "from https://host/w.pdparams failed"),
    ],
)
def test_names_and_secrets_are_taken_out_of_an_errors_text(monkeypatch, text, expected):
    monkeypatch.setattr(Path, "home", lambda: Path("C:/Users/Li Lei"))
    monkeypatch.setenv("LOGNAME", "lilei")
    assert doctor.anonymous(text) == expected
