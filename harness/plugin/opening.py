"""The lines that open a run: its device, what it will download, and what it leaves out."""

from collections.abc import Iterable, Iterator

from ..resources.hub import HubRepo
from ..resources.sources import Sources
from ..resources.spec import CORPUS, SAE, Resources
from ..resources.weights import HubModel
from ..versions.support import header
from .collection import ClaimTest


def opening(tests: Iterable[ClaimTest], resources: Resources, sources: Sources) -> list[str]:
    """A claim runs with those of its resources that were asked for, even if it needs others."""
    needed = {name for test in tests if _applies(test, sources) for name in test.needs}
    downloads = dict.fromkeys(_downloads(needed & sources.requested, resources, sources))
    device = sources.device
    lines = [f"Device: {device.name}" + (f" ({device.gpu})" if device.gpu else "")]
    if device.warning:
        lines.append(f"WARNING: {device.warning}")
    lines += header()
    lines.append(f"To download: {', '.join(downloads) or 'nothing'}")
    if unasked := [name for name in resources.names if name in needed - sources.requested]:
        lines.append(f"Left out without --heavy: {', '.join(unasked)}")
    return lines


def _applies(test: ClaimTest, sources: Sources) -> bool:
    return not (sources.replicating and SAE in test.needs) or test.expectation.table.replicates


def _downloads(used: set[str], resources: Resources, sources: Sources) -> Iterator[str]:
    for name, source in sources.models.items():
        if name in used and isinstance(source, HubModel) and not source.cached:
            entry = resources.models[name]
            known = entry.download_gb and source == entry.source
            yield f"{source} ({entry.download_gb:g} GB)" if known else str(source)
    if resources.sae and SAE in used and not sources.sae.folder:
        known = resources.sae.download_gb and not sources.replicating
        size = f" ({resources.sae.download_gb:g} GB each)" if known else ""
        yield f"any uncached layers of {sources.sae.name} that the claims use{size}"
    if CORPUS in used and isinstance(corpus := sources.corpus_source(resources), HubRepo):
        yield f"any uncached shards of {corpus.id} that the claims read"
