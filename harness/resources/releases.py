"""SAELens releases: which SAE stands for a layer, and where its files are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError, NotApplicable, Unavailable
from ..inference.sites import Site
from ..progress import download_progress
from .hub_failures import asking_hub

WEIGHTS = "sae_weights.safetensors"
FILES = ("cfg.json", WEIGHTS)


@dataclass(frozen=True)
class Listing:
    """One SAE's entry in SAELens's registry, with the quality figures if it gives them."""

    release: str
    site: Site
    repo: str
    path: str
    l0: float | None = None
    variance_explained: float | None = None


@dataclass(frozen=True)
class Release:
    """`name` is in SAELens's registry, or is a hub repository with a folder for each hook."""

    name: str
    revision: str | None = None
    folder: Path | None = None

    def check(self, model: str) -> None:
        """Refuses a release that can't stand in for one on `model`'s residual stream."""
        entry = _registry().get(self.name)
        if entry is None and "/" not in self.name:
            known = ", ".join(name for name, other in _registry().items() if _suits(other, model))
            raise InputError(f"SAELens has no release {self.name}; those that suit are {known}")
        if entry and not _suits(entry, model):
            raise InputError(f"{self.name} is not a release for the residual stream of {model}")

    def listing(self, layer: int) -> Listing:
        """The SAE on the stream that enters `layer`, or failing that on the layer's middle."""
        sites = [Site(layer, "resid_pre"), Site(layer - 1, "resid_post"), Site(layer, "resid_mid")]
        entry = _registry().get(self.name)
        if entry is None:
            if "/" not in self.name:
                raise InputError(f"SAELens has no release {self.name}")
            return Listing(self.name, sites[0], self.name, str(sites[0]))
        for site in sites:
            if path := entry.saes_map.get(str(site)):
                # The registry fills in an L0 of 0 and a variance of 1 where it has no figure.
                l0, variance = entry.expected_l0[str(site)], entry.expected_var_explained[str(site)]
                listed = (l0 or None, variance if variance < 1 else None)
                return Listing(self.name, site, entry.repo_id, path, *listed)
        raise NotApplicable(f"{self.name} has no SAE for layer {layer}.")

    def fetch(self, listing: Listing, *, cache_only: bool) -> tuple[Path, str | None]:
        """The folder with the SAE's files, and their commit if they are the hub's."""
        if self.folder:
            if not (self.folder / listing.path).is_dir():
                raise Unavailable(f"{self.folder} has no {listing.path}; copy it there.")
            return self.folder / listing.path, None

        from huggingface_hub import hf_hub_download

        revision = self.revision
        with asking_hub(f"{self.name} ({listing.repo})", "--sae-dir=FOLDER"):
            for name in FILES:
                file = hf_hub_download(
                    listing.repo,
                    f"{listing.path}/{name}",
                    revision=revision,
                    local_files_only=cache_only,
                    tqdm_class=download_progress(f"the SAE at {listing.site}"),
                )
                # The cache names a snapshot after its commit, which then pins the next file.
                revision = Path(file).parents[len(Path(listing.path).parts)].name
        return Path(file).parent, revision


def _registry() -> dict[str, Any]:
    from sae_lens.loading.pretrained_saes_directory import get_pretrained_saes_directory

    return dict(get_pretrained_saes_directory())


def _suits(entry: Any, model: str) -> bool:
    on_the_stream = any("hook_resid_" in sae_id for sae_id in entry.saes_map)
    return bool(entry.model == model and entry.conversion_func is None and on_the_stream)
