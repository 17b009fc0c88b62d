"""Start or join the stack that the settings describe, and keep it up while it is held."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import psycopg
from psycopg.conninfo import conninfo_to_dict

from huddle.backoff import Backoff
from huddle.database.copies import claim_copies
from huddle.database.migrate import MigrationError
from huddle.database.roles import chosen_passwords
from huddle.domains import DATASETS, ROLES
from huddle.domains.domain import Dataset
from huddle.environment import load_dotenv
from huddle.models.local.process import release_local_models
from huddle.settings import Settings, get_settings, tools_file
from huddle.stack.first_load import Fill, fill_request
from huddle.stack.postgres import embedded_url
from huddle.stack.processes import StackError, free_port, listening
from huddle.stack.shared import SharedStack
from huddle.stack.toolbox import Toolbox, new_secret, prepare_database, serves_current, toolbox_url

logger = logging.getLogger(__name__)

_TEND_SECONDS = 0.25


class PrivateParts:
    """The unshared part of the stack: this process's migrations, and its Toolbox and data load if needed."""

    def __init__(
        self, url: str, tools: Path | None, passwords: dict[str, str], fill_request: str | None
    ) -> None:
        self.toolbox_port, self.toolbox_secret = free_port(), new_secret()
        self._url, self._tools, self._passwords = url, tools, passwords
        self._fill = Fill(url, fill_request, log=None) if fill_request else None
        self._toolbox: Toolbox | None = None
        self._logs: TemporaryDirectory[str] | None = None
        self._migrated = False
        self._backoff = Backoff()

    def start(self) -> None:
        """Migrate the database, and start Toolbox if needed. Raises StackError for a lasting fault.

        If the database is only down, this returns, and `tend` tries again.
        """
        try:
            variables = prepare_database(self._url, self._passwords)
        except psycopg.OperationalError as error:
            logger.warning("The database cannot be reached; Huddle keeps trying. %s", error)
            self._backoff.failed()
            return
        except (psycopg.Error, MigrationError, PermissionError) as error:
            raise StackError(f"Huddle cannot use the database. {error}") from error
        self._migrated = True
        if self._tools:
            self._logs = TemporaryDirectory(prefix="huddle-toolbox-")
            self._toolbox = Toolbox(
                self._tools, self.toolbox_port, self.toolbox_secret, variables, Path(self._logs.name)
            )
            self._toolbox.start()

    def tend(self) -> None:
        if self._migrated:
            if self._toolbox:
                self._toolbox.revive()
            if self._fill:
                self._fill.advance()
        elif self._backoff.due():
            try:
                self.start()
            except StackError as error:
                logger.error("%s", error)
                self._backoff.failed()

    def stop(self) -> None:
        if self._fill:
            self._fill.stop()
        if self._toolbox:
            self._toolbox.close()
        if self._logs:
            self._logs.cleanup()


@dataclass(frozen=True)
class Stack:
    database_url: str = field(repr=False)  # the owner's, with its password
    toolbox_url: str = field(repr=False)  # with the secret that Toolbox asks for


_held: list[Stack] = []


@contextmanager
def hold_stack(settings: Settings, *, fill: bool | Sequence[Dataset] = True) -> Iterator[Stack]:
    """Keep a migrated database and Toolbox running for the `with` block, starting them if needed.

    The datasets in `fill` are loaded in the background if they are missing.
    """
    toolbox = _checked_toolbox_url(settings.toolbox_url) if settings.toolbox_url else None
    tools = None if toolbox else tools_file()
    passwords = chosen_passwords(ROLES, settings)
    datasets = DATASETS if fill is True else fill
    request = fill_request(settings, datasets) if datasets else None
    with ExitStack() as cleanup:
        cleanup.callback(release_local_models)
        chores = []
        if settings.database_url:
            database = _checked_database_url(settings.database_url.get_secret_value())
        else:
            shared = SharedStack(settings.home, tools, passwords, request)
            cleanup.callback(shared.release)
            shared.join()
            chores.append(shared.tend)
            logger.info("PostgreSQL is running; its data and the stack's logs are in %s", shared.folder.path)
            database = embedded_url(shared.folder, shared.state.postgres_port)
            passwords, request = shared.state.passwords, None
            state = shared.state
            is_ours = state.toolbox_secret and str(tools) == state.tools_file  # an older keeper has no secret
            if tools and is_ours and serves_current(tools, shared.folder.path):
                toolbox, tools = toolbox_url(state.toolbox_port, state.toolbox_secret), None
        # Even with nothing left to run this migrates, since the keeper may be another version of Huddle.
        private = PrivateParts(database, tools, passwords, request)
        cleanup.callback(private.stop)
        private.start()
        cleanup.enter_context(_tending([*chores, private.tend]))
        yield Stack(database, toolbox or toolbox_url(private.toolbox_port, private.toolbox_secret))


@contextmanager
def hold_database(settings: Settings) -> Iterator[str]:
    """Keep only the database running, even if tools.yaml is broken, and yield its owner's URL."""
    if settings.database_url:
        yield _checked_database_url(settings.database_url.get_secret_value())
        return
    shared = SharedStack(settings.home, None, chosen_passwords(ROLES, settings), None)
    try:
        shared.join()
        yield embedded_url(shared.folder, shared.state.postgres_port)
    finally:
        shared.release()


@asynccontextmanager
async def running_stack(
    settings: Settings | None = None, *, fill: bool | Sequence[Dataset] | None = None
) -> AsyncIterator[Stack]:
    """Run `hold_stack` in a thread, and point this process's tools at its database and Toolbox.

    It reads `.env`, and by default loads only the datasets that the team of `load_team()` reads.
    """
    held = ExitStack()

    def enter() -> Stack:
        from huddle.team import load_team  # brings in LangChain, which the keeper does not need

        load_dotenv(Settings.model_config.get("env_file"))
        wanted = load_team().datasets() if fill is None else fill
        stack = held.enter_context(hold_stack(settings or get_settings(), fill=wanted))
        claim_copies(stack.database_url, Path.cwd())
        held.enter_context(_in_use(stack))
        return stack

    # With one worker, a start that is cancelled midway still finishes before it is undone.
    worker = ThreadPoolExecutor(1, "huddle-stack")
    try:
        yield await asyncio.wrap_future(worker.submit(enter))
    finally:
        closed = worker.submit(held.close)
        worker.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(closed))


@contextmanager
def _in_use(stack: Stack) -> Iterator[None]:
    """Point the tools at this stack for the `with` block, then at any other that this process holds."""
    from huddle.database.connection import use_database
    from huddle.sql.toolbox import use_toolbox

    def point_at_the_newest() -> None:
        use_toolbox(_held[-1].toolbox_url if _held else None)
        use_database(_held[-1].database_url if _held else None)

    _held.append(stack)
    point_at_the_newest()
    try:
        yield
    finally:
        _held.remove(stack)
        point_at_the_newest()


@contextmanager
def _tending(chores: list[Callable[[], None]]) -> Iterator[None]:
    done = threading.Event()

    def tend() -> None:
        while not done.wait(_TEND_SECONDS):
            for chore in chores:
                chore()

    thread = threading.Thread(target=tend, name="huddle-stack-tending", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _checked_database_url(url: str) -> str:
    try:
        parts = conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        parts = {}  # libpq's message would quote the URL, password and all
    host, port = str(parts.get("host", "")), str(parts.get("port", ""))
    # A bare @ or / in the password spills the rest of it into the host or port.
    if not parts or "@" in host or port.strip("0123456789,"):
        raise StackError(
            "HUDDLE_DATABASE_URL must look like postgresql://user:password@host:5432/database, "
            "with any @, / or % in the password percent-encoded."
        )
    return url


def _checked_toolbox_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, {"http": parts.port or 80, "https": parts.port or 443}[parts.scheme]
    except (KeyError, ValueError):
        host = None
    if not host:
        raise StackError("HUDDLE_TOOLBOX_URL must look like http://host:5000.")
    if not listening(host, port):
        logger.warning("Toolbox does not answer at %s:%s. SQL tools will fail until it does.", host, port)
    return url.rstrip("/")
