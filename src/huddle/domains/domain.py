"""What the engine needs to know of a subject and its data. Every process imports this, so it stays light."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Literal

import psycopg

from huddle.database.roles import Role
from huddle.settings import Settings

OnProgress = Callable[[str, int, int | None], None]
"""Called with a step's name, how much of it is done, and its size if that is known."""


def quietly(step: str, done: int, total: int | None) -> None:
    """A progress callback that does nothing."""


class LoadError(Exception):
    """Data could not be loaded. The message names the cause, and is fit to show as it is."""


Connection = psycopg.Connection[tuple[Any, ...]]
State = Literal["empty", "loading", "sample", "ready", "failed"]
Verdict = Literal["ok", "warn", "FAIL"]


class Dataset(ABC):
    """Rows that Huddle itself loads into its database, and only for a team that reads them."""

    title: str  # completes "The ... has not loaded."
    status_query: str  # gives one row: a State, and a detail or NULL
    status_tool: str  # gives `state`, `detail`, `first_month` and `last_month`, from the data's source
    sample_warning: str  # goes under an answer from made-up rows
    sample_caveat: str  # the same in a few words, for a picture
    settings: Sequence[str]  # the fields of Settings that `fill` reads

    @abstractmethod
    def fill(self, url: str, settings: Settings) -> None:
        """Load the rows if they are missing. A problem with the data is saved in the status, not raised."""

    @abstractmethod
    def find_files(self, paths: Sequence[Path]) -> list[Path]:
        """The files to load out of those that a user named. Raises LoadError for a path with none."""

    @abstractmethod
    def load(
        self, url: str, settings: Settings, files: list[Path], *, replace: bool, on_progress: OnProgress
    ) -> Iterator[str]:
        """Load the files, or with none download them. Yields a line for the user as each part is done."""

    @abstractmethod
    def health(self, connection: Connection, today: date) -> tuple[Verdict, str]:
        """The verdict and the message that `huddle doctor` shows for this dataset."""


@dataclass(frozen=True)
class Carried:
    """The rows of a domain that belong in a project's backup."""

    # By `schema.table`, a condition on its rows. `writes (result)` has what each write of a thread gave.
    rows: Mapping[str, str]
    merge: Path  # SQL that adds the restored rows, which it finds in temporary tables of the same names


@dataclass(frozen=True)
class Domain:
    """A built-in subject, such as HDB flats, with its tools, database roles and data.

    Its folder may hold `specialists/*.md`, `functions/*.sql`, `data/*.csv` and `suite.yaml`.
    """

    folder: Path
    first: str = ""  # the specialist who heads the team, and so opens a `network` thread
    tools: Sequence[str] = ()  # Python tools, each as `module:name`
    roles: Sequence[Role] = ()  # logins for Toolbox, besides the reader
    dataset: Dataset | None = None
    carried: Carried | None = None
    wordings: str = ""  # `module:name` of a mapping from each tool to how code words its result
    names: str = ""  # the same, from a tool and a parameter to what may fill its blanks
    backdrop: str = ""  # the same, of a function that gives the places to draw behind a map's points
    abbreviations: Mapping[str, str] = field(default_factory=dict)  # in its data, each with the word in full
