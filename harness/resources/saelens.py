"""SAELens's registry of releases, and the check that the installed SAELens can be used."""

import re
from importlib import import_module, metadata
from typing import Any

from ..errors import InputError, first_line
from ..inference.sites import Point, Site
from ..versions.support import describe, known_fault
from .devices import within_memory

_POINTS: dict[str, Point] = {
    "resid_pre": "resid_pre",
    "in": "resid_pre",
    "resid_post": "resid_post",
    "out": "resid_post",
    "resid_mid": "resid_mid",
    "mlp_out": "mlp_out",
}
_HOOK = re.compile(rf"blocks\.(\d+)\.hook_({'|'.join(_POINTS)})(?![a-z])")


class UnusableSaelens(InputError):
    """The installed SAELens is too old, too new or broken."""


def require_saelens() -> None:
    """pip lets a later install break a bound, and an old SAELens then blames TransformerLens."""
    try:
        found = metadata.version("sae-lens")
    except metadata.PackageNotFoundError as error:
        raise UnusableSaelens("SAELens is not installed: pip install sae-lens") from error
    if fault := known_fault("sae-lens", found):
        raise UnusableSaelens(f"SAELens (sae-lens) {found} {fault}")
    try:
        with within_memory("SAELens"):
            import_module("sae_lens")
    except ImportError as error:
        raise UnusableSaelens(
            f"SAELens (sae-lens) {found} can't be imported beside {describe('transformer-lens')} "
            f"({first_line(error)}): pip install --upgrade sae-lens"
        ) from error


def registry() -> dict[str, Any]:
    require_saelens()
    from sae_lens.loading.pretrained_saes_directory import get_pretrained_saes_directory

    return dict(get_pretrained_saes_directory())


def site_of_hook(hook: str) -> Site | None:
    """None for a hook that no SAE can be used at."""
    found = _HOOK.match(hook)
    return Site(int(found[1]), _POINTS[found[2]]) if found else None


def site_of_id(release: str, sae_id: str) -> Site | None:
    """Some ids give the layer alone, as `layer_12/width_16k` and `l12r_8x` do.

    The release's name then gives the place. Loading checks it against the SAE's own config.
    """
    if "hook_" in sae_id:
        return site_of_hook(sae_id)
    layer = re.search(r"(?:layer_?|^l)(\d+)", sae_id)
    if not layer or re.search("transcoder|-clt|-att|_lxa", release):
        return None
    return Site(int(layer[1]), "mlp_out" if re.search("-mlp|_lxm", release) else "resid_post")
