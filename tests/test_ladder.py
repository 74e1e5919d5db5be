"""The scale claims. Their models are too large for a test, so these use stand-ins."""

import inspect

import pandas as pd
import pytest

from claims.experiments.frequency import Frequencies
from claims.experiments.ladder import Rung
from claims.paper1 import test_scale as capital_scale
from claims.paper2.test_scale import test_south_africa_most_robust as most_robust
from claims.paper3 import test_scale as scale
from harness.plugin.claim import Claim
from harness.verdicts.judge import judge

CLAIMS = [test for name, test in vars(scale).items() if name.startswith("test_")]
CAPITAL_CLAIMS = [test for name, test in vars(capital_scale).items() if name.startswith("test_")]
SMALL = ["Bulgaria", "Czechia", "Denmark", "Hungary", "Norway", "Poland", "Sweden"]
PRINTED = [SMALL, ["Bulgaria", "Hungary"], ["Bulgaria", "Czechia", "Hungary"], ["Bulgaria"]]


def rung(inputs, failing, capitals_fail, depth, wrong_at):
    """Each failing currency is wrong at one count only; one capital is wrong at one or at all."""
    currencies = [
        {
            "subject": f.subject,
            "answer": f.answer,
            "examples": n,
            "correct": n != wrong_at or f.subject not in failing,
        }
        for f in inputs.currencies.candidates
        for n in range(1, 6)
    ]
    return Rung(
        currencies=pd.DataFrame(currencies).set_index("subject"),
        capitals=pd.DataFrame({"correct": [False, not capitals_fail]}, index=["India"] * 2),
        crossovers=pd.DataFrame({"earliest": [depth]}, index=["Bulgaria"]),
        capital_crossovers=pd.DataFrame(),
        panel=pd.DataFrame(),
    )


def verdict(suite, test, sets, wrong_at=3):
    capitals, depths = [True, True, True, False], [0.5, 10 / 24, 0, 0]
    rungs = map(rung, [suite.inputs] * 4, sets, capitals, depths, [wrong_at] * 4)
    ladder = dict(zip(["Small", "Medium", "Large", "XL"], rungs, strict=True))
    if sets != PRINTED:
        ladder["Large"].crossovers.loc["Bulgaria"] = 1
    counts = {"euro": 578, "lev": 2, "forint": 1, "koruna": 0}
    counts |= dict.fromkeys(["krone", "krona", "zloty", "franc"], 10)
    claim = Claim(pool=None, needs=())
    fixtures = {size.lower(): value for size, value in ladder.items()} | {
        "claim": claim,
        "inputs": suite.inputs,
        "ladder": ladder,
        "frequencies": Frequencies(1, pd.DataFrame({"n": counts}), "n"),
    }
    test(*(fixtures[name] for name in inspect.signature(test).parameters))
    return judge(suite.expected.claims[test.pytestmark[0].args[0]], claim.measured).verdict


@pytest.mark.parametrize("test", CLAIMS, ids=lambda test: test.__name__)
def test_the_printed_table_passes_and_others_do_not(suite, test):
    assert verdict(suite, test, PRINTED) == "reproduced"
    assert verdict(suite, test, [[]] * 4) == "inconclusive"
    assert verdict(suite, test, [[*SMALL, "Switzerland"]] * 4) == "inconclusive"


@pytest.mark.parametrize("size", ["small", "medium", "large", "xl"])
def test_an_unprinted_error_with_one_example_has_no_excuse(suite, size):
    test = getattr(scale, f"test_{size}_set")
    assert verdict(suite, test, [["Switzerland"]] * 4, wrong_at=1) == "contradicted"


# Paper 1's tables: right of 16 with one example and with five, and each persistent error's depth.
SIZES = {
    "Small": (
        11,
        8,
        {"India": 9 / 12, "Switzerland": 9 / 12, "Australia": 1, "Canada": 1, "South Africa": 0},
    ),
    "Medium": (
        12,
        10,
        {"India": 15 / 24, "Switzerland": 11 / 24, "Australia": 22 / 24, "Canada": 23 / 24},
    ),
    "Large": (10, 13, {"India": 20 / 36, "Australia": 32 / 36, "Canada": 32 / 36}),
    "XL": (15, 15, {}),
}


def capital_rung(with_one, with_five, depths):
    """A capital that is not persistent is still wrong at one count."""
    errors = list(SIZES["Small"][2])
    right = [False] * len(errors) + [subject not in depths for subject in errors]
    panel = [(n, i < count) for n, count in {1: with_one, 5: with_five}.items() for i in range(16)]
    return Rung(
        currencies=pd.DataFrame(),
        capitals=pd.DataFrame({"correct": right}, index=errors * 2),
        crossovers=pd.DataFrame(),
        capital_crossovers=pd.DataFrame(
            {"decisive": map(depths.get, errors)}, errors, dtype=object
        ),
        panel=pd.DataFrame(panel, columns=["examples", "correct"]),
    )


def capital_verdict(suite, test, rows):
    claim = Claim(pool=None, needs=())
    test(claim, {size: capital_rung(*row) for size, row in zip(SIZES, rows, strict=True)})
    return judge(suite.expected.claims[test.pytestmark[0].args[0]], claim.measured).verdict


@pytest.mark.parametrize("test", CAPITAL_CLAIMS, ids=lambda test: test.__name__)
def test_the_printed_capitals_pass_and_others_do_not(suite, test):
    assert capital_verdict(suite, test, SIZES.values()) == "reproduced"
    for size in SIZES:
        assert capital_verdict(suite, test, [SIZES[size]] * 4) in ("inconclusive", "contradicted")


def test_papers_1_and_2_cannot_both_be_right_about_south_africa(suite):
    assert capital_verdict(suite, most_robust, SIZES.values()) == "contradicted"
    lasting = [SIZES["Small"], (0, 0, {"South Africa": 0}), SIZES["XL"], SIZES["XL"]]
    assert capital_verdict(suite, most_robust, lasting) == "reproduced"


def test_the_whole_ladder_runs_on_models_of_other_shapes(copy, tiny_folder):
    copy.write("texts/only.txt", "euro lev")
    models = [f"--model={name}={tiny_folder}" for name in ("gpt2", "gpt2-large", "gpt2-xl")]
    run = copy.run(
        "-k", ".scale.", "--corpus=texts", "--model=gpt2-medium=distilbert/distilgpt2", *models
    )
    assert len(run.claims) == len([*CLAIMS, *CAPITAL_CLAIMS, most_robust])
    assert all(claim["figures"] for claim in run.claims.values()), run.output
    assert run.record["environment"]["resources"]["gpt2-medium"]["processed"] is False

    tables = run.record["tables"]
    assert len(tables["gpt2-medium ladder: currencies"]) == 8 * 5
    assert len(tables["gpt2-medium ladder: crossovers"][0]["margins"]) == 6 + 1
    assert len(tables["gpt2-large ladder: crossovers"][0]["margins"]) == 3 + 1
    assert len(tables["gpt2-medium ladder: panel"]) == 16 * 2
    assert len(tables["gpt2-medium ladder: capital_crossovers"]) == 5
    wrong = {
        row["subject"] for row in tables["gpt2-medium ladder: currencies"] if row["answer_lead"] < 0
    }
    assert run.figures("p3.scale.medium-set")["items"] == sorted(wrong)
