"""How every benchmark ends."""

import sys


def conclude(targets: dict[str, bool]) -> None:
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    sys.exit(not all(targets.values()))
