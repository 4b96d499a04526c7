"""Models with fewer layers, for tests that are not about the model. On so few pixels, time goes by the layers."""

import textwrap
from unittest import mock

import pytest

from tests.harness import ROOT, Trainer

SCRIPT = ROOT / "tools" / "train.py"

# Run in the test's process, or as a hook. Each stage keeps its first block, which carries the stride.
SHORTEN = """
from ppocr.modeling.backbones.mobilenet_v3 import STAGES
STAGES["small"] = [[rows[0]._replace(se=index == 2)] for index, rows in enumerate(STAGES["small"])]
"""


SMALL_BACKBONES = {
    "rec": {"name": "MobileNetV3", "scale": 0.35, "model_name": "small", "small_stride": [1, 2, 2, 2]},
    "det": {"name": "MobileNetV3", "scale": 0.35, "model_name": "small"},
}


def narrow(config):
    """Gives a shipped recipe a small backbone and narrow heads."""
    architecture = config["Architecture"]
    for member in architecture.get("Models", {"": architecture}).values():
        if member["model_type"] in SMALL_BACKBONES:
            member["Backbone"] = dict(SMALL_BACKBONES[member["model_type"]])
        if member["model_type"] == "det":
            member["Neck"]["out_channels"] = 32
        if "aux_in_channels" in member["Head"]:
            member["Head"]["aux_in_channels"] = 32
        for head in member["Head"].get("head_list", ()):
            head.get("NRTRHead", {}).update(nrtr_dim=32, num_decoder_layers=1)
            head.get("SARHead", {}).update(enc_dim=16, dec_dim=16)


def few_blocks():
    """While it lasts, the small MobileNetV3 has five blocks, among them one of each kind."""
    from ppocr.modeling.backbones.mobilenet_v3 import STAGES

    first, second, third, last = STAGES["small"]
    return mock.patch.dict(STAGES, small=[first, second, [third[0]._replace(se=False)], [last[0]._replace(se=False)]])


class ShallowTrainer(Trainer):
    """Its sample models have four blocks in place of eleven."""

    def __enter__(self):
        self._stages = mock.patch.dict("ppocr.modeling.backbones.mobilenet_v3.STAGES")
        self._stages.start()
        exec(SHORTEN, {})
        return self

    def __exit__(self, *error):
        self._stages.stop()
        super().__exit__(*error)

    def start(self, config, *overrides, hook="", **options):
        """A `script` is run as it is, and so with the whole model."""
        hook = "" if "script" in options else SHORTEN + textwrap.dedent(hook)
        return super().start(config, *overrides, hook=hook, **options)


def shallow_trainer():
    """For a test module, as `trainer = shallow_trainer()`."""

    @pytest.fixture
    def trainer(tmp_path):
        with ShallowTrainer(tmp_path) as runner:
            yield runner

    return trainer
