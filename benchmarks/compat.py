"""Trains every config of a PaddleOCR checkout on tiny generated data, with its own trainer and with ours.

Works in a temporary copy of the checkout and downloads nothing. Exits with 1 if ours fails where the stock trainer
runs, or if a first loss differs. See docs/benchmarks.md.
"""

from __future__ import annotations

import argparse
import fnmatch
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from compat_report import FIRST_LOSS, TRAINERS, markdown, read_results, record, regressions

VENDOR = Path(__file__).resolve().parents[1] / "tools" / "vendor.py"
# Most of these are read when a process starts, so the sweep restarts itself with them.
ENVIRONMENT = {
    "PPOCR_NO_WATCHDOG": "1",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "HF_HUB_OFFLINE": "1",
    "PIP_NO_INDEX": "1",  # Some of upstream's modules call pip for what they miss.
    "PYTHONUNBUFFERED": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "4000000000",
}
# A cheap member of each family that has several, best first.
REPRESENTATIVES = (
    "cls_mv3",
    "det_mv3_db",
    "PP-OCRv2_det_cml",
    "rec_mv3_none_bilstm_ctc",
    "en_PP-OCRv4",
    "PP-OCRv2_rec_distillation",
    "SLANet",
    "sdmgr",
    "sr_tsrn",
    "PP-FormulaNet-S",
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("host", type=Path, help="a PaddleOCR checkout that still has its own trainer")
    parser.add_argument("--results", type=Path, help="JSON file to continue (default: output/compat/HOST.json)")
    parser.add_argument("--trainer", choices=TRAINERS, action="append", help="run this pass only; may be repeated")
    parser.add_argument("--only", metavar="GLOB", action="append", help="run, even if recorded, configs that match")
    parser.add_argument("--one-per-family", action="store_true", help="run one config of each model family")
    parser.add_argument("--first-loss", action="store_true", help="compare first losses, for one config per family")
    parser.add_argument("--retry-failed", action="store_true", help="run again what is recorded as failed")
    parser.add_argument("--python", help="the interpreter that has the checkout's requirements (default: this one)")
    parser.add_argument("--time-limit", type=float, default=600, metavar="SECONDS", help="per run (default: 600)")
    parser.add_argument("--table", action="store_true", help="print the recorded results as Markdown; run nothing")
    options = parser.parse_args()
    options.host = options.host.resolve()
    options.results = (options.results or Path("output", "compat", f"{options.host.name}.json")).resolve()
    if options.table:
        if not options.results.is_file():
            parser.error(f"{options.results} does not exist; run the sweep first, or name its file with --results")
    elif not all((options.host / part).exists() for part in ("configs", "ppocr", "tools/train.py")):
        parser.error(f"{options.host} is not a PaddleOCR checkout: it needs configs/, ppocr/ and tools/train.py")
    elif (options.host / "ppocr" / "training").exists():
        parser.error(f"{options.host} no longer has the stock trainer; run tools/vendor.py --undo on it, or on a copy")
    elif options.python and not shutil.which(options.python):
        parser.error(f"--python {options.python} is not a program")
    return options


def representative_rank(name: str) -> int:
    return next((rank for rank, part in enumerate(REPRESENTATIVES) if part in name), len(REPRESENTATIVES))


def select_configs(options: argparse.Namespace) -> dict[str, str]:
    """Maps each chosen config, as a path under configs/, to its family."""
    import yaml
    from compat_config import family, read_config

    root = options.host / "configs"
    names = sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.suffix in (".yml", ".yaml"))
    if options.only:
        names = [name for name in names if any(fnmatch.fnmatch(name, f"*{glob}") for glob in options.only)]
    families = {}
    for name in names:
        try:
            families[name] = family(read_config(root / name))
        except (KeyError, TypeError, yaml.YAMLError) as error:
            print(f"Skipping {name}, which is not a readable training config: {error}")
    if options.one_per_family or (options.first_loss and not options.only):
        best_last = sorted(families, key=lambda name: (representative_rank(name), name), reverse=True)
        return {name: kind for kind, name in {families[name]: name for name in best_last}.items()}
    return families


def copy_host(host: Path, copy: Path, vendored: bool) -> None:
    for part in ("configs", "ppocr", "tools"):
        shutil.copytree(host / part, copy / part, copy_function=shutil.copyfile)
    if vendored:
        subprocess.run([sys.executable, str(VENDOR), str(copy)], check=True, stdout=subprocess.DEVNULL)


def is_due(earlier: dict | None, options: argparse.Namespace) -> bool:
    if earlier is None:
        return True
    return not earlier["ran"] if options.retry_failed else bool(options.only)


def run_pass(trainer: str, configs: dict[str, str], options: argparse.Namespace) -> None:
    from compat_run import preload, run_config

    pass_name = trainer + FIRST_LOSS if options.first_loss else trainer
    accumulate = 2 if trainer == "ours-accum" else 1
    with tempfile.TemporaryDirectory(prefix="compat-") as scratch:
        host = Path(scratch) / "host"
        copy_host(options.host, host, vendored=trainer != "stock")
        for name, family in configs.items():
            if not is_due(read_results(options.results).get(name, {}).get(pass_name), options):
                continue
            preload()
            log_path = options.results.with_suffix(".logs") / pass_name / f"{name}.log"
            result = run_config(host, name, log_path, accumulate, options.first_loss, options.time_limit)
            record(options.results, name, {"family": family, pass_name: result})
            outcome = result.get("reason") or f"ran, first loss {result['loss']}"
            print(f"{pass_name} {name} ({result.get('cpu_seconds', 0)} s): {outcome}")


def main() -> int:
    options = parse_arguments()
    if options.table:
        print(markdown(read_results(options.results)))
        return 0
    if "COMPAT_RESTARTED" not in os.environ:
        environment = {**os.environ, **ENVIRONMENT, "COMPAT_RESTARTED": "1"}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        return subprocess.call([options.python or sys.executable, *sys.argv], env=environment)
    configs = select_configs(options)
    if not configs:
        print(f"No training config in {options.host / 'configs'} matches.", file=sys.stderr)
        return 2
    options.results.parent.mkdir(parents=True, exist_ok=True)
    for trainer in options.trainer or TRAINERS:
        if not (options.first_loss and trainer == "ours-accum"):
            run_pass(trainer, configs, options)
    found = regressions(read_results(options.results))
    print("\n".join([*found, f"Results are in {options.results}; --table prints them."]))
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
