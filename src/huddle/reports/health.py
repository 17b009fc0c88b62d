"""What `huddle doctor` says of the project's reports."""

from collections.abc import Iterator, Sequence
from typing import Any

from huddle.reports.delivery import SENT, label_of, service_for
from huddle.reports.file import Report


def report_faults(reports: dict[str, Report], past: Sequence[dict[str, Any]]) -> Iterator[str]:
    """Each address that cannot be used, and what went wrong the last time that each report was sent."""
    for name, report in reports.items():
        for address in report.to:
            try:
                service_for(address)
            except ValueError as error:
                yield f"{name} cannot be sent to {label_of(address)}: {error}."
        for last in [each for each in past if each["name"] == name][:1]:
            faults = [*last["problems"], *([] if last["is_ended"] else ["It did not finish."])]
            faults += [
                f"Delivery to {to}: {state}." for to, state in last["deliveries"].items() if state != SENT
            ]
            yield from (f"{name}, on {last['due'].astimezone():%Y-%m-%d at %H:%M}: {each}" for each in faults)
