"""The backup file: a ZIP of a manifest and of parts, each with a checksum. No part is ever unpacked."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import mkstemp
from typing import Annotated
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import BaseModel, StringConstraints, ValidationError

from huddle.locks import writing

FORMAT = 1
MANIFEST = "huddle-backup.json"
PRIVATE_FILE = r"^([\w-]+\.values\.yaml|\.[\w-]+(\.dbt)?\.found\.json)$"

Columns = dict[str, list[str]]  # by table


class Manifest(BaseModel):
    """What a backup holds. Its patterns keep a name from being a path."""

    format: int = FORMAT
    huddle: str = version("huddle-agents")
    threads: int = 0
    tables: Columns = {}
    copies: dict[Annotated[str, StringConstraints(pattern=r"^[\w-]+$")], Columns] = {}  # what each may read
    files: list[Annotated[str, StringConstraints(pattern=PRIVATE_FILE)]] = []

    def parts(self) -> set[str]:
        kinds = {"tables": list(self.tables), "copies": list(self.copies), "files": self.files}
        return {f"{kind}/{name}" for kind, names in kinds.items() for name in names}


@contextmanager
def new_archive(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Yield an archive and a manifest to fill. The file appears only once it is whole, and is private."""
    if os.path.lexists(path):
        raise ValueError(f"{path} already exists, and a backup never replaces a file. Give another name.")
    try:
        descriptor, draft = mkstemp(prefix=f".{path.name}.", dir=path.parent)
    except OSError as error:
        raise ValueError(f"{path} cannot be written: {error.strerror}.") from None
    try:
        with writing(path), os.fdopen(descriptor, "wb") as file:
            with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                yield archive, (manifest := Manifest())
                archive.writestr(MANIFEST, manifest.model_dump_json())
            file.flush()
            os.fsync(descriptor)
        path.touch(0o600, exist_ok=False)  # claims the name, even on a disk that has no hard links
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


@contextmanager
def checked_archive(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Yield a backup and its manifest, once every part has been checked. Raises ValueError."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}.") from None
    with file:
        try:
            archive = ZipFile(file)
            manifest = _manifest_of(archive, path)
            if broken := archive.testzip() or min(manifest.parts() - set(archive.namelist()), default=""):
                raise BadZipFile(f"its part {broken} is missing or fails its checksum")
        # A damaged header can claim a password, an unknown compression, or a place outside the file.
        except (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError) as error:
            raise ValueError(f"{path} is damaged, cut off, or not a backup of Huddle's: {error}.") from None
        yield archive, manifest


def _manifest_of(archive: ZipFile, path: Path) -> Manifest:
    try:
        fields = json.loads(archive.read(MANIFEST))
        if fields["format"] > FORMAT:
            raise ValueError(
                f"{path} is a backup of format {fields['format']}, from Huddle {fields.get('huddle')}. "
                f"This Huddle reads up to format {FORMAT}. Upgrade it."
            )
        return Manifest.model_validate(fields)
    except (KeyError, TypeError, json.JSONDecodeError, ValidationError):
        raise BadZipFile(f"it has no valid {MANIFEST}") from None
