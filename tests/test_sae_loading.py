"""Where SAEs come from, and which failures count as "can't be had"."""

import json
import subprocess
import sys

import pytest

from harness.errors import InputError
from harness.inference.sites import Site
from harness.resources.releases import Release

from .loopback_hub import COMMIT
from .stand_in_saes import load, random_weights, write_sae
from .suites import clean_environment

LAYERS = range(7)


@pytest.fixture
def release(tmp_path):
    for layer in LAYERS:
        site = Site(layer, "resid_pre")
        write_sae(tmp_path / "release" / str(site), site, random_weights(64, 32, layer))
    return tmp_path / "release"


def add_width_claims(toy, layers):
    for layer in layers:
        body = f"claim.check(x=sae.at({layer}).n_features)"
        toy.add_claim(f"l{layer}", body, 'published = "64", unit = "count"', fixtures="sae")


def file(release, layer, name):
    return release / str(Site(layer, "resid_pre")) / name


def test_only_a_missing_layer_is_not_run(toy, release):
    def edit_config(layer, edit):
        path = file(release, layer, "cfg.json")
        path.write_text(json.dumps(edit(json.loads(path.read_text()))))

    cut = file(release, 1, "sae_weights.safetensors")
    cut.write_bytes(cut.read_bytes()[:-100])
    edit_config(2, lambda config: config | {"d_sae": 65})
    edit_config(3, lambda config: {key: config[key] for key in config if key != "d_in"})
    edit_config(4, lambda config: config | {"hook_point": "blocks.0.hook_resid_pre"})
    file(release, 5, "sae_weights.safetensors").unlink()
    file(release, 6, "cfg.json").write_text("{")
    add_width_claims(toy, [*LAYERS, 7])
    run = toy.run(f"--sae-dir={release}")
    assert list(run.verdicts.values()) == ["reproduced", *["error"] * 6, "not_run"]
    for layer in LAYERS[1:]:
        assert f"blocks.{layer}.hook_resid_pre" in run.claims[f"t.topic.l{layer}"]["reason"]
    assert "d_in" in run.claims["t.topic.l3"]["reason"]


def test_a_failed_import_is_an_error(toy, hub):
    toy.write("sae_lens/__init__.py", "import transformer_lens_gone.hook_points")
    add_width_claims(toy, [0])
    claim = toy.run(env=hub.env).claims["t.topic.l0"]
    assert (claim["verdict"], "ModuleNotFoundError" in claim["reason"]) == ("error", True)


def test_the_hub(toy, hub, release):
    add_width_claims(toy, [1, 2])
    refused = toy.run(env=hub.env)
    assert (set(refused.verdicts.values()), len(hub.requests)) == ({"not_run"}, 1)
    assert "--sae-dir=FOLDER" in refused.claims["t.topic.l2"]["reason"]

    hub.add_folder("toy/saes", release)
    hub.requests.clear()
    pinned = toy.run("--sae-release=toy/saes@v2", env=hub.env)
    assert set(pinned.verdicts.values()) == {"reproduced"}
    assert {tuple(path.split("/")[4:6]) for path in hub.requests} == {
        (revision, f"blocks.{layer}.hook_resid_pre")
        for revision in ("v2", COMMIT)
        for layer in (1, 2)
    }
    offline = toy.run("--sae-release=toy/saes@v2", env=hub.env | {"HF_HUB_OFFLINE": "1"})
    assert offline.record["environment"] == pinned.record["environment"]


def test_we_load_what_saelens_itself_downloads(hub, release):
    hub.add_folder("jbloom/GPT2-Small-SAEs-Reformatted", release)
    code = """if True:
        from sae_lens import SAE
        from harness.resources.sae import Sae
        from harness.resources.releases import Release

        release = Release("gpt2-small-res-jb")
        listing = release.listing(3)
        stock = SAE.from_pretrained(release.name, str(listing.site), device="cpu")
        ours = Sae(listing, release.fetch(listing, cache_only=True)[0], "cpu")
        assert ours.expects_centred
        assert ours._sae.cfg.to_dict() == stock.cfg.to_dict()
        assert all(ours._sae.state_dict()[k].equal(v) for k, v in stock.state_dict().items())
    """
    subprocess.run([sys.executable, "-c", code], env=clean_environment(**hub.env), check=True)


def test_another_release_gives_the_same_place_in_the_stream():
    assert Release("gpt2-small-resid-post-v5-32k").listing(9).site == Site(8, "resid_post")
    with pytest.raises(InputError, match="not a release for the residual stream"):
        Release("gpt2-small-hook-z-kk").check("gpt2-small")


def test_an_id_beyond_the_dictionary_is_refused(release):
    with pytest.raises(InputError, match="has 64 features, so no 306"):
        load(release, 0).direction(306)
