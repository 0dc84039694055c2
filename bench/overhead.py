"""Time spent on anything but measuring."""
import json
import os
import subprocess
import time
from pathlib import Path

import rig
from table import Samples, against, row, verdict

# The kernel takes namespaces apart after their last process has gone.
SETTLE_SECONDS = 2


def up_and_down(repeats: int) -> None:
    for hosts, most in [(32, 0.2), (128, 0.1)]:
        seconds = Samples()
        peer = ["unshare", "--net", "/usr/bin/python3", str(rig.HERE / "mininet_peer.py")]
        commands = {
            "lab": rig.in_lab(hosts, {"delay": "20ms"}, ["true"]),
            "Mininet": [*peer, str(hosts)],
        }
        for name in list(commands) * repeats:
            seconds[name].append(rig.timed(commands[name]))
            time.sleep(SETTLE_SECONDS)
        against(seconds, f"Create and remove {hosts} hosts", ("lab", "Mininet"), "s", most)


def per_trial(repeats: int) -> None:
    plan = [rig.BINARY, "plan", "lan-vs-wan", "--repeats", "1", "--json"]
    scenario = json.loads(subprocess.run(plan, check=True, capture_output=True).stdout)["scenario"]
    scenario.update(warmup="0.5s", duration="3s")
    seconds = Samples()
    for _ in range(repeats):
        start = time.monotonic()
        attempts = rig.Run(rig.scenario_file(scenario)).attempts()
        # An invalid attempt may have been cut short, so it is charged to the valid ones.
        trials = sum(attempt["valid"] == "true" for attempt in attempts)
        seconds["outside"].append((time.monotonic() - start) / trials - 3.5)
    holds = verdict("under 1 s", seconds.middle("outside") < 1)
    row("Outside warm-up and window, per trial", seconds.show("outside", "s"), "", holds)


def clean_start(repeats: int) -> None:
    """A trial of a program that ends at once, on four hosts that are new for each trial."""
    workload = {"protocol": "command", "command": "./busybox true", "files": "/bin/busybox"}
    scenario = rig.scenario_file({
        "hosts": 4,
        "networks": {"lan": {"delay": "1ms"}},
        "workloads": [{**workload, "until": "exit"}],
        "warmup": "0s",
    })
    for backend in ["netns", "docker"]:
        seconds = Samples()
        for _ in range(repeats):
            command = [rig.BINARY, "run", scenario, "--backend", backend, "--repeats", "4", "--out"]
            seconds[backend].append(rig.timed([*command, str(rig.new_folder())]) / 4)
        row(f"An empty trial of programs on `{backend}`", seconds.show(backend, "s"), "", "")


def simulate(scenario: rig.Scenario, name: str, seconds: Samples, megabytes: Samples) -> Path:
    """Adds the run's time and peak RSS under `name`, and returns its folder."""
    folder = rig.new_folder()
    command = [rig.BINARY, "run", rig.scenario_file(scenario), "--backend", "sim", "--out"]
    start = time.monotonic()
    run = subprocess.Popen([*command, folder], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(run.pid, 0)
    if status != 0:
        raise SystemExit(f"the simulated run of {name} failed")
    seconds[name].append(time.monotonic() - start)
    megabytes[name].append(usage.ru_maxrss * 1024 / 1e6)
    return folder


def simulator(repeats: int) -> None:
    scenario = {
        "hosts": 128,
        "networks": {"wan": {"delay": "20ms"}},
        "workloads": [{"protocol": "arrow"}],
        "duration": "3s",
    }
    seconds, megabytes = Samples(), Samples()
    for _ in range(repeats):
        simulate(scenario, "arrow", seconds, megabytes)
    is_quick, is_small = seconds.middle("arrow") <= 50 / 3, megabytes.middle("arrow") <= 537
    what = "`sim`, 128 Arrow peers for 3 s"
    row(what, seconds.show("arrow", "s"), "", verdict("at most 16.7 s", is_quick))
    row("The same: peak RSS", megabytes.show("arrow", "MB"), "", verdict("0.5 GiB", is_small))


def grid(repeats: int) -> None:
    """A simulated run, with its budget and report, of 100 networks and of 1,000."""
    seconds, megabytes = Samples(), Samples()
    for trials in [100, 1000] * repeats:
        rtt = {"from": "2ms", "to": f"{trials // 5}ms", "step": "2ms"}
        loss = {"from": "0%", "to": "9%", "step": "1%"}
        scenario = {
            "hosts": 3,
            "networks": {"wan": {"rtt": rtt, "loss": loss}},
            "workloads": [{"protocol": "probe", "transport": "udp"}],
            "budgets": ["latency_p50 < 1s"],
        }
        folder = simulate(scenario, f"{trials} trials", seconds, megabytes)
        if len((folder / "comparison.csv").read_text().splitlines()) != trials + 1:
            raise SystemExit(f"the grid of {trials} trials did not finish")
    names = ("1000 trials", "100 trials")
    against(seconds, "A simulated grid of 1,000 trials", names, "s", 10)
    against(megabytes, "The same: peak RSS", names, "MB", 10)
