import numpy as np
import pytest

from harness.inference.sites import Site

from ..experiments import nulls, panel


def the_one(values):
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


@pytest.mark.xdist_group("gate")
@pytest.mark.claim("p5.setup.sae-width")
def test_sae_width(claim, sae, inputs):
    dictionaries = [sae.at(layer) for layer in inputs.sae_layers.gate]
    claim.check(
        features_approx=the_one(dictionary.n_features for dictionary in dictionaries),
        d_model=the_one(dictionary.d_model for dictionary in dictionaries),
    )


def largest_difference(runner, inputs):
    runs = [item.run() for item in panel.all_errors(inputs)]
    entering = runner.residuals(runs, Site(inputs.sae_layers.anchor, "resid_pre"))
    return np.abs(entering - runner.residuals(runs, inputs.site)).max()


@pytest.mark.claim("p5.setup.hook-alignment")
def test_hook_alignment(claim, gpt2, inputs):
    claim.check(largest_difference=gpt2.run("hook alignment", largest_difference, inputs))


@pytest.mark.xdist_group("grid")
@pytest.mark.claim("p5.setup.delta-identity")
def test_delta_identity(claim, grids):
    for check, grid in claim.readings(grids):
        unscaled = grid.rows[grid.rows.scale == 1]
        check(
            largest_change=unscaled.delta.abs().max(),
            largest_kl=unscaled.kl.abs().max(),
            edits_of_active_features=(unscaled.activation > 0).sum(),
        )


@pytest.mark.xdist_group("grid")
@pytest.mark.claim("p5.setup.uniform-null-dead")
def test_uniform_null_dead(claim, grid_sae, null_pool, gpt2, inputs):
    drawn = gpt2.run("uniform nulls", nulls.uniform, inputs, grid_sae)
    claim.check(untouched=drawn.untouched.mean(), active_features=len(null_pool))
