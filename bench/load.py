"""How much fits on the machine, and what it costs in CPU and memory."""
import os
import signal
import subprocess
import time
from statistics import median

import rig
from table import Samples, figure, header, row, verdict

SECONDS = 4
ARROW: rig.Scenario = {"protocol": "arrow", "aggregate": "1ms"}
LOBBY: rig.Scenario = {"protocol": "client-server", "transport": "udp"}
PROBE: rig.Scenario = {"protocol": "probe"}
IRTT: rig.Scenario = {
    "protocol": "command",
    "roles": {
        "server": {"hosts": "h1", "command": "irtt server -i 0", "ready": {"udp": 2112}},
        "client": {
            "after": "server", "command": "irtt client -Q -i 1ms -d 11m h1", "ready": "started"
        },
    },
}


def scenario(hosts: int, workload: rig.Scenario) -> rig.Scenario:
    return {
        "hosts": hosts,
        "networks": {"wan": {"delay": "20ms"}},
        "workloads": [workload],
        "warmup": "1s",
        "duration": f"{SECONDS}s",
    }


def crowd(count: int, busy_us: int = 0) -> rig.Scenario:
    bot = f"env BUSY_US={busy_us} {rig.bots()} hub $PADDLEBENCH_INDEX"
    roles = {
        "server": {"hosts": "hub", "command": f"{rig.bots()} server", "ready": {"udp": 7777}},
        "bots": {"count": count, "after": "server", "command": bot},
    }
    return {**scenario(0, {"protocol": "command", "roles": roles}), "hosts": ["hub"]}


class FirstAttempts:
    """How many were valid, and how late their ticks or their shapers were."""

    def __init__(self) -> None:
        self.valid: list[bool] = []
        self.late = Samples()

    def add(self, run: rig.Run) -> None:
        for attempt in (attempt for attempt in run.attempts() if attempt["attempt"] == "1"):
            self.valid.append(attempt["valid"] == "true")
            cells = [attempt[column] for column in ("tick_late_p99_ms", "shaper_late_p99_ms")]
            if any(cells):
                self.late["p99"].append(max(float(cell) for cell in cells if cell))

    def __str__(self) -> str:
        late = f"; p99 lateness {self.late.show('p99', 'ms')}" if self.late["p99"] else ""
        return f"{sum(self.valid)} of {len(self.valid)} valid at attempt 1{late}"


def capacity(repeats: int) -> None:
    for what, load in [
        ("48 Arrow peers", scenario(48, ARROW)),
        ("192 client-server players over QUIC", scenario(193, {"protocol": "client-server"})),
        ("384 client-server players over UDP", scenario(385, LOBBY)),
        *((f"{bots} of your own bots and an echo server", crowd(bots)) for bots in (48, 64, 192)),
    ]:
        firsts, seconds = FirstAttempts(), Samples()
        for repeat in range(repeats):
            run = rig.Run(rig.scenario_file({**load, "seed": repeat + 1}))
            firsts.add(run)
            seconds["run"].append(time.monotonic() - run.started)
        row(what, str(firsts), "", verdict("valid", all(firsts.valid)))
        is_quick = seconds.middle("run") < 15
        row("Its whole run", seconds.show("run", "s"), "", verdict("under 15 s", is_quick))


def busy_machine(repeats: int) -> None:
    """The scenario of `just bench`, beside two busy processes a core."""
    for backend in ("netns", "docker"):
        spin = ["timeout", str(200 * repeats), "sh", "-c", "while :; do :; done"]
        busy = [subprocess.Popen(spin) for _ in range(2 * len(os.sched_getaffinity(0)))]
        firsts, site = FirstAttempts(), ["--backend", backend]
        try:
            firsts.add(rig.Run("lan-vs-wan", ["--repeats", str(repeats)], site=site))
        finally:
            for process in busy:
                process.terminate()
        holds = all(firsts.valid) and max(firsts.late["p99"]) < 1
        what = f"`just bench` on `{backend}`, beside {len(busy)} busy processes"
        row(what, str(firsts), "", verdict("all valid, under 1 ms", holds))


def too_large(repeats: int) -> None:
    for what, load in [
        ("256 Arrow peers", scenario(256, ARROW)),
        ("256 bots that each want an eighth of a core", crowd(256, busy_us=2000)),
        ("399 light bots", crowd(399)),
    ]:
        seconds = Samples()
        for _ in range(repeats):
            run = rig.Run(rig.scenario_file(load))
            run.attempts()
            whole = time.monotonic() - run.started
            seconds["run"].append(whole)
            run = rig.Run(rig.scenario_file(load))
            time.sleep(whole * len(seconds["run"]) / (repeats + 2))
            asked = time.monotonic()
            run.process.send_signal(signal.SIGINT)
            run.process.wait()
            seconds["stop"].append(time.monotonic() - asked)
        limits = [("run", f"Far too large: {what}", 1 + SECONDS + 15), ("stop", "Its Ctrl-C", 2)]
        for name, title, most in limits:
            holds = verdict(f"always within {most} s", max(seconds[name]) < most)
            row(title, seconds.show(name, "s"), "", holds)


def packing(repeats: int) -> None:
    """The two runs of a repeat have the same seed, and so the same tick phases."""
    for name, workload in [("client-server", LOBBY), ("`probe`", PROBE)]:
        ms = Samples()
        for pack in ["16", "1"] * repeats:
            trial = rig.Run(rig.scenario_file(scenario(16, workload)), ["--pack", pack]).attempts()
            for statistic in ("p50", "p99"):
                ms[f"{statistic} {pack}"].append(float(trial[0][f"latency_{statistic}_ms"]))
        for statistic in ("p50", "p99"):
            packed, alone = (ms.middle(f"{statistic} {pack}") for pack in (16, 1))
            is_close = abs(packed - alone) <= max(0.3, 0.02 * alone)
            row(
                f"16 hosts in one agent, {name}, {statistic}",
                ms.show(f"{statistic} 16", "ms"),
                f"an agent each: {ms.show(f'{statistic} 1', 'ms')}",
                verdict(f"{packed - alone:+.2f} ms, within 0.3 ms or 2%", is_close),
            )


def watch(load: rig.Scenario, *flags: str) -> tuple[dict[str, str], float, float, float]:
    """Gives the trial, the cores that its agents used, and the largest PSS of an agent and of
    the controller."""
    run = rig.Run(rig.scenario_file(load), list(flags))
    readings: list[tuple[float, float]] = []
    agents, agent_mb, controller_mb = run.agents(), 0.0, 0.0
    while run.process.poll() is None:
        time.sleep(0.5)
        agents = agents if len(readings) > 4 else run.agents()
        readings.append((time.monotonic(), sum(map(rig.cpu_seconds, agents))))
        # Reading PSS holds a process up, so it is read of only a few each time.
        for agent in agents[len(readings) % 8::8] or agents[:1]:
            agent_mb = max(agent_mb, rig.megabytes(agent, "smaps_rollup", "Pss"))
        controller_mb = max(controller_mb, rig.megabytes(run.controller(), "smaps_rollup", "Pss"))
    rates = sorted((b[1] - a[1]) / (b[0] - a[0]) for a, b in zip(readings, readings[1:]))
    return run.attempts()[0], median(rates[-2 * SECONDS:]), agent_mb, controller_mb


def agent_memory(repeats: int) -> None:
    megabytes = Samples()
    megabytes["agent"] = [watch(scenario(32, ARROW), "--pack", "1")[2] for _ in range(repeats)]
    holds = verdict("under 10 MB", megabytes.middle("agent") < 10)
    row("An unpacked agent's PSS, 32 Arrow peers", megabytes.show("agent", "MB"), "", holds)
    megabytes["packed"] = [watch(scenario(257, LOBBY))[2] for _ in range(repeats)]
    holds = verdict("under 200 MB", megabytes.middle("packed") < 200)
    row("The agent's PSS, 256 players over UDP", megabytes.show("packed", "MB"), "", holds)


def long_trials(repeats: int) -> None:
    long_trials_of("Arrow", scenario(4, {"protocol": "arrow"}), repeats)


def long_programs(repeats: int) -> None:
    long_trials_of("irtt at 1,000 packets/s", scenario(2, IRTT), repeats)


def long_trials_of(what: str, load: rig.Scenario, repeats: int) -> None:
    """Memory does not depend on timing, so all the repeats run side by side."""
    patient = {"validity": {"late_p99": "10s", "late_max": "10s", "link_tolerance": "20ms"}}
    runs = [
        (minutes, rig.Run(rig.scenario_file({**load, **patient, "duration": f"{minutes}min"})))
        for minutes in (1, 10) * repeats
    ]
    time.sleep(10)
    watched = [
        (f"{who} {minutes}", run, processes)
        for minutes, run in runs
        for who, processes in [("An agent", run.agents()), ("The controller", [run.controller()])]
    ]
    peaks = [0.0] * len(watched)
    while any(run.process.poll() is None for _, run in runs):
        for at, (_, run, processes) in enumerate(watched):
            # An ended run's process ids are given to others.
            if run.process.poll() is None:
                now = (rig.megabytes(it, "status", "VmHWM") for it in processes)
                peaks[at] = max(peaks[at], *now)
        time.sleep(0.1)
    megabytes = Samples()
    for (name, _, _), peak in zip(watched, peaks):
        megabytes[name].append(peak)
    for _, run in runs:
        run.attempts()
    for who in ("An agent", "The controller"):
        growth = megabytes.middle(f"{who} 10") / megabytes.middle(f"{who} 1") - 1
        row(
            f"{who}'s peak RSS, 10-minute trial of {what}",
            megabytes.show(f"{who} 10", "MB"),
            f"1 minute: {megabytes.show(f'{who} 1', 'MB')}",
            verdict(f"{growth:+.0%}, flat within 10%", abs(growth) < 0.1),
        )


def growth() -> None:
    header("Workload", "Hosts", "Deliveries/s", "Cores", "Agent", "Controller", "Valid")
    for workload, sizes in [(LOBBY, (16, 32, 64, 128, 257, 385)), (ARROW, (16, 32, 48, 64))]:
        for hosts in sizes:
            load = scenario(hosts, workload)
            trial, cores, agent_mb, controller_mb = watch(load, "--pack", str(hosts))
            players = hosts - (workload is LOBBY)
            size = [str(workload["protocol"]), str(hosts), f"{players * (players - 1) * 60:,}"]
            memory = [f"{figure(megabytes)} MB" for megabytes in (agent_mb, controller_mb)]
            row(*size, figure(cores), *memory, trial["valid"])
