"""The sweep's results file, and the Markdown tables made from it."""

from __future__ import annotations

import json
import math
import os
from collections import defaultdict
from pathlib import Path

TRAINERS = {"stock": "Stock", "ours": "Ours", "ours-accum": "Ours, accumulating"}
FIRST_LOSS = "-first-loss"

# {config: {"family": name, pass: {"ran": bool, "reason" or "loss": ..., "cpu_seconds": ...}}}
Results = dict


def read_results(path: Path) -> Results:
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def record(path: Path, config: str, fields: dict) -> None:
    results = read_results(path)
    results.setdefault(config, {}).update(fields)
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    draft.write_text(json.dumps(results, indent=1, sort_keys=True), encoding="utf-8")
    draft.replace(path)


def ran(entry: dict, name: str) -> bool:
    return entry.get(name, {}).get("ran", False)


def first_losses_equal(entry: dict) -> bool:
    names = ("stock" + FIRST_LOSS, "ours" + FIRST_LOSS)
    if not all(ran(entry, name) for name in names):
        return False
    # The log has six decimals, and float32 sums depend on the order within a batch.
    return math.isclose(*(entry[name]["loss"] for name in names), rel_tol=1e-5, abs_tol=2e-6)


def regressions(results: Results) -> list[str]:
    """Where the stock trainer did something that ours was tried on and did not."""
    found = []
    for config, entry in sorted(results.items()):
        if ran(entry, "stock"):
            found += [f"{config}: {name} failed" for name in TRAINERS if name in entry and not ran(entry, name)]
        if ran(entry, "stock" + FIRST_LOSS) and "ours" + FIRST_LOSS in entry and not first_losses_equal(entry):
            found.append(f"{config}: the first loss differs")
    return found


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in [header, ["---"] * len(header), *rows]]
    return "\n".join(f"| {line} |" for line in lines) if rows else ""


def as_code(text: str) -> str:
    return "`" + text.replace("`", "'") + "`"


def counts_table(results: Results) -> str:
    families = defaultdict(list)
    for entry in results.values():
        families[entry["family"]].append(entry)
    rows = []
    for name, entries in [*sorted(families.items()), ("All", list(results.values()))]:
        tried = [[entry[trainer]["ran"] for entry in entries if trainer in entry] for trainer in TRAINERS]
        rows.append([name, *(f"{sum(runs)} of {len(runs)}" if runs else "not tried" for runs in tried)])
    return table(["Family", *TRAINERS.values()], rows)


def failures_table(results: Results) -> str:
    configs_by_cause = defaultdict(list)
    for config, entry in sorted(results.items()):
        trainers_by_reason = defaultdict(list)
        for trainer in TRAINERS:
            if trainer in entry and not ran(entry, trainer):
                trainers_by_reason[entry[trainer]["reason"]].append(trainer)
        for reason, trainers in trainers_by_reason.items():
            configs_by_cause[", ".join(trainers), reason].append(as_code(Path(config).stem))
    rows = [[", ".join(names), trainers, as_code(reason)] for (trainers, reason), names in configs_by_cause.items()]
    return table(["Config", "Did not run on", "Why"], rows)


def first_loss_table(results: Results) -> str:
    rows = []
    for config, entry in sorted(results.items(), key=lambda item: item[1]["family"]):
        runs = [entry.get(trainer + FIRST_LOSS) for trainer in ("stock", "ours")]
        if any(runs):
            losses = [str(run.get("loss", "did not run")) if run else "not tried" for run in runs]
            verdict = "yes" if first_losses_equal(entry) else "no" if all(run and run["ran"] for run in runs) else ""
            rows.append([entry["family"], as_code(Path(config).stem), *losses, verdict])
    return table(["Family", "Config", "First loss, stock", "Ours", "Equal"], rows)


def markdown(results: Results) -> str:
    return "\n\n".join(filter(None, (counts_table(results), failures_table(results), first_loss_table(results))))
