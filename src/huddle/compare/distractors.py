"""Specialists that no question needs, to show where a longer list of tools starts to hurt."""

from itertools import islice, product

from langchain_core.tools import BaseTool, StructuredTool
from pydantic import BaseModel, Field

from huddle.compare.errors import CompareError
from huddle.team import Specialist, specialist

_DESKS = {
    "shipping": ("parcels, couriers and customs", "shipment"),
    "payroll": ("salaries, payslips and leave", "payslip"),
    "library": ("books, loans and reservations", "book"),
    "fleet": ("company vehicles and their servicing", "vehicle"),
    "catering": ("menus, allergens and meal orders", "menu"),
    "helpdesk": ("laptops, software and IT faults", "ticket"),
    "recruiting": ("vacancies, candidates and interviews", "candidate"),
    "warehouse": ("stock levels and reordering", "pallet"),
    "training": ("courses, exams and certificates", "course"),
    "patents": ("patent and trademark filings", "filing"),
    "laboratory": ("specimens and test results", "specimen"),
    "museum": ("exhibits and their conservation", "exhibit"),
    "orchestra": ("rehearsals, scores and players", "rehearsal"),
    "veterinary": ("animals and their vaccinations", "animal"),
    "translation": ("translation jobs and glossaries", "glossary"),
    "telecoms": ("phone lines and roaming plans", "line"),
    "printing": ("print runs, proofs and paper", "proof"),
    "league": ("sports fixtures and referees", "fixture"),
    "nursery": ("plants, seeds and planting", "plant"),
    "podcast": ("episodes, guests and recordings", "episode"),
}
_BRANCHES = ("", "north", "south", "east", "west")
MAX_DISTRACTORS = len(_DESKS) * len(_BRANCHES)


class _Search(BaseModel):
    query: str = Field(description="Words to look for.")
    limit: int = Field(10, description="The most records to return.")


class _Lookup(BaseModel):
    reference: str = Field(description="The record's reference, as a search returns it.")


def distractors(count: int) -> list[Specialist]:
    if count > MAX_DISTRACTORS:
        raise CompareError(f"--distractors may be {MAX_DISTRACTORS} at most.")
    return [_distractor(desk, branch) for branch, desk in islice(product(_BRANCHES, _DESKS), count)]


def _distractor(desk: str, branch: str) -> Specialist:
    subject, record = _DESKS[desk]
    name = f"{desk}_{branch or 'desk'}"
    subject += f" at the {branch} branch" if branch else ""
    search, read = f"{name}_search", f"{name}_get_{record}"
    tools = (
        _empty_tool(search, f"Search the records of {subject}.", _Search),
        _empty_tool(read, f"Read one {record} record in full, with its status and history.", _Lookup),
    )
    prompt = f"You answer questions about {subject}. Find a record with {search}, then read it with {read}."
    return specialist(name, f"Questions about {subject}", prompt, tools)


def _empty_tool(name: str, description: str, arguments: type[BaseModel]) -> BaseTool:
    async def run(**_: object) -> str:
        return "No record matches."

    return StructuredTool(name=name, description=description, args_schema=arguments, coroutine=run)
