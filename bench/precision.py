"""What the harness adds to what it measures, beside irtt and wirefilter."""
import json
import subprocess
from typing import Any

import rig
from table import Samples, against, row, verdict

SECONDS = 5
IRTT = ["irtt", "client", "-Q", "-i", "16.667ms", "-d", f"{SECONDS}s", "--clock=both", "-o", "-"]
IN_LAB = """
paddlebench exec h2 -- irtt server -i 0 >/dev/null &
sleep 0.3
paddlebench exec h1 -- "$@" "$PADDLEBENCH_ADDR_h2"
"""


def irtt(command: list[str]) -> Any:
    output = subprocess.run(command, check=True, capture_output=True, timeout=60).stdout
    return json.loads(output)["stats"]


def irtt_in_lab(link: rig.Scenario) -> Any:
    return irtt(rig.in_lab(2, link, ["sh", "-ec", IN_LAB, "sh", *IRTT]))


def probe(transport: str) -> dict[str, str]:
    scenario = {
        "hosts": 2,
        "networks": {"bare": {}},
        "workloads": [{"protocol": "probe", "transport": transport}],
        "warmup": "0.3s",
        "duration": f"{SECONDS}s",
    }
    return rig.Run(rig.scenario_file(scenario)).attempts()[0]


def measure(repeats: int) -> None:
    us = Samples()
    for _ in range(repeats):
        udp = probe("udp")
        bare = irtt_in_lab({})
        quic = probe("quic")
        shaped = irtt_in_lab({"delay": "20ms"})
        private = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        wired = irtt([*private, "bash", str(rig.HERE / "wirefilter.sh"), *IRTT])

        us["late"].append(1e3 * float(udp["tick_late_mean_ms"]))
        us["irtt's timer error"].append(bare["timer_error"]["mean"] / 1e3)
        us["udp"].append(1e3 * float(udp["latency_p50_ms"]))
        us["quic"].append(1e3 * float(quic["latency_p50_ms"]))
        us["irtt's send delay"].append(bare["send_delay"]["median"] / 1e3)
        for name, stats in [("shaper", shaped), ("wirefilter", wired)]:
            added = stats["send_delay"]["median"] - bare["send_delay"]["median"]
            us[f"{name} off"].append(added / 1e3 - 20_000)
            us[name].append(stats["send_delay"]["stddev"] / 1e3)

    against(us, "Mean tick lateness", ("late", "irtt's timer error"), "µs", 0.1)
    against(us, "Median one way, bare link, `udp`", ("udp", "irtt's send delay"), "µs", 1)
    against(us, "The same, `quic`", ("quic", "irtt's send delay"), "µs", 2)
    row(
        "Median delay error of a 20 ms link, net of the unshaped latency",
        us.show("shaper off", "µs"),
        f"wirefilter: {us.show('wirefilter off', 'µs')}",
        verdict("within 100 µs", abs(us.middle("shaper off")) <= 100),
    )
    against(us, "The same: standard deviation", ("shaper", "wirefilter"), "µs", 0.1)


def monitor(repeats: int) -> None:
    """How far measuring from the packets moves irtt's median round trip, at 1,000 packets/s."""
    client = ["irtt", "client", "-Q", "-i", "1ms", "-d", f"{SECONDS}s", "-o", "-"]

    def median_us(*flags: str) -> float:
        lab = rig.in_lab(2, {"delay": "20ms"}, ["sh", "-ec", IN_LAB, "sh", *client], *flags)
        return float(irtt(lab)["rtt"]["median"]) / 1e3

    us = Samples()
    for _ in range(repeats):
        unmeasured = median_us()
        us["flows"].append(median_us("--out", str(rig.new_folder())) - unmeasured)
        us["pcap"].append(median_us("--out", str(rig.new_folder()), "--pcap") - unmeasured)
    for name, what in [
        ("flows", "Added to a round trip by measuring packets, at 1,000 packets/s"),
        ("pcap", "The same, with `--pcap`"),
    ]:
        row(what, us.show(name, "µs"), "", verdict("within 100 µs", abs(us.middle(name)) < 100))
