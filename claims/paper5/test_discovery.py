import pytest

pytestmark = pytest.mark.xdist_group("discovery")


@pytest.fixture
def l9(scan, inputs):
    return lambda kind: scan(inputs.sae_layers.anchor, kind)


@pytest.fixture
def l11(scan, inputs):
    return lambda kind: scan(inputs.sae_layers.grid, kind)


def check_admitted(claim, scan, printed):
    for check, search in claim.readings(scan.readings):
        check(features=search.admitted)
    shown = scan.primary.details(list(dict.fromkeys([*printed, *scan.primary.admitted])))
    claim.show("The printed and the admitted features", shown.rename(str).T.rename_axis("feature"))


@pytest.mark.claim("p5.discovery.l9-demonym-set")
def test_l9_demonym_set(claim, l9, inputs):
    check_admitted(claim, l9("demonym"), inputs.feature_ids.anchor_demonym)


@pytest.mark.claim("p5.discovery.l9-demonym-fragile")
def test_l9_demonym_fragile(claim, l9, inputs):
    (feature,) = inputs.feature_ids.anchor_demonym
    for check, search in claim.readings(l9("demonym").readings):
        check(
            feature=set(search.admitted) - search.always_admitted,
            supporting_items=search.support[feature],
        )


@pytest.mark.claim("p5.discovery.l9-semantic-empty")
def test_l9_semantic_empty(claim, l9):
    for check, search in claim.readings(l9("semantic").readings):
        check(
            features=search.admitted,
            features_scanned=len(search.shortlist),
            largest_effect=search.largest_effect(search.shortlist),
        )


@pytest.mark.claim("p5.discovery.l9-semantic-rescan-empty")
def test_l9_semantic_rescan_empty(claim, l9):
    for check, search in claim.readings(l9("semantic").readings):
        check(
            features=search.admit(search.active),
            candidates_tested=len(search.active),
            largest_effect=search.largest_effect(search.active),
        )


@pytest.mark.claim("p5.discovery.l9-rescan-max-effect")
def test_l9_rescan_max_effect(claim, l9):
    for check, search in claim.readings(l9("semantic").readings):
        typical = search.largest_effects(search.active).median() if search.active else None
        check(max_effect=search.largest_effect(search.active), typical_effect_approx=typical)


@pytest.mark.claim("p5.discovery.l11-demonym-set")
def test_l11_demonym_set(claim, l11, inputs):
    check_admitted(claim, l11("demonym"), inputs.feature_ids.demonym)


@pytest.mark.claim("p5.discovery.l11-306-strongest")
def test_l11_306_strongest(claim, l11):
    for check, search in claim.readings(l11("demonym").readings):
        check(feature=search.strictly_admitted, strongest=search.admitted[:1])


@pytest.mark.claim("p5.discovery.l11-18106-thin")
def test_l11_18106_thin(claim, l11):
    for check, search in claim.readings(l11("demonym").readings):
        check(supporting_items=search.support.get(18106))


@pytest.mark.claim("p5.discovery.l11-semantic-set")
def test_l11_semantic_set(claim, l11, inputs):
    check_admitted(claim, l11("semantic"), inputs.feature_ids.semantic)


@pytest.mark.claim("p5.discovery.l11-semantic-loo-robust")
def test_l11_semantic_loo_robust(claim, l11):
    for check, search in claim.readings(l11("semantic").readings):
        check(feature=search.always_admitted)


@pytest.mark.claim("p5.discovery.classes-disjoint")
def test_classes_disjoint(claim, l9, l11):
    scans = [l9("demonym"), l9("semantic"), l11("demonym"), l11("semantic")]
    readings = {
        reading: [set(scan.readings[reading].admitted) for scan in scans]
        for reading in scans[0].readings
    }
    for check, (demonym_9, semantic_9, demonym_11, semantic_11) in claim.readings(readings):
        check(
            overlap=len(demonym_9 & semantic_9) + len(demonym_11 & semantic_11),
            smaller_L11_set=min(len(demonym_11), len(semantic_11)),
        )
