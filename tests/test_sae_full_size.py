"""All of paper 5, on a generated release of the real one's size and layout."""

import hashlib
import shutil

import pytest

from .loopback_hub import COMMIT
from .stand_in_saes import write_full_release

pytestmark = pytest.mark.xdist_group("gpt2 in this process")

REPO = "jbloom/GPT2-Small-SAEs-Reformatted"
WEIGHTS = "blocks.11.hook_resid_pre/sae_weights.safetensors"


@pytest.fixture
def release(gpt2, suite, tmp_path):
    write_full_release(tmp_path / "release", gpt2, suite.inputs)
    yield tmp_path / "release"
    shutil.rmtree(tmp_path)  # two copies of 0.9 GB


def test_from_a_folder_and_from_the_hub(copy, hub, release, gpt2_folder):
    local = copy.run("--require-all", f"--sae-dir={release}", target="claims/paper5")
    hub.add_folder(REPO, release)
    # Once loaded the two are alike, so a claim on every layer and one on the grid's will do.
    options = ["--require-all", f"--model=gpt2={gpt2_folder}", "-k", "sae_width or 2075_306"]
    fetched = copy.run(*options, env=hub.env, target="claims/paper5")

    assert len(local.claims) == 54
    assert {"error", "not_run"}.isdisjoint(local.verdicts.values()), local.output
    assert [fetched.figures(name) for name in fetched.claims] == [
        local.figures(name) for name in ("p5.setup.sae-width", "p5.geometry.cos-2075-306")
    ]
    for name, resource in fetched.record["environment"]["resources"].items():
        assert (
            resource["fingerprint"] == local.record["environment"]["resources"][name]["fingerprint"]
        )
    resource = fetched.record["environment"]["resources"]["sae L11"]
    assert (resource["source"], resource["revision"]) == (REPO, COMMIT)
    assert resource["sha256"][WEIGHTS] == hashlib.sha256(hub.repos[REPO][WEIGHTS]).hexdigest()

    # Random features reconstruct nothing. That turns the run red, but the claims are measured.
    failed = [check["name"] for check in local.record["checks"] if not check["ok"]]
    assert sorted(failed) == sorted(f"the L{layer} SAE is healthy" for layer in range(6, 12))
    assert local.status == 1

    flip = local.claims["p5.grid.denmark-sign-flip"]
    assert flip["verdict"] == "contradicted"
    assert [figure["direction_held"] for figure in flip["figures"]] == [True, True]
    assert list(flip["alternatives"]) == ["ablated everywhere but at BOS"]
    for name in ("grid.languages-exact-zero", "grid.silent-on-languages", "setup.sae-width"):
        assert local.verdicts[f"p5.{name}"] == "reproduced"
    assert {"18106", "306", "7776"} <= set(
        local.figures("p5.discovery.l11-demonym-set")["features"]
    )
    (row,) = (
        row
        for row in local.record["tables"]["gpt2 L11 demonym scan: features"]
        if row["feature"] == 306
    )
    assert row["shortlist_rank"] <= 3
    assert (row["Denmark effect"] < 0, row["Brazil activation"]) == (True, 0)
