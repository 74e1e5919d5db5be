import pytest

from ..experiments import gate
from ..plotting import points

pytestmark = pytest.mark.xdist_group("gate")


@pytest.fixture
def splice(examined, gpt2, inputs):
    return lambda layer: gate.readings(
        gpt2.run(f"L{layer} splice", gate.splice, inputs, examined(layer))
    )


@pytest.fixture
def gates(splice, inputs):
    """For each reading, each layer's gate."""
    layers = {f"L{layer}": splice(layer) for layer in inputs.sae_layers.gate}
    readings = next(iter(layers.values()))
    return {reading: {name: layers[name][reading] for name in layers} for reading in readings}


@pytest.mark.claim("p5.gate.table")
def test_table(claim, gates):
    for check, layers in claim.readings(gates):
        for name, layer in layers.items():
            check(
                **{f"{name}_retention": layer.retention, f"{name}_control": layer.control_accuracy}
            )
    shares = {
        "retention": {name: layer.retention for name, layer in gates["primary"].items()},
        "control": {name: layer.control_accuracy for name, layer in gates["primary"].items()},
    }
    curves = points(shares, lambda layer, share: f"{layer}_{share}")
    claim.plot("The fidelity gate", curves, x="layer", y="share of prompts")


@pytest.mark.claim("p5.gate.only-l11-passes")
def test_only_l11_passes(claim, gates, inputs):
    for check, layers in claim.readings(gates):
        passing = {name for name in layers if layers[name].retention >= inputs.gate_floor.retention}
        check(passing=passing, failing_layers=len(layers) - len(passing))


@pytest.mark.claim("p5.gate.l9-flips-marginal")
def test_l9_flips_marginal(claim, splice, inputs):
    for check, layer in claim.readings(splice(inputs.sae_layers.anchor)):
        check(
            flipped_margin_min=min(layer.flipped_margins, default=None),
            flipped_margin_max=max(layer.flipped_margins, default=None),
            stable_above=max(layer.flipped_margins, default=0),
        )


@pytest.mark.claim("p5.gate.l9-controls-stable")
def test_l9_controls_stable(claim, splice, inputs):
    for check, layer in claim.readings(splice(inputs.sae_layers.anchor)):
        check(controls=layer.controls.same_top.sum(), L9_control=layer.control_accuracy)
