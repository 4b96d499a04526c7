"""Fine-tunes a published recogniser on each data set, and prints the table of docs/fine-tuning.md.

    python benchmarks/fine_tuning.py DATA RECIPE MODEL OUT [--sets NAME ...] [--seeds 3] [--upstream CHECKOUT]
        [--chinese-font FILE] [--tesseract] [--held-out] [-o KEY=VALUE ...]

DATA holds the sets and street-text/. A run trains on a set's first 300 lines, and evaluates on its first 150 test
lines. `--held-out` takes the next training lines in their place, and other street words, for choosing defaults.
"""

import argparse
import functools
import json
import logging
import os
import random
import resource
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OMP_THREAD_LIMIT="1")

import cv2
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from ppocr.training.compat import patches

patches.before_importing_paddle()

from ppocr.inference.networks import from_trained
from ppocr.inference.predictors import Recogniser
from ppocr.training.config.reader import ArgsParser
from ppocr.training.config.validation import read_command_line
from ppocr.training.text.normal_form import character_error_rate, compare
from ppocr.training.trained import load_trained

# The folder, its test file and Tesseract's language.
SETS = {
    "plates-cn": ("plates-cn", "test.txt", "chi_sim"),
    "receipts": ("receipts", "test.txt", "eng"),
    "cyrillic": ("cyrillic", "test.txt", "Cyrillic"),
    "fraktur": ("fraktur", "test.txt", "frk"),
    "handwriting-fr": ("handwriting-fr", "test.txt", "fra"),
    "wire-markers": ("wire-markers/rec", "val.txt", "eng"),
    "arabic": ("arabic", "test.txt", "ara"),
}
TEST_LINES = 150
STREET_WORDS = 300
CHINESE_LINES = 100
SMALL_BATCH = "Train.sampler.first_bs=8", "Train.loader.batch_size_per_card=8"
# PaddleOCR saves only at the end of an epoch, which it may not reach in the time.
SAVED_AT_THE_LIMIT = """
import gc, os, runpy, signal, paddle
def save(*_):
    model = next(each for each in gc.get_objects() if type(each).__name__ == "BaseModel")
    paddle.save(model.state_dict(), {path!r})
    os._exit(0)
signal.signal(signal.SIGPROF, save)
signal.setitimer(signal.ITIMER_PROF, {seconds})
runpy.run_path("tools/train.py", run_name="__main__")
"""


def rows_of(path):
    lines = path.read_text(encoding="utf-8").splitlines()
    return [(path.parent / name, text) for name, text in (line.split("\t", 1) for line in lines)]


def split(args, name):
    folder, test_file, _ = SETS[name]
    train = rows_of(args.data / folder / "train.txt")
    test = rows_of(args.data / folder / test_file)
    count = TEST_LINES
    if name == "wire-markers":  # its file is in the order of the photos, and its test file is scored whole
        random.Random(0).shuffle(train)
        count = len(test)
    return train[: args.lines], (train[args.lines :] if args.held_out else test)[:count]


def chinese_lines(font_path, folder):
    """Common characters, in a font that must not be among the machine's own, which replay draws with."""
    common = [bytes([row, cell]).decode("gb2312") for row in range(0xB0, 0xD7) for cell in range(0xA1, 0xFF)]
    font = ImageFont.truetype(str(font_path), 32)
    rng = random.Random(0)
    rows = []
    for number in range(CHINESE_LINES):
        text = "".join(rng.choices(common, k=rng.randint(4, 10)))
        image = Image.new("L", (32 * len(text) + 12, 44), rng.randint(180, 255))
        ImageDraw.Draw(image).text((6, 22), text, rng.randint(0, 80), font, "lm")
        rows.append((folder / f"chinese_{number}.png", text))
        image.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1))).save(rows[-1][0])
    return rows


def data_overrides(folder, train, test):
    overrides = ["Global.use_gpu=false", f"Global.save_model_dir={folder}/run"]
    folder.mkdir(parents=True, exist_ok=True)
    for mode, rows in (("Train", train), ("Eval", test)):
        labels = folder / f"{mode}.txt"
        labels.write_text("".join(f"{path.resolve()}\t{text}\n" for path, text in rows), encoding="utf-8")
        overrides += [f"{mode}.dataset.data_dir=/", f"{mode}.dataset.label_file_list=[{labels}]"]
        overrides += [f"{mode}.loader.num_workers=0"]
    return overrides


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fine_tune(args, folder, overrides):
    """The run's CPU seconds, and those until it saved a better model than it began with."""
    start = f"Global.pretrained_model={args.model}", "Global.fine_tune=true"
    command = [sys.executable, ROOT / "tools/train.py", "-c", args.recipe, "-o", *start, *overrides, *args.o]
    before = children_seconds()
    saves = []
    environment = {**os.environ, "PPOCR_NO_WATCHDOG": "1"}
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=environment)
    with process, open(folder / "console.txt", "wb", buffering=0) as console:
        for line in process.stdout:
            console.write(line)
            if b"save best model" in line:
                ticks = Path(f"/proc/{process.pid}/stat").read_bytes().split()[13:15]
                saves.append(sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"))
    if process.returncode:
        sys.exit(f"The run failed: see {folder}/console.txt")
    return children_seconds() - before, saves[1] if saves[1:] else float("nan")


def draft_of(config, *overrides):
    return read_command_line(ArgsParser(), ["-c", str(config), "-o", "Global.use_gpu=false", *overrides])[1:]


def reader_of(config, *overrides):
    """Reads a file as `paddleocr` does."""
    recogniser = Recogniser(from_trained(load_trained(*draft_of(config, *overrides))))
    return lambda path: recogniser.read([cv2.imread(str(path))])[0][0]


def tesseract(language, path):
    command = ["tesseract", path, "-", "--psm", "7", "-l", language]
    return subprocess.run(command, capture_output=True, check=True).stdout.decode().strip()


def score(read, rows, ignore_case=False):
    lines = [compare(text, read(path), ignore_case=ignore_case) for path, text in rows]
    return {"cer": character_error_rate(lines), "acc": statistics.fmean(line.is_exact for line in lines)}


def stock_start(args, overrides):
    """The model as training weights, with the BatchNorm statistics that its export lost, and its dictionary."""
    folder = args.out.resolve() / "stock-start"
    if not (folder / "latest.pdparams").exists():
        still = "Optimizer.lr.learning_rate=1e-12", "Global.max_steps=1", "Global.freeze_bn=true", *SMALL_BATCH
        start = f"Global.pretrained_model={args.model}", f"Global.save_model_dir={folder}", "Eval="
        command = [
            sys.executable,
            ROOT / "tools/train.py",
            "-c",
            args.recipe,
            "-o",
            *overrides,
            *start,
            *still,
            *args.o,
        ]
        subprocess.run(command, check=True, capture_output=True)
    return folder / "latest", f"Global.character_dict_path={next(folder.glob('dictionary/*.txt'))}"


def stock_run(args, folder, overrides, seconds):
    """The recipe as it is, in PaddleOCR's trainer, at a batch that a CPU can hold. It is ended after `seconds`."""
    weights, dictionary = stock_start(args, overrides)
    recipe = args.upstream / Path(args.recipe).resolve().relative_to(ROOT)
    script = SAVED_AT_THE_LIMIT.format(seconds=seconds, path=str(folder / "last.pdparams"))
    command = [args.upstream_python, "-c", script, "-c", recipe, "-o", *overrides, *SMALL_BATCH, dictionary]
    with open(folder / "console.txt", "wb") as console:
        command.append(f"Global.pretrained_model={weights}")
        subprocess.run(command, cwd=args.upstream, stdout=console, stderr=console, check=True)
    return reader_of(args.recipe, f"Global.pretrained_model={folder}/last.pdparams", dictionary)


def remembered(path, measure):
    """A table takes hours, so a second call goes on where the first one was."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure()), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def cell(results):
    mean = {name: statistics.fmean(result[name] for result in results) for name in results[0]}
    return "{cer:.3f}, {acc:.2f}".format(**mean), mean


def row_for(args, name, untouched, general):
    train, test = split(args, name)
    out = args.out.resolve() / name

    def ours(seed):
        folder = out / f"seed{seed}"
        seconds, first = fine_tune(args, folder, [*data_overrides(folder, train, test), f"Global.seed={seed}"])
        read = reader_of(folder / "run/config.yml", f"Global.checkpoints={folder}/run/best_accuracy")
        return {**score(read, test), **general(read), "seconds": seconds, "first": first}

    def stock():
        read = stock_run(args, out / "stock", data_overrides(out / "stock", train, test), mean["seconds"])
        return {**score(read, test), **general(read)}

    cells = [name, cell([remembered(out / "untouched.json", lambda: score(untouched(), test))])[0]]
    text, mean = cell(
        [remembered(out / f"seed{seed}.json", functools.partial(ours, seed)) for seed in range(args.seeds)]
    )
    cells += [text, *(f"{mean[key]:.3f}" if key in mean else "" for key in ("street", "chinese"))]
    cells += [f"{mean['first']:.0f}", f"{mean['seconds']:.0f}"]
    cells.append(
        "{cer:.3f}, {acc:.2f}; {street:.3f}".format(**remembered(out / "stock.json", stock)) if args.upstream else ""
    )
    read = functools.partial(tesseract, SETS[name][2])
    cells.append(cell([remembered(out / "tesseract.json", lambda: score(read, test))])[0] if args.tesseract else "")
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("recipe")
    parser.add_argument("model")
    parser.add_argument("out", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--lines", type=int, default=300)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--chinese-font", type=Path)
    parser.add_argument("--tesseract", action="store_true")
    parser.add_argument("--upstream", type=Path)
    parser.add_argument("--upstream-python", default=sys.executable)
    parser.add_argument("-o", nargs="+", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    logging.getLogger("ppocr").setLevel(logging.ERROR)
    words = rows_of(args.data / "street-text/words/labels.txt")
    checks = {"street": words[STREET_WORDS:] if args.held_out else words[:STREET_WORDS]}
    if args.chinese_font:
        checks["chinese"] = chinese_lines(args.chinese_font, args.out)

    def general(read):
        return {name: score(read, rows, ignore_case=True)["acc"] for name, rows in checks.items()}

    @functools.lru_cache(None)
    def untouched():
        return reader_of(args.recipe, f"Global.pretrained_model={args.model}", *args.o)

    print("Untouched:", remembered(args.out / "general.json", lambda: general(untouched())))
    print("| Set | Untouched | Fine-tuned | Street | Chinese | First gain, s | CPU s | Stock trainer | Tesseract |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    for name in args.sets:
        print(f"| {' | '.join(row_for(args, name, untouched, general))} |", flush=True)


if __name__ == "__main__":
    main()
