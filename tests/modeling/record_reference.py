"""Rewrites reference.json from PaddleOCR's own code: python -m tests.modeling.record_reference PATH/TO/PaddleOCR"""

import json
import sys
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import paddle

from tests.modeling import cases, probes

REFERENCE = Path(__file__).with_name("reference.json")


def fingerprints(arrays):
    return {name: probes.fingerprint(name, array) for name, array in arrays.items()}


def record_model(name):
    recipe, size = cases.model_case(name)
    _, facts, spread, arrays = probes.measure_model(recipe, *size)
    return {"facts": facts, "spread": spread, "arrays": fingerprints(arrays)}


def write(entries):
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries.items())
    REFERENCE.write_text("{\n" + lines + "\n}\n", encoding="utf-8")


def restore_cross_entropy():
    """PaddleOCR 3.7's DBLoss refuses the BCELoss that its DB++ recipes name. Its BalanceLoss still computes it."""
    from ppocr.losses.det_db_loss import DBLoss

    construct = DBLoss.__init__

    def construct_any(self, main_loss_type="DiceLoss", **options):
        construct(self, main_loss_type=main_loss_type.replace("BCE", "Dice"), **options)
        if main_loss_type == "BCELoss":
            self.bce_loss = type(self.bce_loss)(options["balance_loss"], "BCELoss", options["ohem_ratio"])

    DBLoss.__init__ = construct_any


def widen_spline():
    """PaddleOCR's thin-plate spline is tied to float32, so it cannot join a comparison in float64 as it is."""
    from ppocr.modeling.transforms import tps_spatial_transformer as tps

    construct = tps.TPSSpatialTransformer.__init__

    def construct_wide(self, **options):
        paddle.set_default_dtype("float64")
        construct(self, **options)
        paddle.set_default_dtype("float32")

    def sample(image, grid, canvas):
        image.stop_gradient = False
        return paddle.nn.functional.grid_sample(image, grid)

    tps.TPSSpatialTransformer.__init__ = construct_wide
    tps.itertools = SimpleNamespace(product=lambda *axes: [list(map(float, pixel)) for pixel in product(*axes)])
    tps.grid_sample = sample


def main(checkout):
    sys.path.insert(0, checkout)
    import ppocr

    if Path(checkout).resolve() not in Path(ppocr.__file__).resolve().parents:
        sys.exit(f"{checkout} is not a PaddleOCR checkout.")
    restore_cross_entropy()
    widen_spline()
    entries = {f"optimizer {name}": probes.measure_optimizer(case) for name, case in cases.OPTIMIZERS.items()}
    entries.update({f"loss {name}": fingerprints(probes.measure_loss(*case)) for name, case in cases.LOSSES.items()})
    entries.update({f"model {name}": record_model(name) for name in cases.MODELS})
    write(entries)


if __name__ == "__main__":
    main(sys.argv[1])
