"""Time spent on anything but measuring."""
import json
import os
import subprocess
import time

import rig
from table import Samples, against, row, verdict

# The kernel takes namespaces apart after their last process has gone.
SETTLE_SECONDS = 2


def up_and_down(repeats: int) -> None:
    for hosts in (32, 128):
        seconds = Samples()
        peer = ["unshare", "--net", "/usr/bin/python3", str(rig.HERE / "mininet_peer.py")]
        commands = {
            "lab": rig.in_lab(hosts, {"delay": "20ms"}, ["true"]),
            "Mininet": [*peer, str(hosts)],
        }
        for name in list(commands) * repeats:
            seconds[name].append(rig.timed(commands[name]))
            time.sleep(SETTLE_SECONDS)
        against(seconds, f"Create and remove {hosts} hosts", ("lab", "Mininet"), "s", 0.2)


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
        folder = rig.new_folder()
        command = [rig.BINARY, "run", rig.scenario_file(scenario), "--backend", "sim", "--out"]
        start = time.monotonic()
        run = subprocess.Popen(
            [*command, folder], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        usage = os.wait4(run.pid, 0)[2]
        seconds[f"{trials} trials"].append(time.monotonic() - start)
        megabytes[f"{trials} trials"].append(usage.ru_maxrss * 1024 / 1e6)
        if len((folder / "comparison.csv").read_text().splitlines()) != trials + 1:
            raise SystemExit(f"the grid of {trials} trials did not finish")
    names = ("1000 trials", "100 trials")
    against(seconds, "A simulated grid of 1,000 trials", names, "s", 10)
    against(megabytes, "The same: peak RSS", names, "MB", 10)
