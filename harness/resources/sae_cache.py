"""One process's SAEs, each fetched and loaded when a claim first asks for its layer."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError, Unavailable
from ..verdicts.evidence import Evidence
from ..verdicts.record import Resource
from .devices import Device, require_memory
from .files import check_safetensors, refuse_lfs_pointer, sha256
from .hub import HubRepo, Resolver, Snapshot
from .once import OnceCache
from .releases import CONFIG, FILES, WEIGHTS, Listing, Release
from .saelens import require_saelens, site_of_hook

if TYPE_CHECKING:
    from .sae import Sae

LOADING_MEMORY = 2  # in multiples of the weight file


class SaeCache:
    def __init__(
        self, release: Release, device: Device, resolve: Resolver = HubRepo.commit
    ) -> None:
        self._release = release
        self._device = device
        self._resolve = resolve
        self._once = OnceCache()

    def at(self, layer: int) -> tuple[Sae, Evidence]:
        return self._once(layer, lambda: self._load(layer))

    def _load(self, layer: int) -> tuple[Sae, Evidence]:
        require_saelens()
        from .sae import Sae
        from .sae_probes import sae_stages

        listing, release = self._find(layer), self._release
        read: dict[str, Path] = {}

        def fetch(name: str) -> Path | None:
            if file := self._file(listing, name):
                refuse_lfs_pointer(file)
                needed = LOADING_MEMORY * file.stat().st_size
                require_memory(f"the SAE at {listing.site}", needed, self._device)
                read[name] = file
            return file

        if listing.converted:
            sae = Sae(listing, fetch, self._device.name)
        else:
            for name in FILES:
                if not fetch(f"{listing.path}/{name}"):
                    raise InputError(f"{release.folder or listing.repo}: no {listing.path}/{name}")
            weights = read[f"{listing.path}/{WEIGHTS}"]
            check_safetensors(weights)
            sae = Sae(listing, weights.parent, self._device.name)

        resource = Resource(
            source=str(release.folder or listing.repo),
            revision=None,
            substitute=release.folder is not None,
            sha256={name: sha256(file) for name, file in read.items()},
            fingerprint=sae_stages(sae),
        )
        if not release.folder:
            snapshot = self._snapshot(listing)
            snapshot.remember()
            resource.revision = snapshot.commit
            resource.pin = f"--sae-release={release.name}@{snapshot.commit}"
        return sae, Evidence(resources={f"sae L{layer}": resource})

    def _find(self, layer: int) -> Listing:
        listings, folder = self._release.listings(layer), self._release.folder
        if folder:
            for listing in listings:
                if (folder / listing.path).exists():
                    return listing
            wanted = listings[0].path if listings else f"SAE for layer {layer}"
            raise Unavailable(f"{folder} has no {wanted}; copy it there.")
        for listing in listings:
            if listing.converted or self._file(listing, f"{listing.path}/{CONFIG}"):
                return listing
        paths = ", ".join(listing.path for listing in listings)
        if not listings[0].sae_id and not any(
            map(site_of_hook, self._snapshot(listings[0]).names())
        ):
            raise InputError(
                f"{self._release.name} has no folder that is named after a hook, such as {paths}; "
                "download it, and pass --sae-dir=FOLDER"
            )
        raise Unavailable(
            f"{self._release.name} has no SAE for layer {layer} (looked for {paths}); "
            "check the revision, or pass --sae-dir=FOLDER."
        )

    def _file(self, listing: Listing, name: str) -> Path | None:
        if folder := self._release.folder:
            return folder / name if (folder / name).is_file() else None
        return self._snapshot(listing).file(name)

    def _snapshot(self, listing: Listing) -> Snapshot:
        label = f"the SAE release {self._release.name}"
        repo = HubRepo(listing.repo, self._release.revision, label, "--sae-dir=FOLDER")
        return self._once(repo, lambda: Snapshot(repo, self._resolve(repo)))
