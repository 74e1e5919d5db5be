import math
from dataclasses import replace

import pandas as pd
import pytest

from ..plotting import points

pytestmark = pytest.mark.xdist_group("grid")

REAL_ARMS = ("demonym", "robust", "semantic")


@pytest.fixture
def base_margins(currencies, languages, inputs):
    chosen = inputs.demonym_items
    margins = [
        currencies.demonym_margin[list(chosen.currencies)],
        languages.demonym_margin[list(chosen.languages)],
    ]
    return pd.concat(margins)


@pytest.fixture
def items(grids):
    """For each reading, the demonym items with the demonym features removed."""
    return {reading: grid["demonym"].items("demonym") for reading, grid in grids.items()}


def arm_readings(grids, name):
    return {reading: grid[name] for reading, grid in grids.items()}


def check_arm(claim, readings):
    for check, arm in claim.readings(readings):
        check(own_delta=arm.own_delta, cross_delta=arm.cross_delta, kl=arm.kl)


def check_item(claim, items, subject):
    for check, table in claim.readings(items):
        check(base=table.base[subject], ablated=table.edited[subject])


def before_and_after(table):
    before = table.base.add_suffix("_base")
    return dict(before) | dict(table.edited.add_suffix("_ablated"))


@pytest.mark.claim("p5.grid.demonym-arm")
def test_demonym_arm(claim, grids, show_nulls):
    check_arm(claim, arm_readings(grids, "demonym"))
    show_nulls(grids["primary"]["demonym"])


@pytest.mark.claim("p5.grid.demonym-robust-arm")
def test_demonym_robust_arm(claim, grids, show_nulls):
    alone = {"the strongest feature alone": grids["primary"]["strongest"]}
    check_arm(claim, arm_readings(grids, "robust") | alone)
    show_nulls(grids["primary"]["robust"])


@pytest.mark.claim("p5.grid.semantic-arm")
def test_semantic_arm(claim, grids, show_nulls):
    check_arm(claim, arm_readings(grids, "semantic"))
    show_nulls(grids["primary"]["semantic"])


@pytest.mark.claim("p5.grid.null-three-random")
def test_null_three_random(claim, grids):
    check_arm(claim, arm_readings(grids, "drawn null"))
    claim.show("Our draw", pd.DataFrame({"feature": grids["primary"]["drawn null"].arm.features}))


@pytest.mark.claim("p5.grid.null-kl-far-below-real")
def test_null_kl_far_below_real(claim, grids):
    for check, grid in claim.readings(grids):
        null, real = grid["drawn null"].kl, min(grid[name].kl for name in REAL_ARMS)
        orders = math.log10(real / null) if min(real, null) > 0 else None
        check(null_kl_approx=null, orders_of_magnitude=orders)


@pytest.mark.claim("p5.grid.null-2075-anomaly")
def test_null_2075_anomaly(claim, grids):
    check_arm(claim, arm_readings(grids, "single null"))


@pytest.mark.claim("p5.grid.no-cross-class-collateral")
def test_no_cross_class_collateral(claim, grids):
    for check, grid in claim.readings(grids):
        check(**{f"{name}_arm_cross": grid[name].cross_delta for name in REAL_ARMS})


@pytest.mark.claim("p5.grid.dose-monotone")
def test_dose_monotone(claim, grids):
    for check, grid in claim.readings(grids):
        check(**{f"{name}_arm": grid[name].dose_response for name in REAL_ARMS})
    curves = points({name: grids["primary"][name].dose_response for name in REAL_ARMS})
    claim.plot("Scaling each arm's features", curves, x="scale", y="mean change in margin")


@pytest.mark.claim("p5.grid.controls-intact")
def test_controls_intact(claim, grids, inputs):
    guessed = [fact.subject for fact in inputs.language_controls_guessed.items]
    for check, grid in claim.readings(grids):
        rows = grid.rows[grid.rows.arm != "strongest"]
        known = rows[
            rows.arm.isin(["demonym", "semantic"])
            & ~((rows.domain == "languages") & rows.subject.isin(guessed))
        ]
        check(
            control_accuracy=replace(grid, rows=rows).control_accuracy(),
            known_control_accuracy=replace(grid, rows=known).control_accuracy(),
        )


@pytest.mark.claim("p5.grid.neutral-perplexity-flat")
def test_neutral_perplexity_flat(claim, neutral_text):
    claim.check(perplexity_shift_approx=neutral_text["shift"].abs().max())
    claim.show("With the features removed", neutral_text.query("scale == 0").set_index("arm"))


@pytest.mark.claim("p5.grid.silent-on-neutral-text")
def test_silent_on_neutral_text(claim, neutral_text):
    removed = neutral_text.query("scale == 0 and arm in ['demonym', 'semantic']")
    claim.check(firings=removed.firings.sum())


@pytest.mark.claim("p5.grid.base-margins")
def test_base_margins(claim, base_margins):
    claim.check(**base_margins)
    dots = points({"measured": base_margins}, lambda subject, _: subject)
    claim.plot("Base margins", dots, x="item", y="demonym minus answer", kind="dots")


@pytest.mark.claim("p5.grid.demonym-items-table")
def test_demonym_items_table(claim, items):
    for check, table in claim.readings(items):
        check(**before_and_after(table), lowered=set(table.index[table.delta < 0]))
    margins = {"base": items["primary"].base, "ablated": items["primary"].edited}
    dots = points(margins, lambda subject, state: f"{subject}_{state}")
    claim.plot("Each item's flip", dots, x="item", y="demonym minus answer", kind="dots")


@pytest.mark.claim("p5.grid.denmark-sign-flip")
def test_denmark_sign_flip(claim, items):
    check_item(claim, items, "Denmark")


@pytest.mark.claim("p5.grid.sweden-sign-flip")
def test_sweden_sign_flip(claim, items):
    check_item(claim, items, "Sweden")


@pytest.mark.claim("p5.grid.norway-sign-flip")
def test_norway_sign_flip(claim, items):
    check_item(claim, items, "Norway")


@pytest.mark.claim("p5.grid.nordic-top1-corrected")
def test_nordic_top1_corrected(claim, items):
    for check, table in claim.readings(items):
        nordic = table.loc[["Denmark", "Sweden", "Norway"]]
        check(corrected=set(nordic.index[nordic.correct]), base_answers=set(nordic.base_top))


@pytest.mark.claim("p5.grid.hungary-weak")
def test_hungary_weak(claim, items):
    check_item(claim, items, "Hungary")
    claim.check(error=items["primary"].base_top["Hungary"])


@pytest.mark.claim("p5.grid.negative-base-items")
def test_negative_base_items(claim, base_margins):
    claim.check(
        Czechia_base=base_margins["Czechia"],
        Switzerland_base=base_margins["Switzerland"],
        items=set(base_margins.index[base_margins < 0]),
    )


@pytest.mark.claim("p5.grid.languages-exact-zero")
def test_languages_exact_zero(claim, items):
    for check, table in claim.readings(items):
        languages = table[table.domain == "languages"]
        check(
            **before_and_after(languages),
            **languages.delta.add_suffix("_change"),
            currencies_changed=(table.delta[table.domain == "currencies"] != 0).sum(),
        )


@pytest.mark.claim("p5.grid.silent-on-languages")
def test_silent_on_languages(claim, items):
    for check, table in claim.readings(items):
        silent, languages = table.activation == 0, table.domain == "languages"
        check(
            items=set(table.index[silent & languages]),
            active_on_currencies=(~silent & ~languages).sum(),
        )


@pytest.mark.claim("p5.grid.mean-without-negative-base")
def test_mean_without_negative_base(claim, items):
    for check, table in claim.readings(items):
        check(mean_delta=table.delta[table.base > 0].mean())


@pytest.mark.claim("p5.grid.threshold-not-met")
def test_threshold_not_met(claim, grids):
    for check, grid in claim.readings(grids):
        best = min(grid["demonym"].own_delta, grid["semantic"].own_delta)
        check(best=best, robust_arm=grid["robust"].own_delta)
