"""One call, with no tools, that turns what is known into an answer."""

from huddle.middleware.budget import BudgetSpent
from huddle.middleware.model_call import call_model
from huddle.middleware.prompt import Prompt


async def write_up(prompt: Prompt) -> str:
    """Empty if the budget is spent or the model had nothing to say."""
    try:
        return (await call_model(prompt, lead=True, speaks=True)).text
    except BudgetSpent:
        return ""
