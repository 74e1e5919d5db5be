"""Whether the paths that pytest was given reach the suite's claims."""

from pathlib import Path

import pytest

LISTING_OPTIONS = ("collectonly", "showfixtures", "show_fixtures_per_test")


def only_lists(config: pytest.Config) -> bool:
    return any(config.getoption(option) for option in LISTING_OPTIONS)


def claims_folder(config: pytest.Config) -> Path:
    return (config.rootpath / "claims").resolve()


def reaches_claims(config: pytest.Config) -> bool:
    folder = claims_folder(config)
    return covers_claims(config) or any(path.is_relative_to(folder) for path in _paths(config))


def covers_claims(config: pytest.Config) -> bool:
    return any(claims_folder(config).is_relative_to(path) for path in _paths(config))


def _paths(config: pytest.Config) -> list[Path]:
    start = config.invocation_params.dir
    return [(start / argument.partition("::")[0]).resolve() for argument in config.args]
