"""What a user's row rules add to a query, apart from the database's own work.

python -m benchmarks.row_rules
"""

import subprocess
import time
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.verdict import conclude
from tests.support.server import HUDDLE
from tests.users.firm import USERS, make_shop

SQL = "SELECT city, sum(total) FROM orders JOIN customer c ON c.id = customer_id, product GROUP BY 1"


def milliseconds(user):
    from huddle.sql.access import catalog_to_query
    from huddle.sql.fence import guarded_for
    from huddle.users import acting_for

    began = time.perf_counter()
    with acting_for(user):
        guarded_for(catalog_to_query("query-shop"), SQL, 100)
    return 1000 * (time.perf_counter() - began)


def main():
    with TemporaryDirectory() as folder, chdir(folder):
        subprocess.run([HUDDLE, "connect", make_shop(Path(folder))], check=True, capture_output=True)
        Path("users.yaml").write_text(USERS)
        times = {user: [milliseconds(user) for _ in range(200)] for user in ("", "north", "south")}
        subprocess.run([HUDDLE, "disconnect", "shop"], check=True, capture_output=True)
    owner = median(times[""])
    added = median(times["north"]) - owner
    print(f"Added: {added:.2f} ms; at a user's first query, {times['south'][0] - owner:.1f} ms")
    conclude({"at most 10 ms": added <= 10})


if __name__ == "__main__":
    main()
