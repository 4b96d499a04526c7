"""The loop, through tools/train.py: what is trained on, how often, and what is left on disk."""

import os
import re

import numpy as np
import pytest
import yaml

from tests.harness import largest_difference, load
from tests.training.shallow import SCRIPT, shallow_trainer

trainer = shallow_trainer()

RECORD_IMAGES = """
    import zlib
    def note(model, images):
        if not model.training or paddle.is_grad_enabled():
            print("saw", "train" if model.training else "eval", *(zlib.crc32(x.tobytes()) for x in images.numpy()))
    on_model(note)
"""


def images_seen(result, phase):
    return [line.split()[2:] for line in result.output.splitlines() if line.startswith(f"saw {phase}")]


def test_a_run_uses_every_batch_once_and_leaves_upstreams_files(trainer):
    overrides = ["Train.loader.drop_last=false", "Eval.loader.batch_size_per_card=3", "Eval.loader.drop_last=true"]
    overrides += ["Global.save_epoch_step=1", "Global.keep_checkpoints=1", "Train.loader.num_workers=2"]
    result = trainer.run(trainer.recipe(train=20), *overrides, hook=RECORD_IMAGES, warm=True).ok()

    batches = images_seen(result, "train")
    assert [len(batch) for batch in batches] == [8, 8, 4] * 2
    assert len(set(sum(batches[:3], []))) == 20
    assert sorted(sum(batches[:3], [])) == sorted(sum(batches[3:], [])) and batches[0] != batches[3]
    assert len(set(sum(images_seen(result, "eval"), []))) == 8

    sets = {
        f"{name}.{kind}"
        for name in ("latest", "best_accuracy", "iter_epoch_2")
        for kind in ("pdparams", "pdopt", "states")
    }
    others = {"best_model", "config.yml", "train.log", "metrics.jsonl", "curves.png", "dictionary"}
    assert set(os.listdir(result.folder)) == sets | others
    assert largest_difference(result.weights("best_model/model"), result.weights("best_accuracy")) == 0
    states = result.states()
    assert (states["epoch"], states["global_step"], states["best_model_dict"]["best_epoch"]) == (2, 6, 2)
    assert re.search(
        r"\] ppocr INFO: epoch: \[2/2\], global_step: 6, lr: [\d.]+, acc: [\d.]+, norm_edit_dis: [\d.]+, loss: [\d.]+, "
        r"avg_reader_cost: [\d.]+ s, avg_batch_cost: [\d.]+ s, avg_samples: 4.0, ips: [\d.]+ samples/s, eta: 0:00:00\n",
        (result.folder / "train.log").read_text(encoding="utf-8"),
    )
    assert [record["step"] for record in result.records("train")] == [1, 2, 3, 4, 5, 6]
    assert [record["step"] for record in result.records("eval")] == [6]


def test_max_steps_stops_exactly_there_and_without_eval_only_latest_is_left(trainer):
    result = trainer.fork(
        trainer.recipe(edit=lambda config: config.pop("Eval")), "Global.max_steps=5", hook=RECORD_IMAGES
    )
    assert len(images_seen(result.ok(), "train")) == result.states()["global_step"] == 5
    assert [path.name for path in result.folder.glob("*.pdparams")] == ["latest.pdparams"]
    assert "reached max_steps (5)" in result.output


def test_accumulating_4_by_4_ends_at_the_weights_of_1_by_16(trainer):
    def edit(config):
        config["Global"].update(freeze_bn=True, use_ema=True, ema_decay=0.9, save_epoch_step=1)
        config["Train"]["loader"]["drop_last"] = False
        # With its usual epsilon, Adam magnifies the rounding of gradients near zero, which differs by processor.
        config["Optimizer"].update(clip_norm_global=5.0, epsilon=1e-4)
        config["Optimizer"]["lr"]["learning_rate"] = 1e-3

    recipe = trainer.recipe(train=38, edit=edit)
    whole = trainer.call(recipe, "Train.loader.batch_size_per_card=16", out="whole").ok()
    parts = trainer.call(recipe, "Train.loader.batch_size_per_card=4", "Global.grad_accum_steps=4").ok()

    assert largest_difference(whole.weights(), parts.weights()) < 1e-5
    assert largest_difference(whole.weights(), whole.weights("iter_epoch_1")) > 1e-3
    for name in ("lr", "loss"):
        expected = [record[name] for record in whole.records("train")]
        assert [record[name] for record in parts.records("train")] == pytest.approx(expected, rel=1e-4)
    assert load(parts.folder / "latest.pdema")["step"] == parts.states()["global_step"] == 6
    assert "Effective batch: 16 (4 per device x 4 accumulated" in parts.output
    assert "6 updates and 1 evaluation(s)" in parts.output


def test_early_stopping_and_the_evaluation_schedule(trainer):
    overrides = ["Optimizer.lr.learning_rate=1e-9", "Global.freeze_bn=true", "Global.eval_batch_step=[1,2]"]
    result = trainer.call(trainer.recipe(), "Global.epoch_num=9", "Global.early_stop_patience=2", *overrides).ok()
    assert [record["step"] for record in result.records("eval")] == [3, 5, 7]
    assert "reached early_stop_patience" in result.output
    assert result.states()["global_step"] == 7


def test_detection_trains_on_backgrounds_and_warns_of_what_crashes_upstream(trainer):
    recipe = trainer.recipe("det", train=4, val=3, batch=2)
    for name in ("train.txt", "val.txt"):
        labels = recipe.with_name(name)
        paths = [line.split("\t")[0] for line in labels.read_text(encoding="utf-8").splitlines()]
        boxes = ['[{"transcription": "a", "points": [[1, 1], [9, 9]]}]', *["[]"] * len(paths)]
        labels.write_text("".join(f"{path}\t{each}\n" for path, each in zip(paths, boxes)), encoding="utf-8")
    nothing_but_backgrounds = "Global.max_bad_sample_ratio=1"
    result = trainer.call(
        recipe, nothing_but_backgrounds, "Eval.loader.batch_size_per_card=2", "Global.cal_metric_during_train=true"
    ).ok()
    assert np.isfinite([record["loss"] for record in result.records("train")]).all()
    assert result.states()["trainer"]["progress"]["applied_updates"] == 4
    assert "unscored" not in result.records("eval")[0]
    assert "cal_metric_during_train is ignored" in result.output


def test_an_automatic_dictionary_is_saved_with_the_model_and_files_are_utf8_in_any_locale(trainer):
    recipe = trainer.recipe()
    labels = recipe.with_name("train.txt")
    labels.write_text(labels.read_text(encoding="utf-8").replace("\n", "线\n", 1), encoding="utf-8")
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    recipe.write_text(recipe.read_text(encoding="utf-8") + "notes: 线号\n", encoding="utf-8")
    result = trainer.run(
        recipe, "Global.character_dict_path=auto", "Global.max_steps=1", env=ascii_locale, script=SCRIPT
    ).ok()
    config = yaml.safe_load((result.folder / "config.yml").read_text(encoding="utf-8"))
    assert config["notes"] == "线号"
    assert config["Global"]["character_dict_path"] == str(result.folder / "dictionary" / "dict.txt")
    assert "线" in (result.folder / "dictionary" / "dict.txt").read_text(encoding="utf-8").split()


def test_a_metric_may_give_text(trainer):
    hook = """
        from ppocr.metrics import build_metric
        kind = type(build_metric({"name": "RecMetric"}))
        kind.get_metric = lambda self, get=kind.get_metric: {**get(self), "thr 0.3": "recall:0.5"}
    """
    result = trainer.fork(trainer.recipe(), "Global.max_steps=1", hook=hook).ok()
    assert result.records("eval")[0]["thr 0.3"] == "recall:0.5"


def test_the_profiler_ends_the_run_with_a_saved_model(trainer):
    result = trainer.fork(trainer.recipe(), args=["-p", "batch_range=[1, 3]; state=CPU; timer_only=False"]).ok()
    assert result.states("best_accuracy")["global_step"] == 3
    assert "Operator Summary" in result.output and list((trainer.scratch / "profiler_log").iterdir())


def test_a_static_graph_gives_the_dynamic_graphs_losses(trainer):
    recipe, shape = trainer.recipe("det", train=4, val=1, batch=2), "Global.d2s_train_image_shape=[3,128,128]"
    dynamic = trainer.call(recipe, "Global.max_steps=2", out="dynamic").ok()
    static = trainer.fork(recipe, "Global.max_steps=2", "Global.to_static=true", shape).ok()
    losses = [[record["loss"] for record in result.records("train")] for result in (dynamic, static)]
    assert losses[1] == pytest.approx(losses[0], rel=1e-3)


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar_and_the_file_keeps_the_lines(trainer):
    import fcntl
    import pty
    import struct
    import termios

    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 120, 0, 0))
    running = trainer.start(trainer.recipe(), stdout=terminal, stderr=terminal)
    os.close(terminal)
    screen = b""
    with pytest.raises(OSError):  # how a pseudo-terminal ends
        while True:
            screen += os.read(reader, 4096) or os.read(-1, 1)
    assert running.finish().code == 0
    assert re.search(rb"epoch \[\d/2\].* \d/8 \[\d\d:\d\d<\d\d:\d\d", screen) and b"avg_reader_cost" not in screen
    assert "avg_reader_cost" in (running.folder / "train.log").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "override, phrases",
    [
        ("Train.loader.batch_size_per_card=64", ["drop_last"]),
        ("Global.pretrain_model=x", ["Did you mean Global.pretrained_model?"]),
        ("Architecture.Backbone.name=ViTSTR", ["ViTSTR", "tools/vendor.py"]),
        ("Global.freeze_layers=backbon.", ["freeze_layers", "Did you mean backbone"]),
    ],
)
def test_a_mistake_is_refused_with_one_message(trainer, override, phrases):
    result = trainer.call(trainer.recipe(), override).refused(*phrases)
    assert not list(result.folder.glob("*.pdparams"))


def test_a_missing_gpu_is_refused_with_the_override_for_the_cpu(trainer):
    result = trainer.run(trainer.recipe(), "Global.use_gpu=true", script=SCRIPT, forked=True)
    result.refused("without GPU support", "-o Global.use_gpu=false")


def test_a_missing_paddle_is_named_with_its_install_command(trainer):
    (trainer.scratch / "sitecustomize.py").write_text("import sys; sys.modules['paddle'] = None", encoding="utf-8")
    trainer.run(trainer.recipe(), env={"PYTHONPATH": str(trainer.scratch)}, script=SCRIPT).refused(
        "pip install paddlepaddle"
    )
