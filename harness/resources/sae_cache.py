"""One process's SAEs, each loaded when a claim first asks for its layer."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import Unavailable
from ..verdicts.evidence import Evidence
from ..verdicts.record import Resource
from .devices import Device, require_memory
from .files import check_safetensors, sha256
from .once import OnceCache
from .releases import FILES, WEIGHTS, Listing, Release

if TYPE_CHECKING:
    from .sae import Sae

LOADING_MEMORY = 2  # in multiples of the weight file


class SaeCache:
    def __init__(self, release: Release, device: Device) -> None:
        self._release = release
        self._device = device
        self._once = OnceCache()
        self._refusal: Unavailable | None = None

    def at(self, layer: int) -> tuple[Sae, Evidence]:
        return self._once(layer, lambda: self._load(layer))

    def _load(self, layer: int) -> tuple[Sae, Evidence]:
        from .sae import Sae
        from .sae_probes import sae_stages

        listing = self._release.listing(layer)
        folder, commit = self._fetch(listing)
        check_safetensors(folder / WEIGHTS)
        size = sum((folder / name).stat().st_size for name in FILES)
        require_memory(f"the SAE at {listing.site}", LOADING_MEMORY * size, self._device)
        dictionary = Sae(listing, folder, self._device.name)
        resource = Resource(
            source=str(self._release.folder or listing.repo),
            revision=commit,
            substitute=self._release.folder is not None,
            sha256={f"{listing.path}/{name}": sha256(folder / name) for name in FILES},
            fingerprint=sae_stages(dictionary),
        )
        return dictionary, Evidence(resources={f"sae L{layer}": resource})

    def _fetch(self, listing: Listing) -> tuple[Path, str | None]:
        """Once the hub has refused one layer, the others are looked for in its cache alone."""
        try:
            return self._release.fetch(listing, cache_only=self._refusal is not None)
        except Unavailable as error:
            if self._release.folder:
                raise
            self._refusal = self._refusal or error
            raise self._refusal from None
