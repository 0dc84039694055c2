"""Plants each of six causes in a small game, and counts how often `explain` names it first."""
import argparse
import json
import subprocess
import sys

import rig

GAME = str(rig.HERE.parent / "examples/planted_game.py")
NEAR: rig.Scenario = {"delay": "15ms", "jitter": "1ms"}
NARROW = NEAR | {"access": {"a": {"down": {"bandwidth": "160kbit", "queue": 60}}}}
# The network, and what the first cause has to say. The game itself knows the faults of programs.
CASES: dict[str, tuple[rig.Scenario, dict[str, str]]] = {
    "server-pause": (NEAR, {"cause": "program", "role": "server", "state": "paused"}),
    "player-pause": (NEAR, {"cause": "program", "role": "player", "state": "paused"}),
    "server-cpu": (NEAR, {"cause": "program", "role": "server", "state": "busy"}),
    "narrow-downlink": (NARROW, {"cause": "queue"}),
    "retransmission": ({**NEAR, "loss": "3%"}, {"cause": "loss"}),
    "distance": ({"delay": "100ms", "jitter": "2ms"}, {"cause": "delay"}),
}
# A healthy run names no program at all.
HEALTHY = "healthy"
ALLOWED_MISSES = 2 / 30


def causes(plant: str, network: rig.Scenario, seed: int) -> list[dict[str, object]]:
    scenario = rig.scenario_file({
        "hosts": ["hub", "a", "b", "c"],
        "networks": {"net": network},
        "warmup": "0.5s",
        "duration": "3s",
        "seed": seed,
        "workloads": [{
            "protocol": "command",
            "reliable": True,
            "env": {"PLANT": plant},
            "roles": {
                "server": {
                    "hosts": "hub",
                    "command": [sys.executable, GAME, "server"],
                    "ready": {"udp": 7777},
                },
                "player": {"after": "server", "command": [sys.executable, GAME, "player"]},
            },
        }],
    })
    command = [rig.BINARY, "explain", scenario, *rig.SITE, "--json", "--out", str(rig.new_folder())]
    output = subprocess.run(command, check=False, capture_output=True, timeout=1200).stdout
    return [cause for answer in json.loads(output or "[]") for cause in answer["causes"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=[*CASES, HEALTHY])
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    planted, misses, false_alarms = 0, 0, 0
    for name in arguments.cases:
        network, wanted = CASES.get(name, (NEAR, {}))
        for seed in range(1, arguments.seeds + 1):
            found = causes(name, network, seed)
            is_right = bool(found) and wanted.items() <= found[0].items()
            if name == HEALTHY:
                is_right &= all(cause["cause"] != "program" for cause in found)
                false_alarms += not is_right
            else:
                planted, misses = planted + 1, misses + (not is_right)
            keys = ["cause", "role", "state", "ms"]
            first = [found[0][key] for key in keys if key in found[0]] if found else ["nothing"]
            print("right" if is_right else "WRONG", name, f"seed {seed}:", *first, flush=True)
    print(f"{planted - misses} of {planted} planted causes came first;", end=" ")
    print(f"{false_alarms} healthy runs were wrong")
    sys.exit(misses > ALLOWED_MISSES * planted or false_alarms > 0)


if __name__ == "__main__":
    main()
