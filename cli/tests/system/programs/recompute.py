"""Recomputes each trial's summary from its samples, and prints how many were reordered and lost."""
import sys

import numpy
import pandas

folder = sys.argv[1]
summary = pandas.read_csv(f"{folder}/summary.csv").drop_duplicates("trial", keep="last")
for trial in summary.itertuples():
    samples = pandas.read_csv(f"{folder}/samples/trial-{trial.trial}.csv.gz")
    returns = samples.query("kind == 'round_trip' and outcome == 'done'")
    if trial.protocol == "probe":
        exact = (returns.delivered_ns - returns.due_ns).max() / 1e6
        assert abs(trial.round_trip_max_ms - exact) <= exact / 1000, (trial.point, exact)
    samples = samples.query("kind == 'message'")
    delivered = samples.dropna(subset="delivered_ns").sort_values("order")
    lost = len(samples) - len(delivered)
    assert (len(samples), lost) == (trial.expected, trial.undelivered), trial.point

    latency_ms = (delivered.delivered_ns - delivered.due_ns) / 1e6
    for name, share in {"p50": 0.5, "p90": 0.9, "p99": 0.99, "p999": 0.999, "max": 1}.items():
        exact = numpy.quantile(latency_ms, share, method="inverted_cdf")
        stored = getattr(trial, f"latency_{name}_ms")
        # The histogram keeps three digits.
        assert abs(stored - exact) <= exact / 1000 + 0.001, (trial.point, name, stored, exact)

    is_reordered = delivered.is_reordered.astype(bool)
    if trial.protocol in ("probe", "command"):
        # RFC 4737, against each sender's order.
        highest = delivered.groupby(["from", "to"]).sequence.cummax()
        differing = delivered[is_reordered != (delivered.sequence < highest)]
        # The window's last messages can also be overtaken by later ones, which have no rows.
        assert differing.is_reordered.all(), trial.point
        assert (differing.due_ns > samples.due_ns.max() - 100e6).all(), trial.point
    assert abs(is_reordered.mean() - trial.reordered) < 1e-5, (trial.point, is_reordered.mean())
    print(trial.protocol, is_reordered.sum(), lost)
