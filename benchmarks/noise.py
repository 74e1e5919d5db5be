"""Measures what arithmetic alone does to each kind of figure: `python -m benchmarks.noise`.

The floors in expected/noise.toml should stand above everything that this prints.
"""

import argparse

import numpy as np
import pandas as pd
import torch
from tabulate import tabulate

from claims.experiments import battery, circuit, cost, geometry
from claims.experiments.inputs import Inputs
from harness import SUITE_ROOT
from harness.inference.model import Model
from harness.inference.runner import Runner
from harness.suite import Suite


def figures(runner: Runner, inputs: Inputs) -> dict[str, np.ndarray]:
    domains = (inputs.currencies, inputs.languages, inputs.countries)
    answers = pd.concat(battery.one_example(runner, d, d.candidates) for d in domains)
    bank = geometry.derive_bank(runner, inputs.domains, inputs.site)
    costs = cost.by_dose(runner, inputs, bank)
    return {
        "logit": answers.filter(like="_margin").fillna(0).to_numpy(),
        "cosine": np.append(bank.cosines, bank.properties.filter(like="loo_")),
        "norm": bank.properties.filter(like="norm").to_numpy(),
        "kl": costs["kl"].to_numpy(),
        "probability": answers[["confidence", "answer_probability"]].to_numpy(),
        "entropy": answers["entropy"].to_numpy(),
        "perplexity": costs["perplexity"].to_numpy(),
        "ratio": np.append(circuit.restore(runner, inputs)["effect"], costs["increase"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", help="also compare this device with the CPU")
    device = parser.parse_args().device

    suite = Suite.load(SUITE_ROOT, Inputs)
    assert isinstance(suite.inputs, Inputs)
    folder = suite.resources.models["gpt2"].folder("gpt2")
    usual = Model(folder, device="cpu", dtype="float32", processed=True)
    baseline = figures(Runner(usual), suite.inputs)

    variants = {"reference engine": figures(Runner(usual, "reference"), suite.inputs)}
    double = Model(folder, device="cpu", dtype="float64", processed=True)
    variants["float64"] = figures(Runner(double), suite.inputs)
    if device != "cpu":
        elsewhere = Model(folder, device=device, dtype="float32", processed=True)
        variants[device] = figures(Runner(elsewhere), suite.inputs)
    torch.set_num_threads(1)
    variants["one thread"] = figures(Runner(usual), suite.inputs)

    rows = [
        {"Change": name} | {unit: np.abs(found[unit] - baseline[unit]).max() for unit in baseline}
        for name, found in variants.items()
    ]
    rows.append({"Change": "floor", **suite.expected.floors})
    print(tabulate(rows, headers="keys", tablefmt="github", floatfmt=".1e"))


if __name__ == "__main__":
    main()
