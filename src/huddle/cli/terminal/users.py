"""Say what a user can see, and add a user to a project's files."""

import io
import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path

from dotenv import dotenv_values, set_key
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from huddle.cli.terminal.console import Refusal, one_line
from huddle.connect.project import Project
from huddle.locks import make_private
from huddle.settings import get_settings, split_names
from huddle.sql.access import catalog_of, checked_users, may_call, narrowed_for
from huddle.sql.config import toolbox_config
from huddle.team import load_team
from huddle.users import FILE_NAME, Viewer, users_path

_KEYS = "HUDDLE_API_KEYS"
_TAKES_A_LIST = re.compile(r"\bIN\s*\(\s*:(\w+)\s*\)", re.IGNORECASE)


def describe_user(viewer: Viewer) -> Iterator[str]:
    if viewer.refusal:
        raise Refusal(viewer.refusal)
    role, team = viewer.role, load_team()
    own = [f"{name} {value}" for name, value in viewer.attributes.items() if name != "user"]
    has_a_key = any(user == viewer.name for user, _ in get_settings().users_and_keys())
    yield one_line(
        f"{viewer.name}: {', '.join([f'role {viewer.role_name}', *own, *([] if has_a_key else ['no key'])])}"
    )
    members = [member for member in team if viewer.may_consult(member.name)]
    tools = {name: tool for member in members for name, tool in member.named_tools.items()}
    caps = [f"${role.dollars_a_day:g}" if role.dollars_a_day is not None else ""]
    caps += [f"{role.tokens_a_day:,.0f} tokens" if role.tokens_a_day is not None else ""]
    lines = {
        "Specialists": [member.name for member in members] or ["none"],
        "Not in the team": [name for name in role.specialists if name not in ("*", *team.names)],
        "Withheld until granted under `tools`": [
            name for name, e in tools.items() if not may_call(viewer, e)
        ],
        "Granted, with no fence": role.tools,
        "A day": list(filter(None, caps)) or ["no cap"],
    }
    yield from (f"  {one_line(f'{title}: ' + ', '.join(names))}" for title, names in lines.items() if names)
    entries = toolbox_config().tools
    sources = {entries[name].source: name for name, tool in tools.items() if isinstance(tool, str)}
    for tool in sources.values():
        yield from (f"  {one_line(line)}" for line in _tables(viewer, tool))


def _tables(viewer: Viewer, tool: str) -> Iterator[str]:
    if not (catalog := catalog_of(tool)):
        return
    from huddle.sql.rules import sights

    if (own := narrowed_for(catalog, viewer.file, viewer.name)) is catalog:
        yield f"{catalog.name}: every row of every table (no rule)"
        return
    for name, (condition, why) in sights(catalog, viewer.role, viewer.attributes).items():
        if name not in own.tables:
            why = why if condition is None else "hidden, or it reads what is"
            yield f"{catalog.name}.{name}: closed ({why})"
            continue
        hidden = ", ".join(
            each for each in catalog.tables[name].columns if each not in own.tables[name].columns
        )
        rows = "some rows" if condition else "every row"
        yield f"{catalog.name}.{name}: {rows} ({why}){f'; without {hidden}' if hidden else ''}"


def add_user(folder: Path, name: str, fields: dict[str, str]) -> str:
    """List a user, unless they are listed and `fields` is empty, and return a new key for them."""
    if not (folder / "langgraph.json").exists():
        raise Refusal("This folder is not a project. Make it one with `huddle connect` or `huddle init`.")
    if not re.fullmatch(r"\w[\w.@-]{0,99}", name):
        raise Refusal("A user's name has letters, digits and any of . _ @ -")
    project, path, editor = Project(folder), users_path() or folder / FILE_NAME, YAML()
    with project.locked(print):
        before = path.read_text(encoding="utf-8-sig") if path.exists() else None
        is_listed = bool((file := checked_users()) and name in file.users)
        if is_listed == bool(fields):
            raise Refusal(
                f"{name} is already in {path.name}. Edit it there." if fields else "Give their --role."
            )
        if fields:
            editor.preserve_quotes, editor.width = True, 1000
            document, text = editor.load(before or "") or CommentedMap(), io.StringIO()
            role = file.roles.get(fields.get("role", "")) if file else None
            lists = _TAKES_A_LIST.findall(" ".join(role.rows.values())) if role else []
            values = {key: split_names(value) if key in lists else value for key, value in fields.items()}
            entry = document.setdefault("users", CommentedMap())[name] = CommentedMap(values)
            entry.fa.set_flow_style()
            editor.dump(document, text)
            draft = path.with_name(f".{path.name}.new")
            try:  # a mistake in the file itself would shut everybody out
                draft.write_text(text.getvalue(), encoding="utf-8")
                checked_users(draft)
            except ValueError as error:
                raise Refusal(f"{name} was not added. {str(error).replace(str(draft), path.name)}") from None
            finally:
                draft.unlink()
            project.write(path, text.getvalue())
        return _new_key(folder / ".env", name)


def _new_key(settings: Path, name: str) -> str:
    key = secrets.token_urlsafe(24)
    make_private(settings)
    keys = ",".join(filter(None, [dotenv_values(settings, encoding="utf-8-sig").get(_KEYS), f"{name}:{key}"]))
    set_key(settings, _KEYS, keys, follow_symlinks=True)
    make_private(settings)
    os.environ[_KEYS] = keys
    get_settings.cache_clear()
    return key
