"""The project's `reports.yaml`. docs/reports.md explains each field."""

from datetime import UTC, datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from croniter import croniter
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    RootModel,
    StringConstraints,
    field_validator,
)

from huddle.settings import project_file
from huddle.typed_yaml import read_file

FILE_NAME = "reports.yaml"
GRAPH = "huddle_reports"
LATEST = timedelta(hours=12)  # after its time, that a report is still sent

Texts = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Report(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    questions: Texts = Field(min_length=1, max_length=100)
    title: str = ""
    schedule: str = ""
    timezone: str = "UTC"
    user: str | None = Field(None, min_length=1)  # left empty, it would send every row
    to: Texts = []

    @field_validator("schedule")
    @classmethod
    def _is_cron(cls, schedule: str) -> str:
        if schedule and not (len(schedule.split()) == 5 and croniter.is_valid(schedule)):
            raise ValueError('write the five fields of cron in quotes, such as "0 8 * * 1"')
        return schedule

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            return ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError("write a zone's name, such as Europe/London") from None

    def due(self) -> datetime | None:
        """The last time for which it was scheduled, unless that is too long ago."""
        now = datetime.now(ZoneInfo(self.timezone))
        last = (
            croniter(self.schedule, now + timedelta(seconds=1)).get_prev(datetime) if self.schedule else None
        )
        return last.astimezone(UTC) if last and now - last <= LATEST else None


class _Reports(RootModel[dict[Annotated[str, StringConstraints(pattern=r"^\w[\w-]{0,59}$")], Report]]):
    pass


def load_reports() -> dict[str, Report]:
    """The project's reports by name. Raises ValueError, with the line, for a mistake."""
    path = project_file(FILE_NAME)
    return read_file(_Reports, path).root if path else {}
