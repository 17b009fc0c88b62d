"""Put a local model in the cache: download its GGUF from Hugging Face and check it, or convert its weights.

`huggingface_hub` is not used because it starts an interrupted download again from nothing.
"""

import hashlib
import logging
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote

import httpx
import psutil

from huddle.backoff import Backoff
from huddle.environment import prepare_network
from huddle.locks import LockFolder
from huddle.models.local.names import LocalModel, LocalModelError, OnProgress, local_model
from huddle.settings import Settings, get_settings, is_local

logger = logging.getLogger(__name__)

RETRY_DELAYS = (1.0, 3.0, 10.0)
_TIMEOUT = httpx.Timeout(120, connect=15)

WEIGHTS = "HuggingFaceTB/SmolLM3-3B"
_CONVERTED_SHARE = 0.31  # of the weights' size
_WORKING_SHARE = 1.6  # a running model's memory, as a multiple of its file
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class NotOffered(LocalModelError):
    """The model hub does not have the requested file, or refuses access to it."""


@dataclass(frozen=True)
class HubFile:
    repository: str
    name: str
    size: int
    checksum: str  # SHA-256 for a large file, and Git's own hash for a small one

    def matches(self, path: Path) -> bool:
        large = len(self.checksum) == 64
        digest = hashlib.sha256() if large else hashlib.sha1(f"blob {self.size}\0".encode())
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: digest).hexdigest() == self.checksum


def hub_client(settings: Settings) -> httpx.Client:
    token = {"Authorization": f"Bearer {settings.hub_token.get_secret_value()}"} if settings.hub_token else {}
    headers = {"Accept-Encoding": "identity", **token}
    prepare_network(settings.hub_url)
    return httpx.Client(base_url=settings.hub_url, headers=headers, timeout=_TIMEOUT, follow_redirects=True)


def list_files(hub: httpx.Client, repository: str) -> dict[str, HubFile]:
    try:
        entries = _checked(hub.get(f"/api/models/{repository}/tree/main"), repository).json()
        return {
            entry["path"]: HubFile(repository, entry["path"], entry["size"], entry.get("lfs", entry)["oid"])
            for entry in entries
            if entry["type"] == "file" and "/" not in entry["path"]
        }
    except (httpx.HTTPError, ValueError, LookupError, TypeError) as error:
        raise LocalModelError(
            f"{hub.base_url.host} could not list {repository} ({_cause(error)}). Check the network and try "
            "again, or set OPENAI_API_KEY to use a hosted model."
        ) from None


def download(hub: httpx.Client, file: HubFile, folder: Path, on_bytes: Callable[[int], None]) -> Path:
    """Fetch the file into `folder`, carrying on from whatever an earlier try left there."""
    whole, part = folder / file.name, folder / f"{file.name}.part"
    if whole.exists():
        return whole
    backoff = Backoff(RETRY_DELAYS)
    part.touch()
    while (had := part.stat().st_size) < file.size:
        try:
            _append(hub, file, part, on_bytes)
            cause = "it ended early"
        except httpx.HTTPError as error:
            cause = _cause(error)
        if part.stat().st_size > had:
            backoff = Backoff(RETRY_DELAYS)
        elif not backoff.is_spent():
            time.sleep(backoff.failed())
        else:
            raise LocalModelError(
                f"The download of {file.name} broke off ({cause}). What arrived is kept: run `huddle pull` "
                "to carry on."
            )
    if not file.matches(part):
        part.unlink()
        raise LocalModelError(
            f"{file.name} does not match its checksum, so it was deleted. Run `huddle pull` to try again."
        )
    return part.replace(whole)


def announcement(model: LocalModel) -> str:
    """Describe a model's download for the user: its name, size, source and destination."""
    size = "1.9 GB, or 6.2 GB if it must be converted" if model.built_in else "of a size not yet known"
    return f"the model {model.title} ({size}) from {get_settings().hub_url} into {model.file.parent}"


def announce_downloads(names: Iterable[str]) -> None:
    """Warn in the log of each of these models that a question would download."""
    for model in map(local_model, filter(is_local, dict.fromkeys(names))):
        if model.repository and not model.file.is_file() and not get_settings().hub_offline:
            logger.warning(
                "The first question that needs a model will download %s. To prevent that, put OPENAI_API_KEY "
                "in .env to use a hosted model, or set HF_HUB_OFFLINE=1. To fetch it now, run `huddle pull`.",
                announcement(model),
            )


def fetch(model: LocalModel, on_progress: OnProgress) -> None:
    """Download the model unless it is there. Safe to interrupt, and to run in several processes at once."""
    if model.file.is_file():
        return
    refuse_if_unfetchable(model)
    cache = LockFolder(model.file.parent)
    try:
        cache.create()
        while not (lock := cache.try_lock(model.file.stem)):
            on_progress(f"Waiting for another process to fetch {model.title}", 0, 0)
            time.sleep(0.5)
        with lock, hub_client(get_settings()) as hub:
            if not model.file.is_file():
                _fetch(hub, model, on_progress)
    except OSError as error:
        raise LocalModelError(
            f"{model.title} cannot be saved in {cache.path}: {error.strerror}. "
            "Make room, or set HUDDLE_CACHE to another folder."
        ) from None


def refuse_if_unfetchable(model: LocalModel) -> None:
    if not model.repository:
        raise LocalModelError(f"There is no model file {model.file}.")
    if get_settings().hub_offline:
        raise LocalModelError(
            f"{model.title} has not been fetched, and HF_HUB_OFFLINE forbids that. Unset it, or set "
            "OPENAI_API_KEY to use a hosted model."
        )


def check_memory(model: LocalModel, file_size: int) -> None:
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # not in a container, or in one with no limit
        free = min(free, int(_CONTAINER_LIMIT.read_text()))
    if free < (needed := file_size * _WORKING_SHARE):
        raise LocalModelError(
            f"{model.title} needs {_gigabytes(needed)} of free memory, and there is {_gigabytes(free)}. "
            "Close other programs, or set OPENAI_API_KEY to use a hosted model."
        )


def _append(hub: httpx.Client, file: HubFile, part: Path, on_bytes: Callable[[int], None]) -> None:
    had = part.stat().st_size
    address = f"/{file.repository}/resolve/main/{quote(file.name)}"
    with hub.stream("GET", address, headers={"Range": f"bytes={had}-"} if had else {}) as response:
        resumed = _checked(response, f"{file.repository}/{file.name}").status_code == 206
        with part.open("ab" if resumed else "wb") as out:
            for piece in response.iter_bytes():
                out.write(piece)
                on_bytes(out.tell())
                if out.tell() > file.size:  # the checksum will refuse it
                    return


def _checked(response: httpx.Response, what: str) -> httpx.Response:
    if response.status_code in (401, 403, 404):
        raise NotOffered(
            f"Hugging Face does not offer {what} (HTTP {response.status_code}). Check the name, and set "
            "HF_TOKEN if it is gated or private."
        )
    return response.raise_for_status()


def _cause(error: Exception) -> str:
    """An error's status or type, and never its text, which may hold a signed address."""
    if isinstance(error, httpx.HTTPStatusError):
        return f"HTTP {error.response.status_code}"
    return type(error).__name__


def _fetch(hub: httpx.Client, model: LocalModel, on_progress: OnProgress) -> None:
    work = model.file.with_suffix(".download")
    work.mkdir(exist_ok=True)
    try:
        ready = _ready_file(model, list_files(hub, model.repository))
        _download_all(hub, model, [ready], work, 0, on_progress)
        finished = work / ready.name
    except NotOffered:
        if not model.built_in:
            raise
        from huddle.models.local.convert import convert  # NumPy is needed for nothing else

        wanted = re.compile(r"config\.json|tokenizer\.json|.*\.safetensors")
        files = [file for name, file in list_files(hub, WEIGHTS).items() if wanted.fullmatch(name)]
        converted = round(_CONVERTED_SHARE * sum(file.size for file in files))
        _download_all(hub, model, files, work, converted, on_progress)
        finished = work / "converted.gguf"
        convert(work, finished, partial(on_progress, f"Converting {model.title}"))
    with finished.open("rb") as file:
        os.fsync(file.fileno())  # or a power cut could leave half a model under its final name
    finished.replace(model.file)
    shutil.rmtree(work)


def _ready_file(model: LocalModel, files: dict[str, HubFile]) -> HubFile:
    models = [name for name in files if name.lower().endswith(".gguf") and "mmproj" not in name.lower()]
    for name in sorted(models, key=len):  # Q4_K_M also ends UD-Q4_K_M
        if re.search(rf"(^|[-.]){model.quantisation}\.gguf$", name, re.IGNORECASE):
            return files[name]
    others = ", ".join(models) or "no GGUF"
    raise NotOffered(f"{model.repository} has no single {model.quantisation} file. It has: {others}.")


def _download_all(
    hub: httpx.Client,
    model: LocalModel,
    files: list[HubFile],
    work: Path,
    converted: int,
    on_progress: OnProgress,
) -> None:
    """Check memory and disk, then download. `converted` is the size of any file to be made from these."""
    total = sum(file.size for file in files)
    check_memory(model, converted or total)
    needed = total + converted - sum(path.stat().st_size for path in work.iterdir())
    if (free := shutil.disk_usage(work).free) < needed:
        raise LocalModelError(
            f"{model.title} needs {_gigabytes(needed)} of disk in {work.parent}, which has "
            f"{_gigabytes(free)} free. Make room, or set HUDDLE_CACHE to another folder."
        )
    step, earlier = f"Downloading {model.title} ({_gigabytes(total)})", 0

    def on_bytes(done: int) -> None:
        on_progress(step, earlier + done, total)

    on_bytes(0)  # the first bytes may be slow to come
    for file in files:
        download(hub, file, work, on_bytes)
        earlier += file.size


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB"
