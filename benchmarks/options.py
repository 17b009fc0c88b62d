"""The command line of the benchmarks that read HDB's files."""

import argparse
from pathlib import Path

from huddle.settings import Settings


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError("give the folder that holds HDB's files, here or in HUDDLE_DATA")
    return Path(text)


def data_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "folder", nargs="?", type=_folder, default=Settings().data, help="default: HUDDLE_DATA"
    )
    return parser
