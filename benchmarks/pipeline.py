"""Reads labelled photos with one pipeline in each package, and prints the score, the CPU time and the peak memory.

    python benchmarks/pipeline.py PHOTOS --det DET.onnx --rec REC.onnx     # tools/eval_pipeline.py and RapidOCR
    python benchmarks/pipeline.py OUT/val.txt --deploy OUT/deploy          # and paddleocr, as its README says

Each runs in a process of its own, on one thread, and start-up is included. A package that is not installed is left out.
"""

import argparse
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

ONE_THREAD = {"EngineConfig.onnxruntime.intra_op_num_threads": 1, "EngineConfig.onnxruntime.inter_op_num_threads": 1}
RAPIDOCR = """
from rapidocr import RapidOCR
ocr = RapidOCR(params={params!r})
def readings(photo):
    page = ocr(photo)
    return [(box.tolist(), text, 1) for box, text in zip(page.boxes, page.txts)] if page.txts else []
"""
PADDLEOCR = """
from read import load, read
ocr = load(cpu_threads=1)
def readings(photo):
    return [(corners, text, confidence) for text, confidence, corners in read(ocr, photo)]
"""
READ_ALL = "\nimport json, sys\nprint(json.dumps([readings(photo) for photo in sys.argv[1:]]))"


def measure(title, arguments, folder=None):
    """Returns the last line of the output."""
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    environment["ORT_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        child = subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, env=environment, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(child.pid, 0)
        output.seek(0)
        lines = output.read().splitlines()
    if status:
        sys.exit("\n".join(lines))
    print(f"{title}: {usage.ru_utime + usage.ru_stime:.1f} CPU seconds, {usage.ru_maxrss >> 10} MB")
    return lines[-1]


def others(args):
    """Each package's name, title and code."""
    if args.deploy:
        yield "paddleocr", "paddleocr", PADDLEOCR
        listed = re.search(r"params=(\{.*?\})\)", (args.deploy / "README.md").read_text(encoding="utf-8"), re.DOTALL)
        yield "rapidocr", "RapidOCR, as in the README", RAPIDOCR.format(params={**eval(listed[1]), **ONE_THREAD})
    det, rec = (
        (args.deploy / task / "inference.onnx" for task in ("det", "rec")) if args.deploy else (args.det, args.rec)
    )
    models = {"Det.model_path": os.path.abspath(det), "Rec.model_path": os.path.abspath(rec)}
    yield "rapidocr", "RapidOCR, with its defaults", RAPIDOCR.format(params={**models, **ONE_THREAD})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    for name in ("--det", "--rec", "--deploy"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    models = ["--pipeline", args.deploy / "pipeline.yaml"] if args.deploy else ["--det", args.det, "--rec", args.rec]
    with tempfile.TemporaryDirectory() as scratch:
        command = [ROOT / "tools/eval_pipeline.py", args.photos, *models, "--report", f"{scratch}/report.html"]
        print("   ", re.search(r"F1.*(?=\. See)", measure("eval_pipeline", command))[0])

    from ppocr.pipeline.photos import read_photos

    photos = read_photos([args.photos], {}).photos
    paths = [photo.path for photo in photos]
    printed = {
        title: measure(title, ["-c", code + READ_ALL, *paths], args.deploy)
        for package, title, code in others(args)
        if importlib.util.find_spec(package)
    }

    from ppocr.inference.reader import Reading  # late, since a child's peak memory starts from its parent's
    from ppocr.pipeline import scoring

    for title, line in printed.items():
        judged = [
            scoring.judge(photo, [Reading(*each) for each in found]) for photo, found in zip(photos, json.loads(line))
        ]
        print(f"{title}: {scoring.describe(scoring.score(judged))}")


if __name__ == "__main__":
    main()
