"""Short runs on every back end, with the controller or an agent killed or paused at random.

`scripts/soak` starts it among the machines that it needs. Each back end has a thread of its own.
"""
import csv
import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rig

# Their shares of the runs, and about how long one takes.
BACKENDS = {"netns": (36, 2), "ssh": (24, 4), "docker": (20, 5), "k8s": (10, 12), "sim": (10, 0.5)}
ACCESS = {"ssh": ["--inventory", "inventory.json", "--ssh-config", "ssh_config"]}
FAULTS = ["KILL", "TERM", "pause", "long pause"]
# Past the 10 s after which the other end counts as gone.
LONG_PAUSE = 12
TO_END = 120
TO_TIDY = 20
TRIALS = 3


def output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def agents(backend: str) -> list[int]:
    return [int(pid) for pid in output("pgrep", "-f", f" agent --host={backend}-").split()]


def leftovers(backend: str) -> str:
    labelled = ["-q", "--filter", "label=paddlebench.run"]
    commands = {
        "docker": [["docker", "ps", "-a", *labelled], ["docker", "network", "ls", *labelled]],
        "k8s": [["kubectl", "--cache-dir", "cache", "get", "pods", "--output", "name"]],
        "ssh": [
            ["tc", "-n", vm, "filter", "show", "dev", "eth0", "egress"] for vm in ("vm1", "vm2")
        ],
        "netns": [["pgrep", "-f", rig.bots()]],
    }
    found = [output(*command) for command in commands.get(backend, [])]
    return " ".join([*found, *map(str, agents(backend))]).strip()


def containers(controller: int) -> list[str]:
    listed = output("docker", "ps", "--format", '{{.ID}} {{.Label "paddlebench.owner"}}')
    owner = f".{os.stat('/proc/self/ns/pid').st_ino}.{controller}."
    return [line.split()[0] for line in listed.splitlines() if owner in line]


def strike(backend: str, controller: int, victim: str, fault: str) -> bool:
    """Says whether there was anyone to strike."""
    def send(name: str) -> bool:
        if container:
            return bool(output("docker", "kill", "--signal", name, container[0]))
        try:
            os.kill(victims[0], signal.Signals[f"SIG{name}"])
        except (IndexError, ProcessLookupError):
            return False
        return True

    victims = agents(backend) if victim == "agent" else [controller]
    container = containers(controller) if (backend, victim) == ("docker", "agent") else []
    if "pause" not in fault:
        return send(fault)
    struck = send("STOP")
    time.sleep(struck * (LONG_PAUSE if fault == "long pause" else 0.4))
    send("CONT")
    return struck


def check_folder(folder: Path, announced: int) -> list[str]:
    if not (folder / "run.json").exists():
        return ["lost trial"] * (announced > 0) + ["half-written"] * any(folder.glob("*"))
    problems = ["half-written" for _ in folder.rglob(".draft*")]
    for path in [*folder.glob("*.csv"), *folder.glob("*.hlog")]:
        text = path.read_text()
        widths = {len(row) for row in csv.reader(text.splitlines()) if path.suffix == ".csv"}
        problems += ["half-written"] * (not text.endswith("\n") or len(widths) > 1)
    report = output(rig.BINARY, "report", str(folder))
    finished = re.search(r"ended after (\d+) of", report)
    if "Report:" not in report or (int(finished[1]) if finished else TRIALS) < announced:
        problems.append("lost trial")
    return problems


def programs() -> rig.Scenario:
    """Each bot leaves a process in a session of its own."""
    play = f"{rig.bots()} netns-1"
    bot = f"sh -c 'setsid {play} 99 >/dev/null & exec {play} $PADDLEBENCH_INDEX'"
    roles = {
        "server": {"hosts": "netns-1", "command": f"{rig.bots()} server", "ready": {"udp": 7777}},
        "bots": {"after": "server", "command": bot},
    }
    return {"protocol": "command", "roles": roles}


def one_run(backend: str, number: int) -> list[str]:
    draw = random.Random(f"{backend} {number}")
    # Every other run has three hosts to an agent.
    pack = 3 if number % 2 else 1
    has_programs = backend == "netns" and number % 4 == 1
    scenario = {
        "hosts": [f"{backend}-{host + 1}" for host in range(2 * pack)],
        "networks": {"wan": {"delay": "5ms", "loss": "1%"}},
        "workloads": [programs() if has_programs else {"protocol": "arrow", "transport": "quic"}],
        "warmup": "0s",
        "duration": "60s" if backend == "sim" else "0.4s",
        "repeats": TRIALS,
        "validity": {"late_p99": "200ms", "late_max": "300ms", "link_tolerance": "50ms"},
    }
    folder, site = rig.new_folder(), ["--backend", backend, *ACCESS.get(backend, [])]
    command = [rig.BINARY, "run", rig.scenario_file(scenario), *site, "--out", str(folder)]
    command += [] if backend == "sim" else ["--pack", str(pack)]
    run = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    time.sleep(draw.uniform(0, BACKENDS[backend][1]))
    victim = "controller" if backend == "sim" else draw.choice(["controller", "agent"])
    fault = draw.choices(FAULTS, weights=[10, 4, 4, 1])[0]
    struck = run.poll() is None and strike(backend, run.pid, victim, fault)
    try:
        said = run.communicate(timeout=TO_END)[1]
    except subprocess.TimeoutExpired:
        run.kill()
        return [f"runs on {backend}", "problem: hang"]

    announced = len(re.findall(r"^\[\d+/\d+\].*: p50", said, re.M))
    problems = check_folder(folder, announced) + ["panic"] * ("panicked" in said)
    expected = (0, 3, 4, 130, -9, -15) if struck else (0, 4)
    problems += [f"exit {run.returncode}"] * (run.returncode not in expected)
    if (backend, victim, fault) == ("ssh", "agent", "KILL"):
        # The manual says that this one case needs it.
        output(rig.BINARY, "clean", *site)
    deadline = time.monotonic() + TO_TIDY
    while (left := leftovers(backend)) and time.monotonic() < deadline:
        time.sleep(0.3)
    problems += ["leftover"] * bool(left)
    if problems:
        print(f"{backend} run {number}, {victim} {fault}: {problems} {left}\n{said}", flush=True)
    facts = [f"runs on {backend}", f"{victim}: {fault}"] if struck else ["more runs, not struck"]
    facts += [f"finished trials on {backend}"] * announced
    facts += ["packed runs"] * (pack > 1 and backend != "sim")
    facts += ["runs of packed programs"] * has_programs
    return [*facts, *(f"problem: {problem}" for problem in problems)]


def main() -> None:
    machines = {f"ssh-{number}": f"root@vm{number}" for number in (1, 2)}
    Path("inventory.json").write_text(json.dumps({"hosts": machines}))
    rig.bots()

    def soak(backend: str) -> Counter[str]:
        counts: Counter[str] = Counter()
        wanted = int(sys.argv[1]) * BACKENDS[backend][0] / 100
        for number in range(int(10 * wanted)):
            if counts[f"runs on {backend}"] < wanted:
                counts.update(one_run(backend, number))
        if wanted >= 10 and not counts[f"finished trials on {backend}"]:
            counts[f"problem: no trial on {backend}"] += 1
        return counts

    with ThreadPoolExecutor(len(BACKENDS)) as threads:
        counts: Counter[str] = sum(threads.map(soak, BACKENDS), Counter())
    print("\n".join(f"{count:4} {fact}" for fact, count in sorted(counts.items())))
    sys.exit(any(fact.startswith("problem") for fact in counts))


if __name__ == "__main__":
    main()
