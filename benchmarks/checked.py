"""How long it takes to match a question among 2,000 checked ones.

python -m benchmarks.checked
"""

import random
import subprocess
import time
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import yaml

from benchmarks.verdict import conclude
from tests.support.server import HUDDLE
from tests.users.firm import make_shop

WORDS = "late open paid big small new old repeat lost rush trade retail north south weekly online".split()  # noqa: SIM905


def milliseconds(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - began)


def main():
    chance = random.Random(1)
    questions = [f"What did Leeds spend on {' '.join(chance.sample(WORDS, 4))} orders?" for _ in range(2000)]
    sql = "SELECT sum(total) FROM orders JOIN customer c ON c.id = customer_id "
    sql += "WHERE city = 'Leeds' AND total > {}"
    with TemporaryDirectory() as folder, chdir(folder):
        subprocess.run([HUDDLE, "connect", make_shop(Path(folder))], check=True, capture_output=True)
        entries = [
            {"question": each, "specialist": "shop", "sql": sql.format(n)} for n, each in enumerate(questions)
        ]
        Path("checked.yaml").write_text(yaml.safe_dump(entries))
        from huddle import load_team
        from huddle.team.checked_calls import checked_near
        from huddle.team.shortcut import match

        team = load_team()
        print(f"Reading the file, once: {milliseconds(match, team, 'Hello'):.0f} ms")
        times = {
            "the same words": [milliseconds(match, team, each) for each in questions[:50]],
            "another value": [
                milliseconds(match, team, each.replace("Leeds", "York")) for each in questions[50:100]
            ],
            "no match": [milliseconds(match, team, f"So, {each[:30]}") for each in questions[100:150]],
            "the nearest three": [
                milliseconds(checked_near, team["shop"], f"So, {each}") for each in questions[150:200]
            ],
        }
        subprocess.run([HUDDLE, "disconnect", "shop"], check=True, capture_output=True)
    for kind, each in times.items():
        print(f"{kind}: median {median(each):.1f} ms")
    conclude({"under 20 ms": all(median(each) < 20 for each in times.values())})


if __name__ == "__main__":
    main()
