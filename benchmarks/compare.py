"""The pace and memory of `huddle compare` against a fixed-delay stand-in. Overhead, not accuracy.

python -m benchmarks.compare [CASES]
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from benchmarks.verdict import conclude
from tests.support.errands import BISHAN
from tests.support.hosted import hosted_services
from tests.support.playbook import Playbook
from tests.support.stacks import filled_stack

CASES, REPEATS = 50, 4
GRAPHS = ("router", "react", "supervisor", "supervisor_tools", "planner")
CONCURRENCY, DELAY = 8, 0.4
MAX_TIME_RATIO, MAX_GROWTH = 1.3, 1.1

CASE = {"question": BISHAN.question, "expect": "Bishan", "tools": ["price-stats"]}


def watch(folder, environment):
    """Run the whole command. Returns its seconds, and its resident megabytes while trials were ending."""
    flags = ["--graphs", ",".join(GRAPHS), "--repeats", str(REPEATS), "--concurrency", str(CONCURRENCY)]
    command = [sys.executable, "-c", "from huddle.cli import main; main()", "compare", *flags, "--out", "."]
    started, sizes, journal = time.monotonic(), [], folder / "trials.jsonl"
    with psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as running:
        while running.poll() is None:
            if journal.exists() and journal.stat().st_size:
                with suppress(psutil.Error):
                    sizes.append(running.memory_info().rss / 1e6)
            time.sleep(0.1)
    assert running.returncode == 0
    return time.monotonic() - started, sizes


def main():
    cases = int(sys.argv[1]) if sys.argv[1:] else CASES
    with TemporaryDirectory() as scratch, hosted_services() as hosted:
        folder = Path(scratch)
        (folder / "suite.yaml").write_text(json.dumps([CASE] * cases))
        hosted.model.brain, hosted.model.delay = Playbook(BISHAN), DELAY
        environment = {**os.environ, **hosted.environment(), "HUDDLE_HOME": str(folder / "home")}
        with filled_stack(folder / "home", "sample"):
            seconds, sizes = watch(folder, {**environment, "HUDDLE_MODEL": "stand-in"})
        graphs = json.loads((folder / "summary.json").read_bytes())["graphs"].values()
    trials, calls = cases * REPEATS * len(GRAPHS), len(hosted.model.requests)
    allowed = calls * DELAY / CONCURRENCY  # a trial's calls are all in sequence
    early = median(sizes[len(sizes) // 10 : len(sizes) // 5])
    print(f"{trials:,} trials, {calls:,} model calls of {DELAY} s, {CONCURRENCY} trials at a time")
    print(f"{seconds:.1f} s with start-up and report; the cap and the delays allow {allowed:.1f} s")
    print(f"{early:.0f} MB in the second tenth of the run, {max(sizes):.0f} MB at most")
    conclude(
        {
            "every trial did its work": sum(graph["passed"] for graph in graphs) == trials,
            f"at most {CONCURRENCY} calls at once": hosted.model.most_busy <= CONCURRENCY,
            f"time at most x{MAX_TIME_RATIO} (x{seconds / allowed:.2f})": seconds <= MAX_TIME_RATIO * allowed,
            f"memory at most x{MAX_GROWTH} (x{max(sizes) / early:.2f})": max(sizes) <= MAX_GROWTH * early,
        }
    )


if __name__ == "__main__":
    main()
