"""Whether the paths that pytest was given reach the suite's claims."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

LISTING_OPTIONS = ("collectonly", "showfixtures", "show_fixtures_per_test")
SELECTING_OPTIONS = ("keyword", "markexpr", "deselect", "ignore", "ignore_glob", "lf")


def only_lists(config: pytest.Config) -> bool:
    return any(config.getoption(option) for option in LISTING_OPTIONS)


def claims_folder(config: pytest.Config) -> Path:
    return (config.rootpath / "claims").resolve()


def reaches_claims(config: pytest.Config) -> bool:
    folder = claims_folder(config)
    return covers_claims(config) or any(path.is_relative_to(folder) for path in _paths(config))


def covers_claims(config: pytest.Config) -> bool:
    return any(claims_folder(config).is_relative_to(path) for path in _paths(config))


def selects_claims(config: pytest.Config) -> bool:
    """Whether the run asks for some claims, even if those happen to be all that there are."""
    narrowed = any(config.getoption(name, None) for name in SELECTING_OPTIONS)
    return narrowed or not covers_claims(config)


def allow_brackets(config: pytest.Config) -> None:
    """pytest reads "[" in a path as a test's parameters, so paths start at the suite's root."""
    if not any("[" in argument.partition("::")[0] for argument in config.args):
        return
    start, root = config.invocation_params.dir, config.rootpath
    parts = [argument.partition("::") for argument in config.args]
    config.args = [os.path.relpath(start / path, root) + sign + test for path, sign, test in parts]
    config.invocation_params = replace(config.invocation_params, dir=root)


def _paths(config: pytest.Config) -> list[Path]:
    start = config.invocation_params.dir
    return [(start / argument.partition("::")[0]).resolve() for argument in config.args]
