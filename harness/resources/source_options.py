"""The options that choose a run's device and resources."""

import argparse
from collections.abc import Callable

from ..inference.runner import ENGINES


def add_options(add: Callable[..., object]) -> None:
    add(
        "--device",
        default="auto",
        metavar="auto|cpu|cuda[:N]",
        help="default: auto, which is CUDA if torch can use it",
    )
    add(
        "--model",
        action="append",
        default=[],
        metavar="NAME=SOURCE",
        help="take a model (gpt2, gpt2-medium, ...) from a folder, or from OWNER/NAME[@REVISION]",
    )
    add("--sae-dir", metavar="DIR", help="a local copy of the SAE release, or SAEs of your own")
    add(
        "--sae-release",
        metavar="NAME[@REVISION]",
        help="pin the SAE release, or name another one to replicate the findings on",
    )
    add(
        "--corpus",
        metavar="PATH|OWNER/NAME@REVISION",
        help="take the corpus from .txt, .jsonl or .parquet files, or from a data set on the hub",
    )
    add(
        "--heavy",
        action=argparse.BooleanOptionalAction,
        help="use the larger models and the corpus (default: on a GPU)",
    )
    add("--engine", choices=ENGINES, default="batched", help="default: batched")
