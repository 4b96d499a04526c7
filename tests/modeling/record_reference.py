"""Rewrites reference.json from PaddleOCR's own code: python -m tests.modeling.record_reference PATH/TO/PaddleOCR"""

import json
import sys
from pathlib import Path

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


def main(checkout):
    sys.path.insert(0, checkout)
    import ppocr

    if Path(checkout).resolve() not in Path(ppocr.__file__).resolve().parents:
        sys.exit(f"{checkout} is not a PaddleOCR checkout.")
    entries = {f"optimizer {name}": probes.measure_optimizer(case) for name, case in cases.OPTIMIZERS.items()}
    entries.update({f"loss {name}": fingerprints(probes.measure_loss(*case)) for name, case in cases.LOSSES.items()})
    entries.update({f"model {name}": record_model(name) for name in cases.MODELS})
    write(entries)


if __name__ == "__main__":
    main(sys.argv[1])
