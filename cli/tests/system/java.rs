use crate::rig::TestDir;

#[test]
#[ignore = "needs Java's HdrHistogram"]
fn javas_log_processor_gives_the_percentiles_of_the_csv() {
    let dir = TestDir::with_fixture();
    // A log that this build wrote, beside the stored one.
    dir.write("s.yaml", &[crate::rig::ASYMMETRIC, "workloads: [{ protocol: arrow }]\n"].concat());
    dir.run("run s.yaml --backend sim --out new").assert_exit_code(0);
    for (folder, trial) in [("new", 1), ("old", 2), ("old", 23)] {
        let processor =
            "java -cp /usr/share/java/hdrhistogram.jar org.HdrHistogram.HistogramLogProcessor";
        dir.sh(&format!("{processor} -i {folder}/latency.hlog -tag trial-{trial} -csv -o java"));
        let log = dir.read("java");
        let totals: Vec<f64> = log
            .lines()
            .last()
            .unwrap()
            .split(',')
            .skip(5)
            .map(|cell| cell.parse().unwrap())
            .collect();
        let [count, p50, p90, p99, p999, _, max] = totals[..] else { panic!("{log}") };
        let row = &dir.trials(folder)[trial - 1];
        row.has("delivered", count..=count);
        for (name, java) in [("p50", p50), ("p90", p90), ("p99", p99), ("p999", p999), ("max", max)]
        {
            row.has(&format!("latency_{name}_ms"), java - 0.001..java + 0.001);
        }
    }
}
