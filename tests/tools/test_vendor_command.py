"""tools/vendor.py, run as a command from a small made-up project onto small made-up checkouts."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

ROOT = Path(__file__).resolve().parents[2]
STOCK = {"tools/train.py": b"stock = 'train'\n", "tools/program.py": b"stock = 'program'\n"}
NEWER_STOCK_TRAIN = b"stock = 'a later train'\n"
HOST = {**STOCK, "tools/eval.py": b"", "ppocr/data/__init__.py": b"", "ppocr/modeling/__init__.py": b""}
TRAINER = {
    "tools/train.py": b"import program, ppocr.training.data.reader\n",
    "tools/program.py": b"ours = True\n",
    "ppocr/training/__init__.py": b"",
    "ppocr/training/data/reader.py": b"version = 1\n",
    "ppocr/training/report.css": b"p {}\n",
}
SHARED = {
    f"ppocr/modeling/{name}.py": name.encode()
    for name in ("__init__", "blocks/__init__", "blocks/folding", "cpu/layers", "hosted/blocks")
}
VENDORED = {**TRAINER, **{name.replace("ppocr", "ppocr/training"): content for name, content in SHARED.items()}}
NOT_VENDORED = {
    "ppocr/modeling/blocks/conv.py": b"",
    "ppocr/losses/ctc.py": b"",
    "ppocr/training/__pycache__/old.cpython-38.pyc": b"",
}
# Runs the command, with ACTION in place of its Nth rename.
FAULT = """
import os, runpy, signal, sys
action, countdown, *sys.argv = sys.argv[1:]
renames = iter(range(1, 1000))
def fail(event, arguments):
    if event == "os.rename" and next(renames) == int(countdown):
        if action == "die":
            os._exit(9)
        if action == "terminate":
            signal.raise_signal(signal.SIGTERM)
        raise OSError(28, "No space left on device")
sys.addaudithook(fail)
runpy.run_path(sys.argv[0], run_name="__main__")
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def snapshot(root):
    return {
        path.relative_to(root).as_posix(): (path.read_bytes() if path.is_file() else None, path.lstat().st_mode)
        for path in root.rglob("*")
    }


def contents(root):
    return {name: content for name, (content, _) in snapshot(root).items() if content is not None}


class Setup:
    def __init__(self, folder):
        self.project, self.host = folder / "project", folder / "my 文字 [OCR]"
        script = (ROOT / "tools/vendor.py").read_text(encoding="utf-8")
        for name, content in [*STOCK.items(), ("tools/train.py", NEWER_STOCK_TRAIN)]:
            # No upstream file is committed, so the made-up ones join the list of stock versions.
            script = script.replace(f'"{name}": """', f'"{name}": """{hashlib.sha256(content).hexdigest()[:16]} ')
        write(self.project, {**TRAINER, **SHARED, **NOT_VENDORED, "tools/vendor.py": script.encode()})
        write(self.host, HOST)

    def vendor(self, *arguments, code=0, path=None, fault=(), **environment):
        # -S hides every installed package: the command may use only the standard library.
        command = [sys.executable, "-S", *(("-c", FAULT, *map(str, fault)) if fault else ())]
        command += [str(self.project / "tools/vendor.py"), str(path or self.host), *arguments]
        environment = {**os.environ, "PYTHONPATH": "", "PYTHONIOENCODING": "utf-8", **environment}
        done = subprocess.run(command, capture_output=True, encoding="utf-8", env=environment)
        assert "Traceback" not in done.stderr
        assert code is None or done.returncode == code, done.stderr
        self.code = done.returncode
        return done.stdout + done.stderr

    def refused(self, *arguments, **options):
        before = snapshot(self.host.parent)
        output = self.vendor(*arguments, code=2, **options)
        assert snapshot(self.host.parent) == before
        return output


@pytest.fixture
def setup(tmp_path):
    return Setup(tmp_path.resolve())


def kept_file(output):
    return Path(output.split("is kept as ")[1].splitlines()[0])


def test_copies_the_trainer_and_nothing_else(setup):
    output = setup.vendor()
    files = contents(setup.host)
    del files[".ppocr-trainer/manifest.json"]
    assert files == {**HOST, **VENDORED, **{f".ppocr-trainer/original/{name}": old for name, old in STOCK.items()}}
    assert "Note" not in output and "Warning" not in output


def test_the_real_trainer_is_copied_whole(setup):
    setup.project = ROOT
    before = snapshot(setup.host)
    setup.vendor()
    sources = [*(ROOT / "ppocr/training").rglob("*.py"), *(ROOT / "ppocr/training").rglob("*.css")]
    assert all((setup.host / path.relative_to(ROOT)).read_bytes() == path.read_bytes() for path in sources)
    setup.vendor("--undo")
    assert snapshot(setup.host) == before


def test_undo_after_training_restores_bytes_modes_and_times(setup):
    script = setup.host / "tools/train.py"
    script.chmod(0o755)
    os.utime(script, (1e9, 1e9))
    before = snapshot(setup.host)
    setup.vendor()
    assert script.stat().st_mode == before["tools/train.py"][1]
    subprocess.run([sys.executable, "-S", "tools/train.py"], cwd=setup.host, check=True, env=bytecode_environment())
    assert len(list(setup.host.rglob("*.pyc"))) == 3
    setup.vendor("--undo")
    assert snapshot(setup.host) == before
    assert script.stat().st_mtime == 1e9


def bytecode_environment():
    return {**os.environ, "PYTHONPATH": ".", "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": ""}


def test_dry_run_lists_what_the_real_run_does(setup):
    for arguments in ((), ("--undo",)):
        before = snapshot(setup.host)
        listed = setup.vendor("--dry-run", *arguments).splitlines()[:-1]
        assert snapshot(setup.host) == before
        assert sorted(line.split()[1] for line in listed) == sorted(VENDORED)
        assert setup.vendor(*arguments).splitlines()[:-1] == listed


def test_upgrade_drops_old_files_and_keeps_the_first_backup(setup):
    before = snapshot(setup.host)
    setup.vendor()
    assert "up to date" in setup.vendor()
    shutil.rmtree(setup.project / "ppocr/training/data")
    write(setup.project, {"tools/program.py": b"ours = 2\n", "ppocr/training/loop.py": b""})
    assert "Note" not in setup.vendor()
    assert (setup.host / "tools/program.py").read_bytes() == b"ours = 2\n"
    assert (setup.host / "ppocr/training/loop.py").exists() and not (setup.host / "ppocr/training/data").exists()
    setup.vendor("--undo")
    assert snapshot(setup.host) == before


def test_says_where_an_edited_file_is_kept_but_ignores_line_endings(setup):
    write(setup.host, {"tools/program.py": b"mine\n", "tools/train.py": b"stock = 'train'\r\n"})
    output = setup.vendor()
    assert output.count("Note") == 1
    assert kept_file(output).read_bytes() == b"mine\n"


@pytest.mark.parametrize("name", ["tools/program.py", "ppocr/training/data/reader.py"])
def test_edits_made_since_survive_an_upgrade_and_an_undo(setup, name):
    setup.vendor()
    write(setup.host, {name: b"first edit"})
    first = kept_file(setup.vendor())
    write(setup.host, {name: b"second edit", "ppocr/training/mine.py": b"new"})
    output = setup.vendor("--undo")
    assert (first.read_bytes(), kept_file(output).read_bytes()) == (b"first edit", b"second edit")
    assert "ppocr/training/mine.py is yours" in output
    rest = {name: content for name, content in contents(setup.host).items() if "-edits/" not in name}
    assert rest == {**HOST, "ppocr/training/mine.py": b"new"}


def test_undo_leaves_a_newer_stock_file_in_place(setup):
    setup.vendor()
    write(setup.host, {**STOCK, "tools/train.py": NEWER_STOCK_TRAIN})
    output = setup.vendor("--undo")
    assert (setup.host / "tools/train.py").read_bytes() == NEWER_STOCK_TRAIN
    assert output.count("Note") == 1 and kept_file(output).read_bytes() == STOCK["tools/train.py"]


@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(st.sampled_from([*TRAINER, *NOT_VENDORED, "tools/__pycache__/program.x.pyc"]), st.binary()))
def test_undo_restores_any_checkout(tmp_path_factory, files):
    setup = Setup(tmp_path_factory.mktemp("any"))
    write(setup.host, files)
    before = snapshot(setup.host)
    setup.vendor()
    setup.vendor("--undo")
    assert snapshot(setup.host) == before


def test_refuses_what_is_not_a_checkout(setup):
    assert "not a folder" in setup.refused(path=setup.host / "absent")
    assert "not a PaddleOCR checkout" in setup.refused(path=setup.host / "tools")
    assert "copy of this project" in setup.refused(path=setup.project)
    assert "Nothing to undo" in setup.refused("--undo")
    write(setup.host, {"ppocr/training": b"a file"})
    assert "in the way" in setup.refused()


@posix_only
@pytest.mark.parametrize("name", [".", "ppocr", "tools", "tools/train.py"])
def test_refuses_a_read_only_checkout(setup, name):
    (setup.host / name).chmod(0o555)
    assert f"{setup.host / name} is read-only" in setup.refused()


@posix_only
def test_writes_through_no_link(setup):
    elsewhere = setup.host.parent / "elsewhere"
    (setup.host / "tools").rename(elsewhere)
    (setup.host / "tools").symlink_to(elsewhere)
    assert "outside the checkout" in setup.refused()
    (setup.host / "tools").unlink()
    shutil.copytree(elsewhere, setup.host / "tools", copy_function=os.symlink)
    before = snapshot(setup.host.parent)
    setup.vendor()
    assert (elsewhere / "train.py").read_bytes() == STOCK["tools/train.py"]
    setup.vendor("--undo")
    assert snapshot(setup.host.parent) == before


def test_refuses_a_damaged_backup(setup):
    setup.vendor()
    (setup.host / ".ppocr-trainer/original/tools/train.py").unlink()
    assert "is gone" in setup.refused("--undo")
    for manifest in (b"{", b"[]", b'{"digests": {"tools/eval.py": ""}}'):
        write(setup.host, {".ppocr-trainer/manifest.json": manifest})
        assert "Cannot read" in setup.refused("--undo")


def test_a_failure_at_any_step_leaves_the_checkout_as_it_was(setup):
    for arguments in ((), ("--undo",)):
        before = snapshot(setup.host)
        for step in range(1, 30):
            output = setup.vendor(*arguments, code=None, fault=("fail" if step % 3 else "terminate", step))
            if setup.code == 0:
                break
            assert (setup.code, snapshot(setup.host)) == (1, before)
            assert "as it was" in output
        assert setup.code == 0 and step > len(TRAINER)


@pytest.mark.parametrize("step", [1, 6, 9])
def test_the_next_run_repairs_a_killed_one(setup, step):
    before = snapshot(setup.host)
    setup.vendor(code=9, fault=("die", step))
    assert "cut short" in setup.refused("--dry-run")
    assert "Note" not in setup.vendor()
    setup.vendor("--undo")
    assert snapshot(setup.host) == before


def test_warns_when_the_project_is_installed(setup, tmp_path):
    write(tmp_path, {"site/ppocr_trainer-1.0.dist-info/METADATA": b"Name: ppocr-trainer\nVersion: 1.0\n"})
    assert "can shadow" in setup.vendor(PYTHONPATH=str(tmp_path / "site"))


def test_a_console_that_cannot_show_the_path_is_no_failure(setup):
    assert "has the trainer" in setup.vendor(PYTHONIOENCODING="ascii")
