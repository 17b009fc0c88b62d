"""The worker process: a JSON request on each line in, a JSON reply on each line out."""

import json
import os
import resource
import select
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from huddle.tools.errors import ToolFailure
from huddle.tools.maths.notation import TOO_LARGE

MAX_MEMORY_MEGABYTES = 1024
MAX_RESULT_CHARACTERS = 4000


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, whose end is ours too
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    with suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_MEGABYTES * 2**20,) * 2)
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    for line in sys.stdin:
        request = json.loads(line)
        evaluate = import_module(f"huddle.tools.maths.{request['job']}").evaluate
        # With no handler the kernel ends the process, even in the middle of one huge multiplication.
        signal.setitimer(signal.ITIMER_REAL, request["seconds"])
        reply = _reply(evaluate, request["arguments"])
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(json.dumps(reply), flush=True)


def _end_with_the_server() -> None:
    watch = select.poll()
    watch.register(sys.stdin, select.POLLHUP)
    watch.poll()
    os._exit(0)


def _reply(evaluate: Callable[..., str], arguments: dict[str, str]) -> dict[str, str]:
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
