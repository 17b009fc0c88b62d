"""The team and the errands that the cost benchmark gives to every library."""

from dataclasses import dataclass

from langchain_core.tools import BaseTool, tool

from huddle.team import Team, specialist
from tests.support.playbook import Errand, Part

_FILLER = "Prices vary by district, age and size, and agents report steady demand through the year. "


@tool
async def count_sales(town: str) -> str:
    """Count last year's sales in a town."""
    return f"sales_in_{town}=1921"


@tool
async def search(query: str) -> str:
    """Search the web."""
    return ("Result: the average house price is 412300 dollars. " + _FILLER * 50)[:4096]


@tool
async def multiply(left: float, right: float) -> str:
    """Multiply two numbers."""
    return f"product={left * right:.0f};"


@dataclass(frozen=True)
class Member:
    name: str
    description: str
    prompt: str
    tool: BaseTool


MEMBERS = (
    Member("sql", "Sales records in the database", "You answer from the sales database.", count_sales),
    Member("web", "Current facts from the web", "You look things up on the web.", search),
    Member("python", "Arithmetic", "You work out numbers with your tool.", multiply),
)


def huddle_team() -> Team:
    return Team(
        specialist(member.name, member.description, member.prompt, (member.tool,)) for member in MEMBERS
    )


PRICE = Part(
    "web",
    "Find the house price.",
    "search",
    {"query": "house price"},
    r"price is (\d+) dollars",
    "A house costs ${} on average.",
)
UPLIFT = Part(
    "python",
    "Add 2% to it.",
    "multiply",
    lambda price: {"left": price, "right": 1.02},
    r"product=(\d+);",
    "With 2% more it is ${} in all.",
    needs=(PRICE,),
)
SALES = Part(
    "sql",
    "Count sales in Tampines.",
    "count_sales",
    {"town": "Tampines"},
    r"sales_in_Tampines=(\d+)",
    "Tampines had {} sales.",
)
PRODUCT = Part(
    "python",
    "Multiply 12 by 34.",
    "multiply",
    {"left": 12, "right": 34},
    r"product=(\d+);",
    "The product is {} exactly.",
)

# With this, an answer is a short paragraph.
_CLOSING = (
    "That is an average over the whole market, so a particular home may differ a good deal with its "
    "district, age and size. The source gives no breakdown by type of home, and recent deals may not be "
    "counted yet. Treat it as a guide, and compare recent sales nearby before you make an offer."
)

ONE = Errand("What does an average house cost?", (PRICE,), _CLOSING)
CHAIN = Errand("What is the average house price plus 2%?", (PRICE, UPLIFT), _CLOSING)
THREE = Errand(
    "Tell me Tampines's sales, the house price and 12 times 34.", (SALES, PRICE, PRODUCT), _CLOSING
)
