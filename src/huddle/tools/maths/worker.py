"""The maths worker process."""

import resource
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module

from huddle.tools.errors import ToolFailure
from huddle.tools.maths.notation import TOO_LARGE
from huddle.tools.workers import Reply, serve

MAX_MEMORY_MEGABYTES = 1024
MAX_RESULT_CHARACTERS = 4000


def main() -> None:
    with suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_MEGABYTES * 2**20,) * 2)
    serve(lambda job: partial(_reply, import_module(f"huddle.tools.maths.{job}").evaluate))


def _reply(evaluate: Callable[..., str], **arguments: str) -> Reply:
    try:
        result = evaluate(**arguments)
    except ToolFailure as error:
        return {"error": str(error)}
    except ZeroDivisionError:
        return {"error": "Division by zero."}
    except (OverflowError, MemoryError, RecursionError):
        return {"error": TOO_LARGE}
    except Exception as error:  # SymPy gives up with errors of many kinds
        if "integer string conversion" in str(error):
            return {"error": TOO_LARGE}
        return {"error": f"That could not be worked out ({type(error).__name__}: {str(error)[:300]})."}
    if len(result) > MAX_RESULT_CHARACTERS:
        return {"error": f"The result is longer than {MAX_RESULT_CHARACTERS:,} characters."}
    return {"result": result}


if __name__ == "__main__":
    main()
