"""The MCP Toolbox server, on a migrated database."""

import hashlib
import json
import logging
import mmap
import os
import re
import secrets
import shutil
import signal
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
from dotenv import dotenv_values

from huddle.backoff import Backoff
from huddle.database.migrate import CONNECT_SECONDS, apply_migrations
from huddle.database.roles import COPY_PREFIX
from huddle.domains import FUNCTIONS, ROLES
from huddle.locks import write_private
from huddle.sql.config import ALLOW_PRIVATE_ADDRESS
from huddle.stack.processes import LOOPBACK, Child, NotStarted, Service, StackError, free_port, listening
from huddle.stack.sources import Document, documents_in, with_sqlite_paths
from huddle.stack.tokens import TokenCheck

logger = logging.getLogger(__name__)

PROGRAM_NAMES = ("toolbox", "mcp-toolbox")  # as it is released, and as `go install` names it
_DIGEST = "served.digest"
_SERVED = "served.yaml"
_RECONNECT = "Run `huddle connect` in the project, which sets its sources up again."
_CURES = {"blocked internal IP": ALLOW_PRIVATE_ADDRESS, COPY_PREFIX: _RECONNECT, "SOURCE_": _RECONNECT}
_GO_MODULE = "github.com/googleapis/mcp-toolbox"
_LOGIN_DELAYS = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 60)  # a database may lock an account that keeps failing


def new_secret() -> str:
    return secrets.token_hex(24)


def toolbox_url(port: int, secret: str) -> str:
    return f"http://bearer:{secret}@{LOOPBACK}:{port}"


def prepare_database(url: str, chosen_passwords: dict[str, str]) -> dict[str, str]:
    """Migrate the database, and return the variables by which tools.yaml reaches it."""
    with psycopg.connect(url, connect_timeout=CONNECT_SECONDS) as connection:
        passwords = apply_migrations(connection, ROLES, chosen_passwords, FUNCTIONS)
        info = connection.info
        return {
            "HUDDLE_DB_HOST": info.host,
            "HUDDLE_DB_PORT": str(info.port),
            "HUDDLE_DB_NAME": info.dbname,
            "HUDDLE_DB_SSLMODE": info.get_parameters().get("sslmode", os.getenv("PGSSLMODE", "prefer")),
            # Toolbox pastes these into the YAML text, between double quotes.
            **{
                role.password_variable: json.dumps(password, ensure_ascii=False)[1:-1]
                for role, password in passwords.items()
            },
        }


def toolbox_program() -> str:
    """The packaged Toolbox, or the one on PATH where there is no package, as on Linux for arm64."""
    try:
        from toolbox_server.main import get_binary_path
    except ImportError:
        for program in filter(None, map(shutil.which, PROGRAM_NAMES)):
            if _is_mcp_toolbox(Path(program)):
                return str(Path(program).absolute())
        raise StackError(
            "MCP Toolbox is not installed, and has no Python package for Linux on arm64. Put its program "
            f"on PATH (`go install {_GO_MODULE}@v1.15.0` builds it), or run it elsewhere and set "
            "HUDDLE_TOOLBOX_URL and HUDDLE_DATABASE_URL."
        ) from None
    return str(get_binary_path())


def serves_current(tools: Path, folder: Path) -> bool:
    """Whether the Toolbox in `folder` was started with the current `tools` file and environment."""
    digest = folder / _DIGEST
    return digest.exists() and digest.read_text() == _digest(_read(tools), os.environ)


def try_source(text: str, source: str, variables: Mapping[str, str], tools: Path) -> None:
    """Have a throwaway Toolbox log in to one source of this text of the file `tools`. Raises StackError."""
    _try([each for each in documents_in(text) if each.source == source], {**os.environ, **variables}, tools)


class Toolbox(Service):
    """A Toolbox process that works and logs in `folder`, and takes only calls that bear `secret`.

    A source that is down or refuses the login is left out until it works again. Edits to the sources in
    `tools`, or to the `.env` beside it, restart the process. Edits to tools do not, since callers have
    already loaded them.
    """

    def __init__(
        self,
        tools: Path,
        port: int,
        secret: str,
        variables: Mapping[str, str],
        folder: Path,
        host: str = LOOPBACK,
    ) -> None:
        self._tools, self._folder, self._variables = tools, folder, variables
        self._project = tools.parent.stat()
        self._versions, self._dotenv = self._file_versions(), _dotenv(tools)
        self._documents, self._environment = _read(tools), {**os.environ, **variables}
        self._first_sources = set(self._sources())
        self._down: set[str] = set()
        self._refused: dict[str, str] = {}  # with the reason
        self._looks, self._logins = Backoff(), Backoff(_LOGIN_DELAYS)
        self._has_served = False
        command = _command(folder, host, port)
        self._tokens = TokenCheck(secret)
        super().__init__(
            "Toolbox", lambda: _spawn(command, folder, self._environment), lambda: listening(LOOPBACK, port)
        )

    def start(self) -> None:
        self.stop()
        sources = self._sources()
        with ThreadPoolExecutor(16) as pool:
            self._down = {name for name in pool.map(self._name_if_down, sources) if name}
        self._refused = {}
        while not self._start_with_the_rest():
            if not self._has_served and self._refused.keys() == set(sources):
                raise StackError("\n".join(dict.fromkeys(self._refused.values())))
        self._has_served = True
        write_private(self._folder / _DIGEST, _digest(self._documents, self._environment))
        for name in sorted(self._down):
            logger.warning("The source %r cannot be reached. Its tools will work once it can.", name)
        for name, reason in self._refused.items():
            logger.warning("The source %r is left out until this is mended: %s", name, reason)

    def revive(self) -> None:
        if self._follow_files() or self._a_source_is_back():
            self.stop()
        super().revive()

    def close(self) -> None:
        self.stop()
        self._tokens.close()

    def _sources(self) -> dict[str, Document]:
        return {each.source: each for each in self._documents if each.kind == "source" and each.source}

    def _name_if_down(self, name: str) -> str | None:
        address = self._sources()[name].address(self._environment)
        return name if address and not listening(*address) else None

    def _start_with_the_rest(self) -> bool:
        """Start Toolbox without the sources known to fail. If another fails, record it and return False."""
        absent = self._down | self._refused.keys()
        is_whole = self._sources().keys() - absent == self._first_sources
        texts = []
        for document in self._documents:
            # Toolsets may name a tool that is left out. Huddle reads them from the file itself.
            if document.source in absent or (document.kind in ("toolset", "group") and not is_whole):
                continue
            try:
                texts.append(with_sqlite_paths(document.text, self._tools, self._environment))
            except StackError as error:
                self._refused[str(document.source)] = str(error)
                return False
        write_private(self._folder / _SERVED, "---\n".join([*texts, self._tokens.document()]))
        try:
            super().start()
        except NotStarted as error:
            present = {name: each for name, each in self._sources().items() if name not in absent}
            blamed = [name for name, each in present.items() if _is_blamed(each, error.log)]
            reason = _explained(error, self._environment)
            if not blamed:
                raise StackError(reason) from None
            self._refused |= dict.fromkeys(blamed, reason)
            return False
        return True

    def _a_source_is_back(self) -> bool:
        if self._down and self._looks.due():
            is_back = not all(map(self._name_if_down, self._down))
            self._looks.failed()
            if is_back:
                return True
        if self._refused and self._logins.due():
            for name in self._refused:
                with suppress(StackError):
                    _try([self._sources()[name]], self._environment, self._tools)
                    self._logins = Backoff(_LOGIN_DELAYS)
                    return True
            self._logins.failed()
        return False

    def _file_versions(self) -> list[int | None]:
        files = (self._tools, self._tools.with_name(".env"))
        try:
            return [file.stat().st_mtime_ns if file.exists() else None for file in files]
        except OSError:
            return []

    def _follow_files(self) -> bool:
        """Reread the sources and `.env` if they were saved. Returns whether Toolbox needs a restart."""
        if (versions := self._file_versions()) == self._versions:
            return False
        self._versions, before = versions, _digest(self._documents, self._environment)
        try:
            if not os.path.samestat(self._project, self._tools.parent.stat()):
                return False  # another project has taken its place
            written = {each.source: each for each in _read(self._tools) if each.kind == "source"}
        except (OSError, ValueError):  # the project has moved, or an editor is saving
            return False
        dotenv = _dotenv(self._tools)
        changed = {name: value for name, value in dotenv.items() if self._dotenv.get(name) != value}
        self._dotenv, self._environment = dotenv, {**self._environment, **changed, **self._variables}
        if written:  # a file with a mistake in it has none
            self._documents = [
                written[each.source] if each.kind == "source" else each
                for each in self._documents
                if each.source in written or (each.source is None and each.kind != "source")
            ]
        return _digest(self._documents, self._environment) != before


def _is_mcp_toolbox(program: Path) -> bool:
    """Whether `program` is MCP Toolbox, judged by searching its bytes for the Go module's name.

    It is not run, since some Linux systems have an unrelated container tool of the same name.
    """
    try:
        with program.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(_GO_MODULE.encode()) >= 0
    except (OSError, ValueError):
        return False


def _read(tools: Path) -> list[Document]:
    return documents_in(tools.read_text(encoding="utf-8-sig"))


def _dotenv(tools: Path) -> dict[str, str]:
    try:
        values = dotenv_values(tools.with_name(".env"), encoding="utf-8-sig")
    except (OSError, ValueError):
        return {}
    return {name: value for name, value in values.items() if value is not None}


def _digest(documents: list[Document], environment: Mapping[str, str]) -> str:
    """A hash of a tools file's YAML documents and the variables that they use, except HUDDLE_ ones."""
    names = {name for each in documents for name in each.variables() if not name.startswith("HUDDLE_")}
    facts = [each.text for each in documents], {name: environment.get(name, "") for name in sorted(names)}
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def _command(folder: Path, host: str, port: int) -> list[str]:
    return [
        toolbox_program(),
        f"--config={folder / _SERVED}",
        f"--address={LOOPBACK if host == LOOPBACK else '0.0.0.0'}",
        f"--port={port}",
        "--disable-version-check",
        "--disable-reload",
        f"--allowed-hosts={host},localhost",
        f"--allowed-origins=http://{host}:{port}",
        f"--toolbox-url=http://{host}:{port}",
    ]


def _spawn(command: list[str], folder: Path, environment: Mapping[str, str]) -> Child:
    # It keeps no state, and a gentler signal would have it wait for open connections.
    return Child(command, folder / "toolbox.log", signal.SIGKILL, env=environment, cwd=folder)


def _try(documents: list[Document], environment: Mapping[str, str], tools: Path) -> None:
    texts = [with_sqlite_paths(each.text, tools, environment) for each in documents]
    with TemporaryDirectory(prefix="huddle-toolbox-") as name, closing(TokenCheck(new_secret())) as tokens:
        folder, port = Path(name), free_port()
        write_private(folder / _SERVED, "---\n".join([*texts, tokens.document()]))
        command = _command(folder, LOOPBACK, port)
        trial = Service(
            "Toolbox", lambda: _spawn(command, folder, environment), lambda: listening(LOOPBACK, port)
        )
        try:
            trial.start()
        except NotStarted as error:
            raise StackError(_explained(error, environment)) from None
        finally:
            trial.stop()


def _is_blamed(source: Document, log: str) -> bool:
    """Whether a failed start's log names this source, or a variable of its that is not set."""
    named = re.findall(r'(?:initialize|parse) source "(.*?)"(?::| as )', log)
    unset = re.findall(r'"(\w+)" \(line', log)
    return source.source in named or not set(unset).isdisjoint(source.variables())


def _explained(error: NotStarted, environment: Mapping[str, str]) -> str:
    """A message on why Toolbox did not start: any known fix, and its log with the passwords masked."""
    words = error.log.rpartition("\nError: ")[2]
    advice = "".join(dict.fromkeys(f" {cure}" for sign, cure in _CURES.items() if sign in words))
    for name, value in environment.items():
        if name.endswith("_PASSWORD") and value:
            words = words.replace(value, "***")
    return f"Toolbox did not start ({error.cause}).{advice} It said:\n{words}"
