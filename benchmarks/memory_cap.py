"""Trains PP-OCRv5 mobile recognition, with no memory option, under RLIMIT_DATA. Linux only."""

from __future__ import annotations

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from workloads import ONE_THREAD, ROOT, SAMPLES, first_lines, save, workload


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkout", type=Path, default=ROOT, help="whose tools/train.py to run: stock or vendored")
    parser.add_argument("--megabytes", type=int, default=2500)
    parser.add_argument("--batch", type=int, default=32, help="at a height of 48")
    parser.add_argument("--multi-scale", action="store_true", help="one batch at each of the sampler's heights")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        config = workload("v5", SAMPLES, scratch, args.batch, one_scale=not args.multi_scale)
        config["Global"].update(epoch_num=1, print_batch_step=1)
        # The sampler sizes its batches from its first scale, and keeps their pixels equal.
        config["Train"]["sampler"]["scales"].sort(key=lambda scale: scale[1] != 48)
        first_lines(config, "Train", args.batch * (13 if args.multi_scale else 8) // 4, scratch)
        first_lines(config, "Eval", args.batch, scratch)
        command = [sys.executable, "tools/train.py", "-c", str(save(config, scratch / "config.yml"))]
        resource.setrlimit(resource.RLIMIT_DATA, (args.megabytes << 20, args.megabytes << 20))
        sys.exit(subprocess.run(command, cwd=args.checkout, env={**os.environ, **ONE_THREAD}).returncode)


if __name__ == "__main__":
    main()
