"""The commands that a run suggests: to repeat one claim, and to accept what it measured."""

import argparse
import shlex
from dataclasses import dataclass

# The options with a value that bear on what a claim measures, and their defaults.
MEASURING = dict.fromkeys(["corpus", "sae-dir", "sae-release", "inputs", "baseline"])
MEASURING |= {"device": "auto", "engine": "batched"}
OWN_BASELINE = "my-baseline.json"


@dataclass(frozen=True)
class Commands:
    """`program` is how `claimsuite run` was called, and is empty if pytest was called directly."""

    option: argparse.Namespace
    paths: tuple[str, ...]
    program: tuple[str, ...]
    claims_folder: str

    def rerun(self, claim_id: str, *, heavy: bool) -> str:
        program = [*self.program, "-n0"] if self.program else ["pytest", "claims/"]
        return shlex.join([*program, "-k", claim_id, *self._measuring(), *["--heavy"] * heavy])

    def accept(self, *, elsewhere: bool, whole: bool) -> str:
        """The run's own selection and options again. `elsewhere` spares the suite's baseline.

        `whole` drops the selection, under which no claim is removed from the baseline.
        """
        option = self.option
        paths = [self.claims_folder] if whole else self.paths
        words = [*self.program] or ["pytest", *paths, "-n", "auto"]
        if not whole:
            words += ["-k", option.keyword] if option.keyword else []
            words += ["-m", option.markexpr] if option.markexpr else []
        words += [w for w in self._measuring() if not (elsewhere and w.startswith("--baseline="))]
        words += [] if option.heavy is None else ["--heavy" if option.heavy else "--no-heavy"]
        words += [f"--baseline={OWN_BASELINE}"] * elsewhere
        return shlex.join([*words, "--update-baseline"])

    def _measuring(self) -> list[str]:
        values = {name: getattr(self.option, name.replace("-", "_")) for name in MEASURING}
        options = [
            f"--{name}={value}" for name, value in values.items() if value != MEASURING[name]
        ]
        return [f"--model={value}" for value in self.option.model] + options
