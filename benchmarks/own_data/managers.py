"""The local model on managers' questions about a SQLite database, in one running assistant.

    python -m benchmarks.own_data.managers FOLDER

FOLDER has `firm.sqlite`, and `questions.json`: a list of objects, each with a `question` and the `sql` that
answers it. An answer is right if some columns of its last result hold that query's rows.
"""

import argparse
import json
import sqlite3
import subprocess
import time
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.own_data.cases import holds, plain_rows
from tests.support.server import HUDDLE


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.resolve()
    database, right, seconds = sqlite3.connect(folder / "firm.sqlite"), 0, []
    with TemporaryDirectory() as project, chdir(project):
        subprocess.run([HUDDLE, "connect", folder / "firm.sqlite"], check=True, capture_output=True)
        from huddle import Huddle

        with Huddle(model="local") as huddle:
            for case in json.loads((folder / "questions.json").read_text()):
                began = time.monotonic()
                reply = huddle.thread("router").ask_sync(case["question"])
                seconds.append(time.monotonic() - began)
                given = plain_rows(row.values() for table in reply.tables[-1:] for row in table.rows)
                right += (is_right := holds(given, plain_rows(database.execute(case["sql"]))))
                print(f"{'RIGHT' if is_right else 'wrong'}, {seconds[-1]:.0f} s: {case['question']}")
                calls = [call["arguments"] for call in reply.receipt["tool_calls"]]
                if not is_right:
                    print(
                        f"  {json.dumps(calls)}\n  {reply.text[:200]!r}\n  {' '.join(case['sql'].split())}",
                        flush=True,
                    )
        subprocess.run([HUDDLE, "disconnect", "firm"], check=True, capture_output=True)
    print(f"{right} of {len(seconds)} right; median {median(seconds):.0f} s")


if __name__ == "__main__":
    main()
