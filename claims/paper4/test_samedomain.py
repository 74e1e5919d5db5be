import pytest

from claimsuite.vectors import cosine

from ..experiments import overlap
from ..experiments.panel import Item
from ..experiments.statistics import jaccard

pytestmark = pytest.mark.xdist_group("overlap")


@pytest.mark.claim("p4.samedomain.routing")
def test_routing(claim, currencies, inputs):
    chosen = inputs.same_domain_items
    route = currencies.route[[*chosen.demonym, *chosen.euro]]
    demonym, euro = (set(route.index[route == role]) for role in ("demonym", "rival"))
    claim.check(demonym_routed=demonym, euro_routed=euro, demonym_n=len(demonym), euro_n=len(euro))


@pytest.mark.claim("p4.samedomain.circuit-overlap")
def test_circuit_overlap(claim, gpt2, inputs):
    chosen, domain = inputs.same_domain_items, inputs.currencies
    classes = {"demonym": chosen.demonym, "semantic": chosen.euro}
    items = tuple(
        Item(kind, domain, fact)
        for kind, subjects in classes.items()
        for fact in domain.candidates
        if fact.subject in subjects
    )
    patching = gpt2.run("currency patching", overlap.patch, inputs, items)
    profiles = [patching.profile(kind) for kind in classes]
    demonym, euro = (set(overlap.strongest(one, inputs.top_components.top)) for one in profiles)
    claim.check(shared=len(demonym & euro), jaccard=jaccard(demonym, euro), cos=cosine(*profiles))
