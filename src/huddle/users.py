"""Who may see what: the project's `users.yaml`. docs/users.md explains each field."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, field_validator

from huddle.settings import project_file, split_names
from huddle.typed_yaml import file_version, mistake_at, read_file

ADMIN = "admin"
FILE_NAME = "users.yaml"

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]
Names = Annotated[list[Text], BeforeValidator(lambda value: split_names(value) if value != "" else None)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]

# Whose rules hold for what is being done. Empty for the project's owner, who has none.
current_user: ContextVar[str] = ContextVar("current_user", default="")


class Role(BaseModel):
    """A field that is named and left empty is a mistake, since it may be a rule that has slipped."""

    model_config = ConfigDict(extra="forbid")

    specialists: Names = ["*"]
    rows: dict[str, Text] = Field({}, min_length=1)
    whole: Names = []
    hidden: Names = []
    tools: Names = []
    dollars_a_day: Amount | None = None
    tokens_a_day: Amount | None = None

    @property
    def is_fenced(self) -> bool:
        return bool(self.rows or self.whole or self.hidden)


class User(BaseModel):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Text | Annotated[list[Text], Field(min_length=1)]]

    role: Text

    @field_validator("role")
    @classmethod
    def _one_role(cls, role: str) -> str:
        if "," in role:
            raise ValueError("a user has one role")
        return role


class UsersFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    users: dict[Text, User] = {}
    roles: dict[str, Role] = {}
    prices: dict[str, tuple[Amount, Amount]] = {}  # US dollars for a million tokens in, and out

    def __hash__(self) -> int:
        return id(self)


@dataclass(frozen=True)
class Viewer:
    """One user with their role. If they are not let in, the role allows nothing and `refusal` says why."""

    name: str
    role_name: str = ""
    role: Role = field(default_factory=lambda: Role(specialists=[]))
    attributes: dict[str, Any] = field(default_factory=dict)
    file: UsersFile = field(default_factory=UsersFile)
    refusal: str = ""

    @classmethod
    def listed(cls, name: str, file: UsersFile) -> "Viewer":
        if not (user := file.users.get(name)):
            return cls(name, refusal=f"{name} is not listed in {FILE_NAME}, so cannot use this assistant.")
        attributes = {"user": name, **(user.model_extra or {})}
        return cls(name, user.role, file.roles.get(user.role) or Role(), attributes, file)

    @property
    def is_admin(self) -> bool:
        return self.role_name == ADMIN

    def may_consult(self, specialist: str) -> bool:
        return not {"*", specialist}.isdisjoint(self.role.specialists)

    def introduction(self) -> str:
        """What a model is told of who is asking."""
        own = ", ".join(f"{name} = {value}" for name, value in self.attributes.items() if name != "user")
        limits = " The data shows only their rows, so 'my' needs no filter." if self.role.rows else ""
        return f"The user is {self.name} (role {self.role_name}{f', {own}' if own else ''}).{limits}"


@contextmanager
def acting_for(name: str) -> Iterator[None]:
    token = current_user.set(name)
    try:
        yield
    finally:
        current_user.reset(token)


_loaded: dict[Path, tuple[object, UsersFile]] = {}


def users_path() -> Path | None:
    """The project's file, if it has one. Once read, it counts even while it is gone, as in a save."""
    found = project_file(FILE_NAME) or project_file("users.yml")
    return found or next(
        (path for path in _loaded if path.parent == Path.cwd() and path.stem == "users"), None
    )


def load_users(path: Path) -> UsersFile:
    """Read the file, again only when it has changed. Raises ValueError, with the line, for a mistake."""
    if not (version := file_version(path)):
        raise ValueError(f"{path}: the file is gone. To serve without it, restart")
    if path not in _loaded or _loaded[path][0] != version:
        _loaded.setdefault(path, (None, UsersFile()))
        file = read_file(UsersFile, path)
        for name, user in file.users.items():
            if user.role not in (ADMIN, *file.roles):
                known = ", ".join(dict.fromkeys([ADMIN, *file.roles]))
                raise mistake_at(path, ("users", name, "role"), f"{user.role} is not one of {known}")
            if misplaced := sorted(Role.model_fields.keys() & (user.model_extra or {}).keys()):
                raise mistake_at(path, ("users", name, misplaced[0]), "this goes on a role, not on a user")
        _loaded[path] = version, file
    return _loaded[path][1]
