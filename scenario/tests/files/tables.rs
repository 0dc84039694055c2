//! Traces and matrices.

use paddlebench_model::StageId;
use paddlebench_scenario::{Scenario, Source};
use serde_json::{Value, json};

use crate::assert_says;

const TRACE: &str =
    "time_s,delay_ms,loss_percent,bandwidth_kbit\n0,20.5,0,2000\n0.5,,1.5,0\n1.25,40,,1000\n";
const MATRIX: &str = "from,São Paulo,東京\nSão Paulo,,260.5\n東京,262,1.5\n";

fn read(key: &str, csv: impl AsRef<[u8]>) -> Result<Value, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("t.csv"), csv).unwrap();
    let text = format!(
        "hosts: {{ a: {{ region: são-paulo }}, b: {{ region: 東京 }} }}\nnetworks: {{ n: {{ {key}: t.csv }} }}
workloads: [{{ protocol: probe }}]"
    );
    let source = Source::new(&folder.path().join("s.yaml").to_string_lossy(), text.as_bytes());
    let scenario = Scenario::parse(&source).map_err(|error| error.to_string())?;
    assert_eq!(
        Scenario::from_json("stored", &scenario.to_json()).unwrap().networks,
        scenario.networks
    );
    Ok(scenario.to_json()["networks"]["n"][key].take())
}

#[test]
fn a_trace_keeps_empty_cells_and_loses_all_with_no_bandwidth() {
    let rows = json!([
        { "time": "0ms", "delay": "20.5ms", "loss": "0%", "bandwidth": "2Mbit" },
        { "time": "500ms", "delay": "20.5ms", "loss": "100%", "bandwidth": "2Mbit" },
        { "time": "1250ms", "delay": "40ms", "loss": "1.5%", "bandwidth": "1Mbit" },
    ]);
    assert_eq!(read("trace", TRACE), Ok(rows.clone()));
    for same in [
        "Time,RTT,Loss,Bandwidth\n0s,41 ms,0,2 Mbit/s\n500ms,,1.5%,0\n1.25s,0.08s,,1Mbit\n",
        "time,delay,loss,bandwidth\n0,20500us,0,2Mbit\n0.5s,,1.5%,0\n1.25s,40000µs,,1Mbit\n",
        "time_s;delay_ms;loss_percent;bandwidth_kbit\n0;20,5;0;2 000\n0,5;;1,5;0\n1,25;40;;1\u{202f}000,0\n",
        "time_s;delay_ms;loss_percent;bandwidth_kbit\n0;20.500;0;2000\n0.500;;1.500;0\n1.250;40;;1000\n",
        "time_s,delay_ms,loss_%,bandwidth_kbit,Notes\n0,20.5,0,2000,4G\n0.5,,1.5,0,\"a tunnel,\nthen rain\"\n1.25,40,,1000\n",
        "timestamp (ms),Delay [ms],loss_fraction,bandwidth (Mbit/s)\n1766000000000,20.5,0,2\n1766000000500,,0.015,0\n1766000001250,40,,1\n",
    ] {
        assert_eq!(read("trace", same), Ok(rows.clone()));
    }
}

#[test]
fn a_matrix_has_rows_as_sources_and_a_default_inside_a_region() {
    let expected = json!({ "são-paulo": { "são-paulo": "2ms", "東京": "260.5ms" }, "東京": { "são-paulo": "262ms", "東京": "1.5ms" } });
    let with_units = MATRIX.replace("260.5", "0.2605s").replace("262", "262 ms");
    for same in [MATRIX, &with_units.replace("1.5", "1500us"), &with_units.replace("1.5", "1500µs")]
    {
        assert_eq!(read("regions", same), Ok(expected.clone()));
    }
    for same in [
        "RTT (µs),São Paulo,東京\nSão Paulo,,260500\n東京,262000,1500\n",
        "RTT in seconds\nfrom,São Paulo,東京\nSão Paulo,,0.2605\n東京,0.262,1.5ms\n",
        &format!("Over 30 seconds, from a lab in US\n{MATRIX}"),
    ] {
        assert_eq!(read("regions", same), Ok(expected.clone()));
    }
}

#[test]
fn a_matrix_may_be_one_way_in_long_form_or_in_markdown_and_zero_is_not_measured() {
    let expected = read("regions", "from,São Paulo,東京\nSão Paulo,,260\n東京,262,\n");
    for same in [
        "One-way delay (ms),São Paulo,東京\nSão Paulo,,130\n東京,131,\n",
        "One way latency\nfrom,São Paulo,東京\nSão Paulo,,130\n東京,131,\n",
        "from,to,rtt_ms\nSão Paulo,東京,260\n東京,São Paulo,262\n",
        "dst;samples;src;owd_us\n東京;40;São Paulo;130000\nSão Paulo;38;東京;131000\n",
        "# Pings\n\n| | **São Paulo** | **東京** |\n|:--|--:|--:|\n| **São Paulo** | - | 260 ms |\n| **東京** | 262 | - |\n",
    ] {
        assert_eq!(read("regions", same), expected, "{same}");
    }
    let one_measured = read("regions", "from,São Paulo,東京\nSão Paulo,,0\n東京,262,\n").unwrap();
    assert_eq!(one_measured["são-paulo"]["東京"], "262ms");
    for (csv, said) in [
        ("from,São Paulo,東京\nSão Paulo,0,0\n東京,0,0\n", "東京"),
        ("from,to,delay_ms\nSão Paulo,東京,260\n", "`rtt_ms` or `one_way_ms`"),
        ("von,nach,ms\nSão Paulo,東京,etwa 260\n東京,São Paulo,262\n", "t.csv:2:3"),
    ] {
        assert_says(&read("regions", csv).unwrap_err(), &[said]);
    }
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    for (key, clean) in [("trace", TRACE), ("regions", MATRIX)] {
        let european = clean.replace(',', ";").replace('.', ",");
        let quoted = |line: &str| {
            format!("\"{}\"\n", line.replace('.', "·").replace(',', "\",\"").replace('·', ","))
        };
        let texts = [
            format!("\u{feff}{clean}"),
            clean.replace('\n', "\r\n"),
            clean.replace('\n', "  \n").replace(',', ", "),
            clean.replace('\n', "\n\n,,\n"),
            clean.replace('\n', ",,\n"),
            clean.replace('\n', ",a note\n"),
            clean.replace(',', "\t"),
            clean.lines().map(|line| format!(",{line}\n")).collect(),
            clean.lines().map(quoted).collect(),
            format!("Measured on Monday, at home\n\n{clean}"),
            format!("sep=;\nMessung;;\n{european}"),
            european,
        ];
        let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for variant in texts.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(
                read(key, &variant),
                read(key, clean),
                "{}",
                String::from_utf8_lossy(&variant)
            );
        }
    }
}

#[test]
fn a_bad_table_is_blamed_by_its_own_line() {
    for (csv, said) in [
        ("time_s,delay\n0,40\n", ["t.csv:1:2", "`delay_ms`"]),
        ("time_s,delay_ms,los\n0,40,1\n", ["t.csv:1:3", "`loss`"]),
        ("time_s,delay_ms\n0,40\n\n2,40\n1,40\n", ["t.csv:5:1", "sort"]),
        ("time_s,delay_ms\n0,40,5\n", ["t.csv:2:3", "more cells"]),
        ("time_s;delay_ms\n0,5;1.200\n", ["t.csv:2:2", "`1200` or `1,200`"]),
        ("time_s;bandwidth_kbit\n0;8.000\n1;2.000\n", ["t.csv:2:2", "`8000` or `8,000`"]),
        ("time_s\tbandwidth_kbit\n0,5\t8.000\n", ["t.csv:2:2", "`8000` or `8.0000`"]),
        ("time_s\tbandwidth_kbit\n0\t8.000\n1\t950\n", ["t.csv:2:2", "`8000` or `8.0000`"]),
        ("time_ms;delay_ms\n1,76667E+12;20\n1,76667E+12;300\n", ["t.csv:3:1", "of its own"]),
        ("time_s,delay_ms\n2,20\n1,30\n", ["t.csv:3:1", "sort"]),
        ("time_s,delay_ms,notes\n0,20,\"5 inch\n1,30,x\n", ["t.csv:2:3", "quote"]),
        ("time_s,rtt_min\n0,1\n", ["t.csv:1:2", "`rtt_ms`"]),
        ("time_s,delay_ms\n0,40 50\n", ["t.csv:2:2", "two ways"]),
        ("time_s,delay_ms,Delay_ms\n0,40,50\n", ["t.csv:2:3", "twice"]),
        ("time_s,delay_ms\n0,x\n1,-4\n", ["t.csv:2:2", "t.csv:3:2"]),
        ("time_s,delay_ms\n#N/A,40\n1,40\n", ["t.csv:2:1", "#N/A"]),
        ("0,40\n", ["t.csv:", "no header"]),
    ] {
        assert_says(&read("trace", csv).unwrap_err(), &said);
    }
    for (csv, said) in [
        ("from;São Paulo;東京\nSão Paulo;;1.200\n東京;262;\n", ["t.csv:2:3", "two ways"]),
        ("from,São Paulo,東京\nSão Paulo,,1\n東京,2,\n東京,3,\n", ["t.csv:4:2", "twice"]),
        ("from,São Paulo,東京,東京\nSão Paulo,,1,2\n東京,2,,\n", ["t.csv:2:4", "twice"]),
        ("from,São Paulo,東京\nSão Paulo,,\"1,200\"\n東京,262,\n", ["t.csv:2:3", "two ways"]),
        ("from,São Paulo,東京\nSão Paulo,,-1\n東京,-2,\n", ["t.csv:2:3", "t.csv:3:2"]),
    ] {
        assert_says(&read("regions", csv).unwrap_err(), &said);
    }
}

#[test]
fn a_region_may_be_called_na_and_no_other_loss_lifts_a_traces_outage() {
    let renamed = |text: String| text.replace("東京", "NA");
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("m.csv"), renamed(MATRIX.to_owned())).unwrap();
    std::fs::write(folder.path().join("t.csv"), TRACE).unwrap();
    let text = "hosts: { a: { region: São Paulo }, b: { region: NA } }\nworkloads: [{ protocol: probe }]
networks: { n: { regions: m.csv, trace: t.csv, links: [{ from: b, loss: { rate: 80%, burst: 4 } }] } }";
    let scenario =
        Scenario::parse(&Source::new(&folder.path().join("s").to_string_lossy(), text.as_bytes()))
            .unwrap();
    let (links, hosts) =
        (scenario.networks[0].spec(&scenario.hosts), Vec::from_iter(scenario.hosts.ids()));
    assert_eq!(links.path(hosts[1], hosts[0]).delay.as_micros(), 131_000 + 20_500);
    assert_eq!(links.stage(StageId::Path(hosts[1], hosts[0])).schedule[0].1.loss.fraction(), 1.0);
}

#[test]
fn a_matrix_may_be_json() {
    let map = json!({ "São Paulo": { "São Paulo": null, "東京": 260.5 }, "東京": { "São Paulo": 262, "東京": 1.5 } });
    let pairs = [("São Paulo", "東京", 260.5), ("東京", "São Paulo", 262.0), ("東京", "東京", 1.5)];
    let records = |key: &str, scale: f64| {
        Value::from_iter(
            pairs.map(|(from, to, ms)| json!({ "src": from, "dst": to, key: ms * scale })),
        )
    };
    for same in [
        json!({ "metadata": { "percentile": "p_50", "unit": "milliseconds" }, "data": map }),
        map,
        records("rtt_ms", 1.0),
        json!({ "unit": "us", "rows": records("latency", 1e3) }),
        json!({ "one_way": records("ms", 0.5) }),
    ] {
        assert_eq!(read("regions", same.to_string()), read("regions", MATRIX), "{same}");
    }
    let two = json!({ "p50": { "a": { "b": 1 } }, "p99": { "a": { "b": 2 } } });
    assert_says(&read("regions", two.to_string()).unwrap_err(), &["no single matrix"]);
}

#[test]
fn a_row_must_be_spelt_as_its_column_is() {
    let misspelt = MATRIX.replace("\n東京", "\nTokyo");
    assert_says(&read("regions", misspelt).unwrap_err(), &["t.csv:3", "`Tokyo` matches no column"]);
    let misspelt = json!({ "São Paulo": { "São Paulo": 1, "東京": 260 }, "Tokyo": { "São Paulo": 99, "東京": 1 } });
    assert_says(
        &read("regions", misspelt.to_string()).unwrap_err(),
        &["`Tokyo` matches no column"],
    );
    assert!(read("regions", "from,São Paulo,東京\n東京,262,\nParis,200,220\n").is_ok());
}
