"""The suite's operations on a second device. test_second_device.py runs these in one process."""

import math

import numpy as np
import pytest
import torch

from claims.experiments.learning import Contest, learn_vectors
from claimsuite.circuits import (
    MeanAblation,
    Probability,
    ResampleAblation,
    ZeroAblation,
    ablated,
    ablation_scan,
    attention,
    components,
    copy_scores,
    logit_attribution,
    only_circuit,
    path_patched,
    path_scan,
    score,
)
from harness.inference.engines import Run
from harness.inference.interventions import ScaleFeatures, ScaleHead, Splice
from harness.inference.model import Model
from harness.inference.probes import model_stages
from harness.inference.reference import TransformersReference
from harness.inference.runner import Runner
from harness.inference.sites import POINTS, Positions, Site
from harness.resources.sae_probes import sae_stages

from . import stand_in_saes
from .families import CORRUPTED, METRIC, PROMPT, PROMPTS, random_runs, write_model
from .second_device import NAME, ROOM

DEVICES = ("cpu", NAME)


@pytest.fixture(scope="module", params=["gpt2", "llama"])
def folder(request, tmp_path_factory):
    return write_model(tmp_path_factory.mktemp(request.param), request.param)


@pytest.fixture(scope="module")
def models(folder):
    return [Model(folder, device=device, dtype="float32", processed=True) for device in DEVICES]


def assert_same_on_both(models, read, engine="batched"):
    here, there = (read(Runner(model, engine)) for model in models)
    np.testing.assert_allclose(there, here, atol=1e-4)


def test_the_device_keeps_cudas_rules(models):
    weights = models[1]._network.W_E
    with pytest.raises(RuntimeError, match="same device"):
        weights[0] + torch.ones(32)
    with pytest.raises((RuntimeError, TypeError)):
        weights.numpy()


@pytest.mark.parametrize("engine", ["batched", "reference"])
def test_every_intervention_and_read_out(models, engine):
    runs = random_runs(models[0], seed=0, count=30)
    assert len({type(edit) for run in runs for edit in run.interventions}) == 6
    assert any(run.path and run.path.receivers and run.background for run in runs)
    few, sites = runs[-2:], tuple(Site(1, point) for point in POINTS)
    for read in (
        lambda runner: runner.logits(runs, [[1, 2]] * len(runs)),
        lambda runner: runner.lens(few, [[1, 2]] * 2),
        lambda runner: np.concatenate(runner.losses(few)),
        lambda runner: [effect.kl for effect in runner.effects(few, [[1, 2]] * 2)],
        lambda runner: np.concatenate([*runner.activations(few, sites)[0].values()], axis=None),
        lambda runner: runner.model.embedding(7),
    ):
        assert_same_on_both(models, read, engine)


@pytest.mark.parametrize("engine", ["batched", "reference"])
def test_the_tools_for_circuits(models, engine):
    prompts, corrupted, some = PROMPTS[:2], CORRUPTED[:2], components(["0.1", "1.2"], "END")
    mean, queries = MeanAblation(CORRUPTED), components(["2.1"], "END", "q")
    for read in (
        lambda r: score(r, ablated(r, prompts, some, ZeroAblation()), Probability("{IO}")),
        lambda r: score(r, only_circuit(r, prompts, some, mean), METRIC),
        lambda r: ablation_scan(r, prompts, some, ResampleAblation(corrupted), METRIC),
        lambda r: path_scan(r, prompts, corrupted, some, METRIC),
        lambda r: attention(
            r, path_patched(r, prompts, corrupted, some, queries), some, "END", "IO"
        ),
        lambda r: logit_attribution(r, prompts, some, "{IO}", "{S}"),
        lambda r: logit_attribution(r, prompts, some, "{IO}", normed=False),
        lambda r: copy_scores(r, prompts, some, "IO", top=150).astype(float),
    ):
        assert_same_on_both(models, read, engine)


def test_the_gradient_step(models):
    def learn(runner):
        sets, site = [[Contest(PROMPT, 5, 6)]], Site(1, "resid_post")
        return learn_vectors(runner, site, sets, norm=1, steps=2, rate=0.1, seed=0)

    assert_same_on_both(models, learn)


def test_the_probes(folder, models):
    plain = TransformersReference.load(folder)
    here, there = (model_stages(Runner(model, sampled=False), plain, 1e-4) for model in models)
    assert not [stage.text for stage in there if stage.failed]
    assert not any(new.difference_from(old) for old, new in zip(here, there, strict=True))
    assert plain.gap(Runner(models[1])) < 1e-4


def test_native_and_the_check_after_it(models):
    def script(runner):
        with runner.native() as model:
            return model(PROMPT)[0, -1].tolist()

    assert_same_on_both(models, script)


def test_sae_edits_and_probes(models, tmp_path):
    site = Site(1, "resid_pre")
    stand_in_saes.write_sae(tmp_path / str(site), site, stand_in_saes.random_weights(64, 32))
    saes = {device: stand_in_saes.load(tmp_path, 1) for device in DEVICES}
    saes[NAME]._sae.to(NAME)  # safetensors reads only onto the devices that it knows

    def edit(runner):
        sae = saes[runner.model.device]
        edits = [ScaleFeatures(sae, tuple(range(20))), Splice(sae, Positions.AFTER_BOS)]
        return runner.logits([Run(PROMPT, (one,)) for one in edits])

    assert_same_on_both(models, edit)
    here, there = map(sae_stages, saes.values())
    assert not any(new.difference_from(old) for old, new in zip(here, there, strict=True))


def test_a_batch_that_runs_out_of_memory_is_split(models, monkeypatch):
    runs = [Run(PROMPT, (ScaleHead(0, n % 4, n / 20),)) for n in range(16)]
    monkeypatch.setitem(ROOM, "refusals", 0)
    monkeypatch.setitem(ROOM, "elements", 5000)
    assert_same_on_both(models, lambda runner: runner.logits(runs, [[1, 2]] * len(runs)))
    assert ROOM["refusals"] > 0
    ROOM["elements"] = 100
    with pytest.raises(torch.OutOfMemoryError):
        Runner(models[1]).logits(runs)
    ROOM["elements"] = math.inf
    assert models[1].watch.look() is None, "the failed passes left hooks behind"
