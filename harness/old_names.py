"""Keeps the imports of a suite that was written before there was a `claimsuite` package."""

import runpy
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

# Where the contents of each old module are now. A .py file is one of the five papers' experiments.
MOVED = {
    "harness.inference.corpus": ["harness.resources.corpus", "word_counts.py"],
    "harness.inference.crossovers": ["crossovers.py"],
    "harness.inference.dictionary": ["harness.resources.sae"],
    "harness.inference.health": ["harness.analysis.health"],
    "harness.inference.learning": ["learning.py"],
    "harness.inference.patching": ["harness.analysis.patching"],
    "harness.inference.prompts": ["prompts.py"],
    "harness.inference.scoring": ["harness.analysis.scoring"],
    "harness.inference.statistics": ["statistics.py"],
    "harness.inference.vectors": ["harness.analysis.vectors"],
    "harness.plugin.claim": ["harness.measuring.claim"],
}
RENAMED = {"Bench": "ResourceHandle", "Dictionary": "Sae"}


class OldModules(MetaPathFinder, Loader):
    def __init__(self, papers: Path) -> None:
        self._experiments = papers / "claims" / "experiments"

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        names = vars(module)
        for place in MOVED[module.__name__]:
            if place.endswith(".py"):  # by path, as the importing suite has a `claims` of its own
                found = runpy.run_path(str(self._experiments / place), run_name=module.__name__)
            else:
                found = vars(import_module(place))
            names |= {name: value for name, value in found.items() if not name.startswith("__")}
        names |= {old: names[new] for old, new in RENAMED.items() if new in names}
