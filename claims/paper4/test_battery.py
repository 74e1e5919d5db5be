from dataclasses import replace

import pandas as pd
import pytest

from ..experiments import battery, panel, suppression


def domains_of(items):
    """The items' domains, each cut down to those items."""
    return [
        replace(domain, candidates=tuple(item.fact for item in items if item.domain == domain))
        for domain in dict.fromkeys(item.domain for item in items)
    ]


@pytest.mark.claim("p4.battery.few-euro-routes")
def test_few_euro_routes(claim, gpt2, inputs, currencies):
    facts = inputs.further_currencies.items
    further = gpt2.run("further currencies", battery.one_example, inputs.currencies, facts)
    claim.check(euro_routed=(pd.concat([currencies, further]).route == "rival").sum())


@pytest.mark.xdist_group("lens")
@pytest.mark.claim("p4.battery.errors-peak-at-n1")
def test_errors_peak_at_n1(claim, gpt2, inputs):
    counts = range(1, inputs.example_counts.most + 1)
    answers = pd.concat(
        gpt2.run(f"battery {domain.name} by examples", battery.by_examples, domain, counts)
        for domain in domains_of(panel.all_errors(inputs))
    )
    errors = (~answers.correct).groupby(answers.examples).sum().rename("errors")
    claim.show("Errors by the number of examples", errors.to_frame())
    claim.check(n={str(errors.idxmax())})


@pytest.mark.claim("p4.battery.items-are-demonym-errors")
def test_items_are_demonym_errors(claim, currencies, languages, inputs):
    chosen = inputs.demonym_items
    answers = pd.concat([currencies.loc[[*chosen.currencies]], languages.loc[[*chosen.languages]]])
    claim.show("The top token of each item", answers[["answer", "top_token", "route"]])
    claim.check(demonym_errors=(answers.route == "demonym").sum())


@pytest.mark.claim("p4.battery.baseline-margins")
def test_baseline_margins(claim, gpt2, inputs):
    claim.check(**gpt2.run("class margins", suppression.unedited, inputs).before)
