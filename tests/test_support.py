"""Which releases are refused, and which are run with a notice."""

import pytest

from harness.errors import InputError
from harness.versions import check_versions, support


@pytest.fixture
def pretend(tmp_path, monkeypatch):
    def install(name, version):
        info = tmp_path / f"{name.replace('-', '_')}-{version}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return install


def test_the_pinned_releases_need_no_notice():
    assert check_versions() == {}


@pytest.mark.parametrize(
    ("name", "version"),
    [("transformer-lens", "5.0.0rc1"), ("transformer-lens", "0.0.0"), ("torch", "3.0.0+cu140")],
)
def test_a_release_outside_the_tested_range_gets_a_notice(pretend, name, version):
    pretend(name, version)
    assert list(check_versions()) == [f"{name} {version} is untested"]
    assert not support.uses_hooked_transformer()


@pytest.mark.parametrize("version", ["2.18.0", "3.9.0"])
def test_an_older_transformer_lens_runs_on_the_reference_engine(pretend, version):
    pretend("transformer-lens", version)
    assert list(check_versions()) == [f"transformer-lens {version} runs on the reference engine"]


def test_a_release_that_is_known_not_to_work_is_refused_with_what_to_install(pretend):
    pretend("transformer-lens", "1.19.0")
    with pytest.raises(InputError, match=r"transformer-lens 1\.19\.0 does not work.*pip install"):
        check_versions()
