"""Read specialists from Markdown files: front matter, then the prompt."""

import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import frontmatter
import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from huddle.settings import get_settings
from huddle.team.roster import Team
from huddle.team.specialist import Specialist, specialist
from huddle.tools.catalog import LOCAL_TOOLS
from huddle.tools.toolbox_config import toolbox_config

BUILT_IN = Path(__file__).parent / "specialists"
MAX_FILE_BYTES = 100_000

_NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
_GRAPH_NODES = {"begin", "finish", "route", "merge", "supervisor", "plan", "dispatch", "react"}


class SpecialistError(ValueError):
    def __init__(self, path: Path, field: str, problem: str) -> None:
        super().__init__(f"{path}: {field}: {problem}")


def _as_list(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else value or []


Names = Annotated[list[str], BeforeValidator(_as_list)]


class FrontMatter(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    description: str = Field(min_length=1)
    tools: Names = []
    toolset: Names = []
    approve: Names = []


@cache
def load_team() -> Team:
    """The built-in specialists, then those in HUDDLE_SPECIALISTS, which replace any of the same name."""
    paths = sorted(BUILT_IN.glob("*.md"), key=lambda path: (path.stem != "sql", path.stem))
    if folder := get_settings().specialists:
        if not folder.is_dir():
            raise ValueError(f"HUDDLE_SPECIALISTS is {folder}, which is not a folder.")
        paths += sorted(path for path in folder.glob("*.md") if path.stem != "README" and path.name[0] != ".")
    return Team(read_specialist(path) for path in {path.stem: path for path in paths}.values())


def read_specialist(path: Path) -> Specialist:
    if not _NAME.fullmatch(path.stem) or path.stem in _GRAPH_NODES:
        rule = (
            f"use up to 40 lower-case letters, digits, _ or -, and none of {', '.join(sorted(_GRAPH_NODES))}"
        )
        raise SpecialistError(path, "file name", rule)
    matter, prompt = _parse(path)
    config = toolbox_config()
    names = list(matter.tools)
    for toolset in matter.toolset:
        if toolset not in config.toolsets:
            raise SpecialistError(path, "toolset", f"{toolset!r} is not one of {', '.join(config.toolsets)}")
        names += config.toolsets[toolset]
    for name in names:
        if name not in LOCAL_TOOLS and name not in config.tools:
            known = ", ".join([*LOCAL_TOOLS, *config.tools])
            raise SpecialistError(path, "tools", f"{name!r} is not one of {known}")
    for name in matter.approve:
        if name not in names:
            raise SpecialistError(path, "approve", f"{name!r} is not one of this specialist's tools")
    if not get_settings().raw_sql:
        names = [name for name in names if name in LOCAL_TOOLS or not config.tools[name].raw_sql]
    tools = tuple(LOCAL_TOOLS.get(name, name) for name in dict.fromkeys(names))
    return specialist(path.stem, " ".join(matter.description.split()), prompt, tools, tuple(matter.approve))


def _parse(path: Path) -> tuple[FrontMatter, str]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise SpecialistError(path, "size", f"the limit is {MAX_FILE_BYTES:,} bytes")
    try:
        fields, prompt = frontmatter.parse(path.read_text(encoding="utf-8-sig"))
        matter = FrontMatter.model_validate(fields)
    except UnicodeDecodeError:
        raise SpecialistError(path, "encoding", "save the file as UTF-8") from None
    except yaml.YAMLError as error:
        raise SpecialistError(path, "front matter", str(error)) from None
    except ValidationError as error:
        first = error.errors()[-1]  # a misspelt field is listed after the one that it leaves missing
        raise SpecialistError(path, str(first["loc"][0]), first["msg"]) from None
    if not prompt:
        raise SpecialistError(path, "prompt", "write the prompt below the front matter")
    return matter, prompt
