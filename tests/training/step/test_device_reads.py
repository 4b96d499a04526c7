"""Each read from a GPU makes Python wait for it. They are counted here on tensors that stand in for a GPU's."""

import numpy as np
import pytest

COUNT_READS = """
    use_stock_kernels()
    reads, on_host, to_tensor = [], {}, paddle.to_tensor

    def placed(tensor, is_on_host):
        if is_on_host:
            on_host[id(tensor)] = tensor
        return tensor

    def count(*values):
        reads.extend(1 for value in values if isinstance(value, paddle.Tensor) and id(value) not in on_host)

    def patch(names, replacement):
        for name in names.split():
            def method(self, *args, original=getattr(paddle.Tensor, name), **kwargs):
                return replacement(original(self, *args, **kwargs), self, *args)
            setattr(paddle.Tensor, name, method)

    def indexed(result, tensor, index):
        for part in index if isinstance(index, tuple) else [index]:
            if isinstance(part, slice):
                count(part.start, part.stop)
            elif getattr(part, "dtype", None) == paddle.bool:  # the result's size is in the mask
                count(part)
        return result

    paddle.to_tensor = lambda data, dtype=None, place=None, **rest: placed(to_tensor(data, dtype, place, **rest), place)
    patch("max __add__", lambda result, tensor, *_: placed(result, id(tensor) in on_host))
    patch("numpy item tolist __float__ __int__ __bool__ __index__", lambda result, tensor, *_: count(tensor) or result)
    patch("__getitem__", indexed)
    on_loss(lambda call, batch: print("reads", len(reads)) if call else None)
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
    output = trainer.run(recipe, *settings, hook=COUNT_READS).ok().output
    counts = [int(line.split()[1]) for line in output.splitlines() if line.startswith("reads")]
    assert np.diff(counts).tolist() == [1, 1, 1]
