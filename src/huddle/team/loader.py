"""Read specialists from Markdown files: front matter, then the prompt."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import yaml
from langchain_core.tools import BaseTool
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from huddle.domains import DOMAINS
from huddle.middleware.examples import Cue, Example
from huddle.middleware.prompt import persona, team_file
from huddle.project import find_object
from huddle.settings import get_settings, project_file, read_text, split_names, tools_file
from huddle.sql.access import catalog_of
from huddle.sql.config import ToolsFileError, toolbox_config
from huddle.sql.raw import misfit_of
from huddle.team.examples import as_calls, first_calls, following_the_data, misfit_of_tool, subjects_of
from huddle.team.roster import RESERVED_NAMES, Team
from huddle.team.specialist import NAME, NAME_RULE, Specialist, built_in_tools
from huddle.tools.mcp import McpServer, read_server
from huddle.tools.toolset import as_tool, by_name
from huddle.typed_yaml import check_quotes

if TYPE_CHECKING:
    from huddle.sql.catalog import Catalog

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 100_000
GENERAL_FOLDER = Path(__file__).parent / "specialists"  # those that belong to no subject
_SHIPPED_FOLDERS = (GENERAL_FOLDER, *(each.folder / "specialists" for each in DOMAINS))
_SUFFIXES = (".md", ".markdown")
_FILE = re.compile(r"-{3,}\s*$(.*?)^-{3,}\s*$(.*)", re.S | re.M)

Names = Annotated[list[str], BeforeValidator(lambda value: split_names(value) or [])]


class SpecialistError(ValueError):
    def __init__(self, path: Path, field: str, problem: str) -> None:
        super().__init__(f"{path}: {field}: {problem}")


class FrontMatter(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    description: str = Field(min_length=1)
    model: str | None = None
    tools: Names = []
    toolset: Names = []
    mcp: Names = []
    approve: Names = []
    examples: Annotated[list[Example], BeforeValidator(lambda value: value or [])] = []
    cues: Annotated[list[Cue], BeforeValidator(lambda value: value or [])] = []


@cache
def load_team() -> Team:
    """The built-in specialists, then the project's own, which replace any of the same name."""
    settings, shipped, own = get_settings(), shipped_specialists(), specialists_in(specialists_folder())
    if unknown := [name for name in settings.leave_out if name not in shipped | own]:
        raise ValueError(
            f"HUDDLE_LEAVE_OUT names {unknown[0]!r}, but the specialists are: {', '.join(shipped | own)}."
        )
    paths = {
        name: path for name, path in shipped.items() if name in _built_in() and _has_its_toolsets(path)
    } | own
    members = [read_specialist(path) for name, path in paths.items() if name not in settings.leave_out]
    if not members:
        raise ValueError("HUDDLE_LEAVE_OUT leaves no specialist.")
    persona()  # so that a mistake in team.md shows now, and no run has to read it
    return Team(following_the_data(members)).checked()


class _TeamMatter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    built_in: Names


@cache
def shipped_specialists() -> dict[str, Path]:
    first = [domain.first for domain in DOMAINS]
    paths = [path for folder in _SHIPPED_FOLDERS for path in folder.glob("*.md")]
    return {path.stem: path for path in sorted(paths, key=lambda path: (path.stem not in first, path.stem))}


def specialists_folder() -> Path | None:
    return get_settings().specialists or project_file("specialists")


def specialists_in(folder: Path | None) -> dict[str, Path]:
    if folder is None:
        return {}
    if not folder.is_dir():
        raise ValueError(f"The specialists' folder (HUDDLE_SPECIALISTS) is {folder}, which is not a folder.")
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        name = path.stem.lower()
        if name == "readme" or path.name[0] == "." or not path.is_file():
            continue
        if path.suffix.lower() not in _SUFFIXES:
            if path.suffix != ".py":
                logger.warning("%s is not read as a specialist, because its name does not end in .md.", path)
        elif files.setdefault(name, path) != path:
            raise SpecialistError(path, "file name", f"{files[name].name} is also the specialist {name!r}")
    return files


def read_specialist(path: Path) -> Specialist:
    name = path.stem.lower()
    if not NAME.fullmatch(name) or name in RESERVED_NAMES:
        raise SpecialistError(path, "file name", f"{NAME_RULE}, and none of {', '.join(RESERVED_NAMES)}")
    matter, prompt = _parse(path)
    config, names = toolbox_config(), list(matter.tools)
    if path.parent in _SHIPPED_FOLDERS:  # the project's tools.yaml may be older than one of its tools
        names = [each for each in names if each in built_in_tools() or each in config.tools]
    for toolset in matter.toolset:
        if toolset not in config.toolsets:
            raise SpecialistError(path, "toolset", f"{toolset!r} is not one of {', '.join(config.toolsets)}")
        names += config.toolsets[toolset]
    # Free SQL on a connected source comes with its lookup.
    names = [each for name in names for each in (config.lookup_for(name), name) if each]
    found = [_tool(path, each) for each in names]
    with _blaming(path, "tools"):
        tools = by_name(found)
    with _blaming(path, "mcp"):
        servers = [_server(path, each) for each in dict.fromkeys(matter.mcp)]
    raw_sql = [tool for tool in tools.values() if isinstance(tool, str) and config.tools[tool].raw_sql]
    with _blaming(path, "examples"):
        matter.examples = as_calls(matter.examples, raw_sql)
    examples = _without_outdated(path, _checked_examples(path, matter, tools))
    lookups = [tool for tool in tools.values() if isinstance(tool, str) and config.tools[tool].through]
    for lookup in lookups:
        examples += first_calls(examples, lookup, catalog_of(lookup))
    unnamed = [name for name in lookups if name not in matter.tools]
    taken_away = [] if get_settings().raw_sql else [*raw_sql, *unnamed]
    guarded = [config.lookup_for(name) for name in matter.approve if config.lookup_for(name) in unnamed]
    with _blaming(path, "approve"):
        return Specialist(
            name,
            " ".join(matter.description.split()),
            prompt,
            [tool for name, tool in tools.items() if name not in taken_away],
            tuple(name for name in (*matter.approve, *guarded) if name not in taken_away),
            model=matter.model or None,
            mcp=servers,
            subjects=" ".join(filter(None, map(subjects_of, lookups))),
            examples=examples,
            cues=matter.cues,
        )


def outdated_examples(paths: Iterable[Path], catalog: "Catalog") -> list[str]:
    """A sentence for each example in these specialists' files that does not fit a source's tables."""
    tool, found = f"query-{catalog.name}", []
    for path in paths:
        try:
            matter = _parse(path)[0]
        except ValueError:  # the next start names that mistake
            continue
        for number, example in enumerate(matter.examples, start=1):
            is_its = example.tool in (tool, f"lookup-{catalog.name}") or (
                example.sql and not example.tool and tool in matter.tools
            )
            if is_its and (problem := misfit_of(catalog, example.arguments or {"sql": example.sql})):
                found.append(_skipped(path, number, problem))
    return found


def tools_named_in(path: Path) -> list[str]:
    return _parse(path)[0].tools


def _built_in() -> list[str]:
    """The shipped specialists that `team.md` lists under `built_in`, or all if it has no such list."""
    matter, path, shipped = team_file()[0], Path("team.md"), list(shipped_specialists())
    try:
        names = _TeamMatter.model_validate(yaml.safe_load(matter)).built_in if matter else shipped
    except (yaml.YAMLError, ValidationError, RecursionError):
        raise SpecialistError(path, "front matter", "write only `built_in: [NAME, ...]`") from None
    if unknown := [name for name in names if name not in shipped]:
        raise SpecialistError(path, "built_in", f"{unknown[0]!r} is not one of {', '.join(shipped)}")
    return names


def _has_its_toolsets(built_in: Path) -> bool:
    """Whether tools.yaml has a built-in specialist's toolsets. A project's copy may be older, or edited."""
    return all(name in toolbox_config().toolsets for name in _parse(built_in)[0].toolset)


def _without_outdated(path: Path, examples: tuple[Example, ...]) -> tuple[Example, ...]:
    """Skip, with a warning, the examples whose SQL no longer fits the source's tables."""
    kept = []
    for number, example in enumerate(examples, start=1):
        catalog = catalog_of(example.tool) if example.tool in toolbox_config().tools else None
        if catalog and (problem := misfit_of(catalog, example.arguments)):
            logger.warning("%s", _skipped(path, number, problem))
        else:
            kept.append(example)
    return tuple(kept)


def _skipped(path: Path, number: int, problem: str) -> str:
    return f"{path}: examples: {number}: sql: {problem} This example is skipped until it is corrected."


@contextmanager
def _blaming(path: Path, field: str) -> Iterator[None]:
    """Re-raise a ValueError as a SpecialistError that names this file and field."""
    try:
        yield
    except ValueError as error:
        raise SpecialistError(path, field, str(error)) from error.__cause__


def _near(path: Path) -> list[Path]:
    """The folders in which paths in a specialist's file are looked up: the project's, then its own."""
    return [path.parent.resolve().parent, path.parent.resolve()]


def _tool(path: Path, name: str) -> BaseTool | str:
    entries = toolbox_config().tools
    if name in built_in_tools():
        return built_in_tools()[name]
    if name in entries:
        if entries[name].unguardable:
            raise ToolsFileError(tools_file(), f"tool {name!r}", entries[name].unguardable)
        return name
    with _blaming(path, "tools"):
        if ":" not in name:
            known = ", ".join([*built_in_tools(), *entries])
            raise ValueError(f"{name!r} is not one of {known}. For your own Python, write FILE.py:NAME")
        return as_tool(getattr(*find_object(name, _near(path))))


def _server(path: Path, name: str) -> McpServer:
    for folder in _near(path):
        if (folder / "mcp.json").is_file():
            return read_server(folder / "mcp.json", name)
    raise ValueError(f"there is no mcp.json in {_near(path)[0]}")


def _checked_examples(
    path: Path, matter: FrontMatter, tools: dict[str, BaseTool | str]
) -> tuple[Example, ...]:
    for number, example in enumerate(matter.examples, start=1):
        may_be_a_servers = matter.mcp and example.tool not in tools
        if example.tool and not may_be_a_servers and (problem := misfit_of_tool(example, tools)):
            if path.parent in _SHIPPED_FOLDERS:  # an older tools.yaml: a partial set would mislead
                return ()
            raise SpecialistError(path, f"examples: {number}", problem)
    return tuple(matter.examples)


def _parse(path: Path) -> tuple[FrontMatter, str]:
    try:
        text = read_text(path, MAX_FILE_BYTES)
        check_quotes(text.partition("\n---")[0])
        parts = _FILE.fullmatch(text.strip())
        fields, prompt = (yaml.load(parts[1], yaml.CSafeLoader), parts[2].strip()) if parts else ({}, "")
        matter = FrontMatter.model_validate(fields if isinstance(fields, dict) else {})
    except yaml.YAMLError as error:
        raise SpecialistError(path, "front matter", str(error)) from None
    except RecursionError:
        raise SpecialistError(path, "front matter", "it is nested too deeply") from None
    except ValidationError as error:
        first = error.errors()[-1]  # a misspelt field is listed after the one that it leaves missing
        place = ": ".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
        raise SpecialistError(path, place, first["msg"]) from None
    if not prompt:
        raise SpecialistError(path, "prompt", "write the prompt below the front matter")
    return matter, prompt
