"""Fine-tunes a published recogniser on a part of the wire markers' training set, and scores it on the rest.

    python benchmarks/fine_tuning.py DATA RECIPE MODEL --crops 300 [--pull 0.01] [--distil 1] [-o KEY=VALUE ...]

DATA holds wire-markers/ and street-text/. The validation set is never read, and only every second street word is, so
the settings that this chooses can be tested on the others. It prints one row for each share of the starting weights.
"""

import argparse
import collections
import contextlib
import copy
import logging
import random
import sys
import tempfile
import time
import zlib
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ppocr.training.compat import patches

patches.before_importing_paddle()

import paddle
import paddle.nn.functional as F

from ppocr.training.build import build_components
from ppocr.training.checkpoint.assigning import assign
from ppocr.training.compat import host
from ppocr.training.compat.families import family_of
from ppocr.training.config.reader import ArgsParser
from ppocr.training.config.validation import read_command_line
from ppocr.training.data.loading.loader import open_loader
from ppocr.training.evaluator import Evaluator
from ppocr.training.resolve import resolve
from ppocr.training.runtime import process_settings
from ppocr.training.runtime.ranks import Ranks
from ppocr.training.runtime.signals import StopRequest
from ppocr.training.runtime.status import Status
from ppocr.training.trainer import Trainer

HELD_OUT_ONE_IN = 8
MOST_REPEATS_HELD_OUT = 15  # a few strings make up a fifth of the crops, and would decide the score


def write_splits(data, crops, folder):
    """No string is on both sides."""
    lines = (data / "wire-markers/rec/train.txt").read_text(encoding="utf-8").splitlines()
    counts = collections.Counter(line.split("\t")[1] for line in lines)
    held = {
        t for t, n in counts.items() if zlib.crc32(t.encode()) % HELD_OUT_ONE_IN == 0 and n <= MOST_REPEATS_HELD_OUT
    }
    rest = [line for line in lines if line.split("\t")[1] not in held]
    random.Random(0).shuffle(rest)
    parts = {
        "train": rest[:crops],
        "held": [line for line in lines if line.split("\t")[1] in held],
        "street": (data / "street-text/words/labels.txt").read_text(encoding="utf-8").splitlines()[::2],
    }
    for name, part in parts.items():
        (folder / f"{name}.txt").write_text("\n".join(part), encoding="utf-8")


def accuracy(trainer, data_dir, labels):
    config = copy.deepcopy(trainer.config)
    config["Eval"]["dataset"].update(data_dir=str(data_dir), label_file_list=[str(labels)])
    with contextlib.closing(open_loader(config, "Eval")) as source:
        parts = family_of(config), host.build_post_process(config), host.build_metric(config)
        return Evaluator(trainer.model, source, *parts, contextlib.nullcontext).run()["acc"]


def with_distillation(build_loss, teachers, weight):
    """Adds the cross-entropy with the outputs of the starting model, which is put into `teachers` later."""

    def build(config):
        ctc = build_loss(config)

        def loss(logits, batch):
            with paddle.no_grad():
                targets = teachers[0](batch[0])
            gap = -(targets * F.log_softmax(logits)).sum() / len(logits)
            return {"loss": ctc(logits, batch)["loss"] + weight * gap}

        return loss

    return build


def train(trainer, start, pull):
    """`pull` moves each weight back toward its start by that share at each update, at the highest rate."""
    highest_rate = trainer.config["Optimizer"]["lr"]["learning_rate"]
    for batches in trainer.batches_by_update():
        share = pull * trainer.update(batches).learning_rate / highest_rate
        if share:
            assign(trainer.model, mixed(weights_of(trainer.model), start, share))


def weights_of(model):
    return {key: tensor.numpy() for key, tensor in model.state_dict().items()}


def mixed(trained, start, share):
    return {key: array + share * (start[key] - array) for key, array in trained.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("recipe")
    parser.add_argument("model")
    parser.add_argument("--crops", type=int, help="how many to train on (default: all)")
    parser.add_argument("--shares", type=float, nargs="+", default=[0, 0.4], help="1 scores the starting model")
    parser.add_argument("--pull", type=float, default=0)
    parser.add_argument("--distil", type=float, default=0)
    parser.add_argument("-o", nargs="+", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    logging.getLogger("ppocr").setLevel(logging.ERROR)
    patches.hide_paddles_notices()
    process_settings.keep_freed_memory()
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as closing:
        folder, wires = Path(name), args.data / "wire-markers/rec"
        write_splits(args.data, args.crops, folder)
        overrides = ["Global.fine_tune=true", f"Global.pretrained_model={args.model}", "Global.use_gpu=false"]
        for mode, part in (("Train", "train"), ("Eval", "held")):
            overrides += [f"{mode}.dataset.data_dir={wires}", f"{mode}.dataset.label_file_list={folder / part}.txt"]
            overrides += [f"{mode}.loader.num_workers=0"]
        given, draft, _ = read_command_line(ArgsParser(), ["-c", args.recipe, "-o", *overrides, *args.o])
        config, options = resolve(draft, given.opt, None)
        teachers = []
        if args.distil:
            closing.enter_context(patches.while_training())  # for its quick log_softmax
            distilling = with_distillation(host.build_loss, teachers, args.distil)
            closing.enter_context(mock.patch.object(host, "build_loss", distilling))
        components = build_components(config, options, Ranks(), closing)
        trainer = Trainer(config, options, Ranks(), Status(), StopRequest(False), components)
        start, began = weights_of(trainer.model), time.process_time()
        if args.distil:
            teachers.append(copy.deepcopy(trainer.model))
            teachers[0].eval()
        if args.shares != [1]:
            train(trainer, start, args.pull)
        trained, minutes = weights_of(trainer.model), (time.process_time() - began) / 60
        print(f"{' '.join(sys.argv[3:])}: {trainer.progress.global_step} updates in {minutes:.1f} CPU minutes")
        for share in args.shares:
            assign(trainer.model, mixed(trained, start, share))
            held = accuracy(trainer, wires, folder / "held.txt")
            street = accuracy(trainer, args.data / "street-text/words", folder / "street.txt")
            print(f"    share {share}: held out {held:.3f}, street {street:.3f}")


if __name__ == "__main__":
    main()
