"""Each read from a GPU makes Python wait for it. They are counted here on tensors that stand in for a GPU's."""

import json

import pytest

from tests.harness import ROOT
from tests.training.shallow import shallow_trainer

trainer = shallow_trainer()

COUNT = f"""
    import runpy
    counter = runpy.run_path({str(ROOT / "benchmarks" / "calls_child.py")!r})
    use_stock_kernels()
    counter["count_paddles_calls"]()
    on_model(counter["report"])
    at_parameter_update(1, lambda: print("a call for each parameter"))
"""
GUIDES = {"NRTR": {"nrtr_dim": 32, "num_decoder_layers": 1}, "SAR": {"enc_dim": 16}}


def guided_by(guide):
    def edit(config):
        heads = [{"CTCHead": {"Neck": {"name": "reshape"}, "Head": None}}, {f"{guide}Head": GUIDES[guide]}]
        config["Architecture"].update(algorithm="SVTR_LCNet", Neck=None, Head={"name": "MultiHead", "head_list": heads})
        config["Loss"] = {"name": "MultiLoss", "loss_config_list": [{"CTCLoss": None}, {f"{guide}Loss": None}]}
        encoder, key = ({"gtc_encode": "NRTRLabelEncode"}, "label_gtc") if guide == "NRTR" else (None, "label_sar")
        for mode in ("Train", "Eval"):
            transforms = config[mode]["dataset"]["transforms"]
            transforms[1] = {"MultiLabelEncode": encoder}
            transforms[-1] = {"KeepKeys": {"keep_keys": ["image", "label_ctc", key, "length", "valid_ratio"]}}

    return edit


@pytest.mark.parametrize("kind, guide", [("rec", None), ("det", None), ("rec", "SAR"), ("rec", "NRTR")])
def test_between_log_lines_the_device_is_read_once_an_update(trainer, kind, guide):
    recipe = trainer.recipe(kind, train=8, val=1, batch=2, edit=guide and guided_by(guide))
    settings = ["Global.print_batch_step=100", "Global.epoch_num=1", "Global.use_amp=true", "Global.use_ema=true"]
    output = trainer.fork(recipe, *settings, hook=COUNT).ok().output
    counts = [json.loads(line.partition(" ")[2]) for line in output.splitlines() if line.startswith("counted")]
    assert [each["waits"] for each in counts[1:]] == [1, 1, 1]
    assert "a call for each parameter" not in output
