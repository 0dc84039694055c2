"""Measures the harness beside its peers, for the figures in docs/internals/performance.md."""
import argparse
import os
import platform
from pathlib import Path

import load
import overhead
import precision
import throughput
from table import header

PARTS = {
    "precision": precision.measure,
    "monitor": precision.monitor,
    "throughput": throughput.measure,
    "up-and-down": overhead.up_and_down,
    "capacity": load.capacity,
    "busy": load.busy_machine,
    "too-large": load.too_large,
    "packing": load.packing,
    "simulator": overhead.simulator,
    "per-trial": overhead.per_trial,
    "clean-start": overhead.clean_start,
    "grid": overhead.grid,
    "memory": load.agent_memory,
    "long-trials": load.long_trials,
    "long-programs": load.long_programs,
}


def main() -> None:
    known = [*PARTS, "growth"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(known)}")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    parts = arguments.parts or known
    if not set(parts) <= set(known):
        parser.error(f"the parts are {', '.join(known)}")
    if os.geteuid() != 0:
        parser.error("Mininet and wirefilter need root")

    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(": ")[1] for line in lines if line.startswith("model name")), "")
    print(f"{os.cpu_count()} cores of {model or platform.machine()}, Linux {platform.release()}")
    header("What", "paddlebench", "Compared with", "Target")
    for name in (name for name in PARTS if name in parts):
        PARTS[name](arguments.repeats)
    if "growth" in parts:
        load.growth()


if __name__ == "__main__":
    main()
