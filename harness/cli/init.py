"""`claimsuite init`: the first files of a new suite."""

import argparse
import keyword
import re
import shlex
from pathlib import Path
from string import Template

from ..errors import InputError
from ..user_paths import user_path
from .shared import Commands

STARTER = Path(__file__).parent / "starter"
FILES = {
    "suite.toml": "suite.toml",
    "conftest.py": "conftest.py.txt",
    "pytest.ini": "pytest.ini.txt",
    "claims/test_copying.py": "test_copying.py.txt",
    "expected/copying.toml": "copying.toml",
    "expected/baseline.json": "baseline.json",
    ".github/workflows/claims.yml": "claims.yml",
    ".gitignore": "gitignore.txt",
}
GPT2 = "openai-community/gpt2@607a30d783dfa663caf39e06633721c8d4cfcd7e"


class _Blanks(Template):
    delimiter = "@@"  # a workflow is full of dollar signs


def add_commands(commands: Commands) -> None:
    init = commands.add_parser("init", help="start a suite of your own in a folder")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.add_argument(
        "--model",
        default=GPT2,
        metavar="SOURCE",
        help="a model's folder, or its hub id as OWNER/NAME[@REVISION] (default: GPT-2 Small)",
    )
    init.set_defaults(handler=_init)


def _init(options: argparse.Namespace) -> int:
    folder = user_path(options.folder)
    blanks = _blanks(options.model, folder.resolve())
    taken = [name for name in [*FILES, "fixtures/resources.toml"] if _exists(folder / name)]
    if clashes := [name for name in taken if name != ".gitignore"]:
        raise InputError(f"{folder} has {', '.join(clashes)} already, so nothing was written")
    try:
        for name in (name for name in FILES if name not in taken):
            text = _Blanks((STARTER / FILES[name]).read_text(encoding="utf-8")).substitute(blanks)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("x", encoding="utf-8") as file:
                file.write(text)
            print(f"Wrote {folder / name}")
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error
    print(f"\nRun it with: {shlex.join(['claimsuite', 'run', '--suite', str(folder)])}")
    return 0


def _exists(path: Path) -> bool:
    return path.is_symlink() or path.exists()


def _blanks(source: str, root: Path) -> dict[str, str]:
    from ..datafiles import as_toml
    from ..resources.spec import RESERVED_NAMES, fixture_name
    from ..resources.weights import parse_source

    model = parse_source(source)
    if isinstance(model, Path):
        repo = (model.relative_to(root) if model.is_relative_to(root) else model).as_posix()
        pin = ""
    else:
        repo, pin = model.repo, '# revision = "COMMIT"  # pins the weights to one commit\n'
        pin = f"revision = {as_toml(model.revision)}\n" if model.revision else pin
    name = "-".join(re.findall("[a-z0-9]+", Path(repo).name.lower()))
    if not fixture_name(name).isidentifier() or keyword.iskeyword(name) or name in RESERVED_NAMES:
        name = "model"
    return {
        "title": as_toml(root.name or "My suite"),
        "name": name,
        "fixture": fixture_name(name),
        "repo": as_toml(repo),
        "pin": pin,
    }
