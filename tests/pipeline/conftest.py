from pathlib import Path

import cv2
import numpy as np
import pytest

from ppocr.inference import crops
from ppocr.pipeline import child
from ppocr.training.errors import Refusal
from tests import in_process as trainer_in_process
from tests.commands.conftest import _own_cache, det, good_rec, rec  # noqa: F401
from tests.commands.support import train_small
from tests.harness import made_once
from tests.pipeline import folders


@pytest.fixture(scope="session")
def word_reader(tmp_path_factory, good_rec):  # noqa: F811
    """It reads the words of `folders.pages_of`, however a detector cuts them. No fine-tuning recipe has a say in it."""

    def train(folder):
        generator = np.random.default_rng(0)
        lines = []
        for path, boxes in folders.pages_of(folder / "pages", 96):
            for box in boxes:
                corners = box["points"] + generator.uniform(-5, 8, (4, 2)) * [[-1, -1], [1, -1], [1, 1], [-1, 1]]
                crop = crops.cut(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR), corners)
                (folder / f"{len(lines)}.png").write_bytes(cv2.imencode(".png", crop)[1].tobytes())
                lines.append(f"{len(lines)}.png\t{box['transcription']}\n")
        (folder / "lines.txt").write_text("".join(lines), encoding="utf-8")

        def on_these_lines(config):
            config["Global"].update(epoch_num=5, pretrained_model=str(good_rec.prefix))
            config["Optimizer"]["lr"]["learning_rate"] = 0.003
            for mode in ("Train", "Eval"):
                config[mode]["dataset"].update(data_dir=str(folder), label_file_list=[str(folder / "lines.txt")])

        return train_small(folder, "rec", batch=16, edit=on_these_lines)

    return made_once(tmp_path_factory, "word-reader", train)


def without_processes(monkeypatch):
    """Returns the list of the configs that are trained from now on."""
    trained = []

    def train(arguments, rewrite):
        _, config, _, *overrides = arguments
        trained.append(Path(config).name)
        result = trainer_in_process.train(Path(config), *overrides, folder=Path(config).with_suffix(""))
        if result.code:
            raise Refusal(result.output)

    monkeypatch.setattr(child, "call", lambda function, *arguments: function(*arguments))
    monkeypatch.setattr(child, "train", train)
    return trained


@pytest.fixture
def trainings(monkeypatch):
    """Runs a job's stages in the test's process, which spares each of them importing Paddle."""
    return without_processes(monkeypatch)
