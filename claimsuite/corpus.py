"""For experiments that read the corpus."""

from harness.progress import Progress
from harness.resources.corpus import Corpus

__all__ = ["Corpus", "Progress"]
