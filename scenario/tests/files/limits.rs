use crate::{assert_says, refusal, with};

#[test]
fn hosts_trials_rate_and_duration_have_limits() {
    let base = with("", "protocol: probe, transport: [tcp, udp]");
    for text in [
        base.replace("hosts: 3", "hosts: 1000000000"),
        base.clone() + "repeats: 60000",
        base.clone() + "tick_rate: 1000kHz",
        base.clone() + "duration: 1e30s",
    ] {
        assert_says(&refusal(text), &["limit"]);
    }
}

#[test]
fn a_sweep_is_counted_before_it_is_expanded() {
    let list = format!("{:?}", (2..2000).collect::<Vec<_>>());
    let options =
        ["players", "queue_limit", "max_degree", "input_size"].map(|key| format!("{key}: {list}"));
    assert_says(
        &refusal(with("", &format!("protocol: arrow, {}", options.join(", ")))),
        &["limit"],
    );
}

#[test]
fn aliases_and_nesting_cannot_blow_up() {
    let mut text = "a0: &a0 [x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..12 {
        text +=
            &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 8].join(", "));
    }
    assert_says(&refusal(text), &["limits"]);
    assert_says(&refusal(format!("hosts: {}{}", "[".repeat(100), "]".repeat(100))), &["limits"]);
}

#[test]
fn links_that_would_take_long_to_work_out_are_refused() {
    let entries =
        |entry: &dyn Fn(usize) -> String| (1..=1000).map(entry).collect::<Vec<_>>().join(", ");
    for network in [
        format!("schedule: [{}]", entries(&|n| format!("{{ at: {n}s, outage: h{n} }}"))),
        format!(
            "links: [{}]",
            entries(&|n| format!("{{ to: h{n}, delay: {n}us }}, {{ from: h{n}, loss: 1% }}"))
        ),
        format!(
            "access: [{}]",
            entries(&|n| format!(
                "{{ hosts: h{n}, preset: dsl }}, {{ preset: wifi }}, {{ preset: 4g }}"
            ))
        ),
    ] {
        assert_says(
            &refusal(with(&network, "protocol: probe").replace("hosts: 3", "hosts: 1024")),
            &["limit"],
        );
    }
}

#[test]
fn an_endless_file_is_refused_at_the_limit_of_size() {
    let refusal = paddlebench_scenario::Source::read("/dev/zero".as_ref()).unwrap_err();
    assert_says(&refusal.to_string(), &["/dev/zero", "limit of 4 MiB"]);
}
