"""Running paddlebench, and watching its processes."""
import csv
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
BINARY = os.environ.get("PADDLEBENCH", str(HERE.parent / "target/release/paddlebench"))
SITE = ["--backend", "netns", "--shaper", "userspace"]
SCRATCH = tempfile.TemporaryDirectory(prefix="paddlebench-bench-")

Scenario = dict[str, object]


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=SCRATCH.name))


def scenario_file(scenario: Scenario) -> str:
    path = new_folder() / "bench.yaml"
    path.write_text(json.dumps(scenario))
    return str(path)


@cache
def bots() -> str:
    """Builds bots.c."""
    path = str(new_folder() / "bots")
    kit = HERE.parent / "cli/kit"
    subprocess.run(["cc", "-O2", f"-I{kit}", str(HERE / "bots.c"), "-o", path], check=True)
    return path


def timed(command: list[str]) -> float:
    start = time.monotonic()
    subprocess.run(command, check=True, capture_output=True, timeout=600)
    return time.monotonic() - start


def in_lab(hosts: int, link: Scenario, command: list[str], *flags: str) -> list[str]:
    scenario = scenario_file({"hosts": hosts, "networks": {"link": link}})
    return [BINARY, "lab", scenario, *SITE, *flags, "--", *command]


@dataclass
class Run:
    """One `paddlebench run`, from its start."""

    scenario: str
    flags: list[str] = field(default_factory=list)
    folder: Path = field(default_factory=new_folder)
    site: list[str] = field(default_factory=lambda: SITE)

    def __post_init__(self) -> None:
        command = [BINARY, "run", self.scenario, *self.site, *self.flags, "--out", str(self.folder)]
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    def attempts(self) -> list[dict[str, str]]:
        """Waits for the end. Exit code 4 is an invalid trial, which is a result here."""
        if self.process.wait() not in (0, 4):
            raise SystemExit(f"{self.scenario} ended with exit code {self.process.returncode}")
        with open(self.folder / "summary.csv", newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def agents(self) -> list[Path]:
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            parent = read(process / "stat").rpartition(") ")[2].split(" ")[1:2]
            if parent == [str(self.process.pid)] and "--host=" in read(process / "cmdline"):
                found.append(process)
        return found

    def controller(self) -> Path:
        return Path(f"/proc/{self.process.pid}")


def read(path: Path) -> str:
    """Nothing, for a process that has just ended."""
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def megabytes(process: Path, file: str, key: str) -> float:
    lines = (line for line in read(process / file).splitlines() if line.startswith(key + ":"))
    return sum(int(line.split()[1]) * 1024 / 1e6 for line in lines)


def cpu_seconds(process: Path) -> float:
    """In user space and in the kernel, which carries packets on their sender's time."""
    threads = (read(file).split()[:1] for file in process.glob("task/*/schedstat"))
    return sum(int(nanoseconds) for thread in threads for nanoseconds in thread) / 1e9
