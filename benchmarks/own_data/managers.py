"""The local model on managers' questions about a SQLite database, in one running assistant.

    python -m benchmarks.own_data.managers FOLDER [--checked FILE]

FOLDER has `firm.sqlite`, and `questions.json`: a list of objects, each with a `question` and the `sql` that
answers it. An answer is right if some columns of its last result hold that query's rows.

FILE is a list of objects, each with one of those questions, its lookup's `arguments`, and the question
`reworded`. They become the project's checked questions, and each is then asked in its other words.
"""

import argparse
import json
import re
import sqlite3
import subprocess
import time
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.own_data.cases import holds, plain_rows
from tests.support.server import HUDDLE


def spellings(rows):
    """The rows, and the same with each first day of a month, or of a year, as Huddle labels those."""
    yield rows
    for start, label in ((r"(\d{4}-\d\d)-01", str), (r"(\d{4})-01-01", float)):
        yield [
            tuple(label(found[1]) if (found := re.fullmatch(start, str(cell))) else cell for cell in row)
            for row in rows
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--checked", type=Path)
    options = parser.parse_args()
    folder, checked = (
        options.folder.resolve(),
        json.loads(options.checked.read_text()) if options.checked else [],
    )
    reworded = {each["question"]: each.pop("reworded") for each in checked}
    database, right, seconds = sqlite3.connect(folder / "firm.sqlite"), 0, []
    with TemporaryDirectory() as project, chdir(project):
        subprocess.run([HUDDLE, "connect", folder / "firm.sqlite"], check=True, capture_output=True)
        if checked:
            entries = [{**each, "specialist": "firm", "tool": "lookup-firm"} for each in checked]
            Path("checked.yaml").write_text(json.dumps(entries))
            subprocess.run([HUDDLE, "checked"], check=True)
        from huddle import Huddle

        with Huddle(model="local") as huddle:
            for case in json.loads((folder / "questions.json").read_text()):
                began, case["question"] = time.monotonic(), reworded.get(case["question"], case["question"])
                reply = huddle.thread("router").ask_sync(case["question"])
                seconds.append(time.monotonic() - began)
                given = plain_rows(row.values() for table in reply.tables[-1:] for row in table.rows)
                wanted = plain_rows(database.execute(case["sql"]))
                right += (is_right := any(holds(given, each) for each in spellings(wanted)))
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
