import pytest

from ..experiments import battery
from ..plotting import points


def accuracy_by_examples(gpt2, inputs, domain):
    counts = range(inputs.example_counts.most + 1)
    answers = gpt2.run(f"{domain.name} by examples", battery.by_examples, domain, counts)
    return answers.groupby("examples").correct.mean()


def plot_curve(claim, name, accuracy):
    curve = points({name: accuracy}, lambda n, _: f"accuracy_n{n}")
    claim.plot(f"In-context curve for {name}", curve, x="examples", y="share of candidates right")


@pytest.mark.claim("p3.icl.languages-inverted")
def test_languages_inverted(claim, gpt2, inputs):
    accuracy = accuracy_by_examples(gpt2, inputs, inputs.languages)
    claim.check(
        accuracy_n1=accuracy[1],
        accuracy_n5=accuracy[5],
        first_example_helps={"n0": accuracy[0], "n1": accuracy[1]},
        accuracy_from_n1_to_n4=accuracy.loc[1:4],
        five_against_one={"n1": accuracy[1], "n5": accuracy[5]},
        accuracy_from_n1=accuracy.loc[1:],
    )
    plot_curve(claim, "languages", accuracy)


@pytest.mark.claim("p3.icl.currencies-inverted")
def test_currencies_inverted(claim, gpt2, inputs, currencies):
    accuracy = accuracy_by_examples(gpt2, inputs, inputs.currencies)
    claim.check(room_to_fall=currencies.correct.drop("Switzerland").sum())
    claim.check(
        first_example_helps={"n0": accuracy[0], "n1": accuracy[1]},
        accuracy_from_n1=accuracy.loc[1:],
    )
    plot_curve(claim, "currencies", accuracy)


@pytest.mark.claim("p3.icl.language-controls")
def test_language_controls(claim, gpt2, inputs):
    domain = inputs.languages
    controls = gpt2.run("language controls", battery.one_example, domain, domain.controls)
    claim.check(accuracy_n1=controls.correct.mean(), Portugal=controls.top_token["Portugal"])


@pytest.mark.claim("p3.icl.currency-controls")
def test_currency_controls(claim, currency_controls):
    claim.check(accuracy_n1=currency_controls.correct.mean())
