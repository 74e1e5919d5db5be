"""Times the runner against the loop that researchers write: `python -m benchmarks.speed`.

It exits with 1 if their numbers disagree. A missed target is only shown, as timings vary.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tabulate import tabulate

from claims.experiments.inputs import Inputs
from harness import SUITE_ROOT
from harness.inference.model import Model
from harness.resources.devices import choose_device, usable_cores
from harness.suite import Suite

from . import scans
from .timing import Timing, time_call, time_command

AGREEMENT = 1e-4
REPEATS = 5
EDITS = 320
ONE_CLAIM = "p5.grid.base-margins"
LOAD_ONLY = """
import pathlib, sys
from harness.inference.model import Model
Model(pathlib.Path(sys.argv[1]), device=sys.argv[2], dtype="float32", processed=True)
"""

Row = dict[str, Any]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--model", type=Path, help="a folder with a model of GPT-2's shape")
    parser.add_argument("--scans-only", action="store_true", help="leave out the runs of pytest")
    parser.add_argument("--reference", action="store_true", help="also time the slow engine's run")
    options = parser.parse_args()

    device = choose_device(options.device)
    entry = Suite.load(SUITE_ROOT, Inputs).resources.models["gpt2"]
    folder = options.model or entry.folder("gpt2")
    print(f"{device.gpu or 'CPU'}, {usable_cores()} cores, torch {torch.__version__}\n")
    with tempfile.TemporaryDirectory() as scratch:
        model = Model(folder, device=device.name, dtype="float32", processed=True)
        rows = list(_scans(model, Path(scratch)))
        del model
        if not options.scans_only:
            rows += _commands(folder, device.name, Path(scratch), reference=options.reference)
    print(tabulate(rows, headers="keys", tablefmt="github", disable_numparse=True))
    return int(any(float(row.get("Largest gap", 0)) > AGREEMENT for row in rows))


def _scans(model: Model, scratch: Path) -> Iterator[Row]:
    yield _against_the_loop("144 head patches", scans.head_scan(model), model, 15)
    for layer, target in ((9, 60), (11, 150)):
        dictionary = scans.random_dictionary(model, layer, scratch)
        scan = scans.feature_scan(model, dictionary, EDITS)
        yield _against_the_loop(f"{EDITS} feature edits at layer {layer}", scan, model, target)
    once, tenfold = (
        _median(scans.feature_scan(model, dictionary, n * EDITS), model)[1] for n in (1, 10)
    )
    yield _row(f"{10 * EDITS} edits against {EDITS}", tenfold, once, "at most 10")


def _against_the_loop(work: str, scan: scans.Scan, model: Model, target: int) -> Row:
    ours, batched = _median(scan, model)
    theirs, loop = time_call(scan.loop, model.device)
    row = _row(f"{work}: the loop against ours", loop, batched, f"at least {target}")
    return row | {"Largest gap": f"{np.abs(ours - theirs).max():.1e}"}


def _median(scan: scans.Scan, model: Model) -> tuple[np.ndarray, Timing]:
    logits, timings = zip(
        *(time_call(scan.batched, model.device) for _ in range(REPEATS)), strict=True
    )
    seconds = statistics.median(timing.seconds for timing in timings)
    return logits[0], Timing(seconds, max(timing.memory for timing in timings))


def _commands(folder: Path, device: str, scratch: Path, *, reference: bool) -> Iterator[Row]:
    def pytest(*options: str) -> Timing:
        usual = [f"--device={device}", "--no-heavy", "--no-require-all", f"--report-dir={scratch}"]
        return time_command([sys.executable, "-m", "pytest", "claims/", *usual, *options])

    load = [sys.executable, "-c", LOAD_ONLY, str(folder), device]
    cold = [(pytest("-k", ONE_CLAIM), time_command(load)) for _ in range(3)]
    claim, loading = (
        min(own, key=lambda timing: timing.seconds) for own in zip(*cold, strict=True)
    )
    yield _row("one claim against loading alone", claim, loading, "at most 1.25")
    auto = pytest("-n", "auto")
    yield _row("the suite: `-n auto` against `-n 0`", auto, pytest("-n", "0"), "at most 1.15")
    if reference:
        slow = pytest("-n", "auto", "--engine=reference")
        yield _row("the suite: `reference` against `batched`", slow, auto, "at least 5")


def _row(work: str, first: Timing, second: Timing, target: str) -> Row:
    return {
        "Work": work,
        "Seconds": f"{first.seconds:.3g} / {second.seconds:.3g}",
        "Ratio": f"{first.seconds / second.seconds:.3g}",
        "Target": target,
        "Peak GB": f"{first.memory / 1e9:.2f} / {second.memory / 1e9:.2f}",
    }


if __name__ == "__main__":
    sys.exit(main())
