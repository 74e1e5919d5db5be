"""All of paper 5's SAE claims, on a generated release of the real one's size and layout."""

import hashlib
import shutil
from collections import Counter

import pytest

from .loopback_hub import COMMIT
from .stand_in_saes import write_full_release

pytestmark = pytest.mark.xdist_group("gpt2 in this process")

REPO = "jbloom/GPT2-Small-SAEs-Reformatted"
WEIGHTS = "blocks.11.hook_resid_pre/sae_weights.safetensors"
# Each of these saves many passes of the model. test_sae_examples.py has the last two in full.
SHORTCUTS = {
    "[1, 0.75, 0.5, 0.25, 0]": "[1, 0.5, 0]",
    "draws = 100": "draws = 5",
    'readings.positions = ["all", "all but BOS", "last"]': "",
    '["last", "all but BOS", "all"]': '["last", "all but BOS"]',
    'readings.point = ["resid_pre", "resid_post"]': "",
}
# Notes each call of a costly experiment in a file.
SPY = """
    from ..experiments import gate

    def spy(experiment):
        def noted(*args):
            with open("calls.txt", "a") as file:
                print(experiment.__name__, file=file)
            return experiment(*args)

        return noted

    discovery.scan, gate.splice, ablate = map(spy, (discovery.scan, gate.splice, ablate))
"""


@pytest.fixture
def release(gpt2, suite, tmp_path):
    write_full_release(tmp_path / "release", gpt2, suite.inputs)
    yield tmp_path / "release"
    shutil.rmtree(tmp_path)  # two copies of 0.9 GB


def test_from_a_folder_and_from_the_hub(copy, hub, release, gpt2_folder):
    copy.write("claims/paper5/conftest.py", SPY, "a")
    for old, new in SHORTCUTS.items():
        copy.edit("fixtures/sae.toml", old, new)
    local = copy.run("--require-all", "-m", "sae", f"--sae-dir={release}", target="claims/paper5")
    hub.add_folder(REPO, release)
    # Once loaded the two are alike, so a claim on every layer and one on the grid's will do.
    options = ["--require-all", f"--model=gpt2={gpt2_folder}", "-k", "sae_width or 2075_306"]
    fetched = copy.run(*options, env=hub.env, target="claims/paper5")

    assert len(local.claims) == 50
    # Once for each position setting, however many claims and readings there are.
    calls = Counter((copy.root / "calls.txt").read_text().split())
    assert calls == {"scan": 4 * 2, "splice": 6, "ablate": 2}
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

    # Random features reconstruct next to nothing. That is a warning, and the claims are measured.
    checks = local.record["checks"]
    warned = {check["name"] for check in checks if check["warning"]}
    assert warned == {f"the L{layer} SAE is unusual" for layer in range(6, 12)}
    assert all(check["ok"] for check in checks)
    assert local.status == 1

    flip = local.claims["p5.grid.denmark-sign-flip"]
    assert flip["verdict"] == "contradicted"
    assert [figure["direction_held"] for figure in flip["figures"]] == [True, True]
    assert [reading["differs"] for reading in flip["readings"]] == [["ablated"]]
    for name in ("grid.languages-exact-zero", "grid.silent-on-languages", "setup.sae-width"):
        assert local.verdicts[f"p5.{name}"] == "reproduced"
    assert {"18106", "306", "7776"} <= set(
        local.figures("p5.discovery.l11-demonym-set")["features"]
    )
    shown = local.claims["p5.discovery.l11-demonym-set"]["exhibits"]
    row = {line["feature"]: line["306"] for line in shown["The printed and the admitted features"]}
    assert row["shortlist_rank"] <= 3
    assert (row["Denmark effect"] < 0, row["Brazil activation"]) == (True, 0)
