//! JSON Schemas, for editors. They offer the usual spelling of each key, although the readers
//! accept more. Each object is built from the same list of keys that its reader uses.

use paddlebench_model::{CrossTraffic, IpVersions, Jitter};
use paddlebench_netcode::{OptionKind, OptionSpec};
use serde_json::{Value, json};
use strum::VariantNames;

use crate::network::{access, endpoints, gateway, schedule, settings, trace};
use crate::program::rules;
use crate::sweep::{RANGE_KEYS, STORED_KEY};
use crate::{WorkloadKind, budget, hosts, inventory, limits, network, program, scenario};

/// The JSON Schema of scenario files.
pub fn scenario() -> Value {
    let mut schema = object(scenario::KEYS, top);
    schema["required"] = json!(["networks"]);
    titled("paddlebench scenario", schema)
}

/// The JSON Schema of inventory files.
pub fn inventory() -> Value {
    let machine = object(inventory::native::KEYS, |key| match key {
        "ssh" => text("As `ssh` takes it", &["user@vm.example.com"]),
        "address" => {
            text("The address that the other hosts use to reach this one", &["203.0.113.10"])
        }
        "agent_binary" => text("The agent for this machine's architecture", &[]),
        "node_selector" => described("Labels that the pod's node must have", named(name())),
        "cpu" => text("The pod's request", &["500m"]),
        "memory" => text("The pod's request and limit", &["256Mi"]),
        _ => text("Pins the pod by this well-known label", &[]),
    });
    let hosts = named(json!({ "anyOf": [{ "type": "string" }, machine] }));
    let schema = object(inventory::native::TOP_KEYS, |key| match key {
        "hosts" => hosts.clone(),
        "networks" => {
            described("By network, the hosts that are other machines there", named(hosts.clone()))
        }
        "identity_file" => text("The private key to log in with", &["id_ed25519"]),
        "known_hosts" => text("The file of the host keys to accept", &["known_hosts"]),
        _ => top(key),
    });
    titled("paddlebench inventory", schema)
}

use crate::compose;

fn top(key: &str) -> Value {
    match key {
        "hosts" => {
            let host = object(hosts::KEYS, of_program);
            let count = json!({ "type": "integer", "minimum": 0, "maximum": limits::HOSTS });
            described(
                "A number, a list of names, or a map",
                json!({ "anyOf": [count, list(name()), named(host)] }),
            )
        }
        "networks" => {
            let network = object(&[settings::KEYS, network::KEYS].concat(), of_network);
            described(
                "The networks by name. The others are compared with the first",
                named(network),
            )
        }
        "workloads" => described(
            "What to run",
            some(
                json!({ "anyOf": WorkloadKind::all().into_iter().map(workload).collect::<Value>() }),
            ),
        ),
        "version" => described("Of this format", json!({ "const": scenario::VERSION })),
        "name" => text("Names the results folder", &[]),
        "tick_rate" => swept(text("Inputs per player and second", &["60Hz"])),
        "warmup" => text("Played, not recorded", &["1s"]),
        "duration" => text("The length of the measurement window", &["5s"]),
        "drain" => text("How long to wait after the window for messages still in flight", &["2s"]),
        "ip" => described(
            "The versions of IP that the hosts use",
            json!({ "enum": IpVersions::VARIANTS }),
        ),
        "countdown" => text("The pause before a serve", &["3s"]),
        "repeats" => described(
            "Of each trial; `auto` adds more until the budgets are decided",
            json!({ "anyOf": [{ "type": "integer", "minimum": 1 }, { "const": "auto" }] }),
        ),
        "seed" => {
            described("Of phases, bots and shaping", json!({ "type": "integer", "minimum": 0 }))
        }
        "validity" => described(
            "Limits on the harness's own error, beyond which a trial is invalid",
            object(scenario::VALIDITY_KEYS, |_| text("A time", &["5ms"])),
        ),
        "budgets" => {
            let bound = text(
                "A bound on a metric",
                &["latency_p99 < 400ms", "latency_p50 < baseline + 10%"],
            );
            let selector = described("The trials that this budget applies to", named(some(name())));
            let budget =
                object(
                    budget::KEYS,
                    |key| if key == "where" { selector.clone() } else { bound.clone() },
                );
            described(
                "Limits on the results. They decide the exit code",
                some(json!({ "anyOf": [bound, budget] })),
            )
        }
        "directory" => text("The folder that programs and `files` are relative to", &[]),
        _ => of_program(key),
    }
}

fn of_network(key: &str) -> Value {
    let entries =
        |own: &[&str]| some(object(&[own, endpoints::KEYS, settings::KEYS].concat(), of_entry));
    match key {
        "links" => described("Exceptions. A later entry wins, key by key", entries(&["trace"])),
        "schedule" => {
            described("Events, by their time from the start of the window", entries(schedule::KEYS))
        }
        "access" => {
            let entry = json!({ "anyOf": [some(presets()), object(&[access::KEYS, settings::KEYS].concat(), of_entry)] });
            described(
                "The hosts' own links",
                json!({ "anyOf": [entry, list(entry.clone()), named(entry.clone())] }),
            )
        }
        "regions" => described(
            "`azure`, or a CSV file of round trips",
            json!({ "type": ["string", "object"], "examples": ["azure"] }),
        ),
        _ => of_entry(key),
    }
}

fn of_entry(key: &str) -> Value {
    let is_swept = settings::KEYS.contains(&key)
        || ["rate", "burst", "preset", "up", "down", "for", "spike"].contains(&key);
    if is_swept { swept(one_of_entry(key)) } else { one_of_entry(key) }
}

fn one_of_entry(key: &str) -> Value {
    match key {
        STORED_KEY => {
            described("Its place in its grid, as results folders store it", named(name()))
        }
        "delay" => text("One way", &["40ms"]),
        "rtt" => text("There and back", &["80ms"]),
        "jitter" => text("The delay's standard deviation", &["4ms"]),
        "distribution" => described(
            "Of the jitter: a name, or the delay at `min`, `max` and percentiles such as `p99`",
            json!({ "anyOf": [{ "enum": Jitter::NAMED.map(Jitter::name) }, named(text("A delay", &["12ms"]))] }),
        ),
        "dwell" => {
            text("How long each drawn delay lasts. With 0, each packet draws its own", &["100ms"])
        }
        "reorder" => described("Whether jitter may reorder packets", json!({ "type": "boolean" })),
        "loss" => described(
            "A share, or a rate and a burst",
            json!({ "anyOf": [one_of_entry("rate"), object(settings::LOSS_KEYS, of_entry)] }),
        ),
        "rate" => text("The share of packets that is lost", &["1%"]),
        "burst" => described(
            "The mean number of packets lost in a row",
            json!({ "type": "number", "minimum": 1 }),
        ),
        "duplicate" => text("The share of packets that is duplicated", &["1%"]),
        "bandwidth" => text("Of IP bytes", &["20Mbit"]),
        "queue" => text("What the bottleneck holds: packets, or a time", &["100", "200ms"]),
        "mtu" => text("The largest IP packet that passes, in bytes", &["1400"]),
        "blackhole" => described(
            "Whether a larger one is dropped with no ICMP error",
            json!({ "type": "boolean" }),
        ),
        "corrupt" => text("The share of packets that get one bit flipped", &["0.1%"]),
        "aqm" => {
            described("What manages the bottleneck's queue", json!({ "enum": settings::AQMS }))
        }
        "ecn" => described(
            "Whether it marks packets instead of dropping them",
            json!({ "type": "boolean" }),
        ),
        "nat" => described(
            "The NAT that the host is behind",
            json!({ "anyOf": [one_of_entry("kind"), object(gateway::NAT_KEYS, of_nat)] }),
        ),
        "kind" => described("How it maps and filters", json!({ "enum": gateway::nat_kinds() })),
        "block" => described("What the host's firewall drops", json!({ "enum": gateway::BLOCKS })),
        "cross_traffic" => described(
            "A bulk TCP transfer that shares the link",
            json!({ "enum": CrossTraffic::VARIANTS }),
        ),
        "rebind" => described("The hosts whose NATs forget their mappings", some(name())),
        "trace" => described(
            "A file of delay, loss or bandwidth over time",
            json!({ "anyOf": [{ "type": ["string", "array"] }, object(trace::KEYS, of_entry)] }),
        ),
        "file" => text("A table, a Mahimahi trace, or pings with timestamps", &["trace.csv"]),
        "columns" => described(
            "What each column holds, or the titles of those to use, or a title for each meaning",
            json!({ "type": ["array", "object"] }),
        ),
        "loop" => described(
            "Whether it starts again at its end, or after what time",
            json!({ "type": ["boolean", "string"] }),
        ),
        "start" => text("How far into the trace the window begins", &["30s"]),
        "rows" => described(
            "The settings from each `time` on, in place of a file",
            json!({ "type": "array" }),
        ),
        "slots" => text("A Mahimahi trace's slots, as results folders store them", &[]),
        "between" | "from" | "to" | "hosts" => {
            described("A host or a role, or several", some(name()))
        }
        "mix" => {
            described("Presets, each with its share of the hosts", named(text("A share", &["50%"])))
        }
        access::LABEL_KEY => {
            described("The preset that was dealt, as results folders store it", presets())
        }
        "preset" => described("An illustrative access link", presets()),
        "up" | "down" => described(
            "A bandwidth, or settings",
            json!({ "anyOf": [one_of_entry("bandwidth"), object(&[settings::KEYS, &["trace"]].concat(), of_entry)] }),
        ),
        "at" => text("The event's time, from the start of the measurement window", &["2s"]),
        "for" => {
            text("How long the event lasts. Without it, the event lasts until `heal`", &["500ms"])
        }
        "name" => text("The event's label in the timeline", &[]),
        "spike" => text("Adds to the delay", &["150ms"]),
        "outage" => described("`true`, or the hosts that are cut off", some(name())),
        "partition" => described("Groups that cannot reach each other", some(some(name()))),
        "heal" => described("Ends all earlier events on links", json!({ "const": true })),
        "kill" => described("The hosts whose programs are killed, or a role", some(name())),
        "restart" => described("The hosts whose programs start again, or a role", some(name())),
        "pause" => {
            described("The hosts whose programs are stopped `for` a time, or a role", some(name()))
        }
        "role" => described("Limits a fault on hosts to this role", name()),
        _ => Value::Null,
    }
}

fn of_nat(key: &str) -> Value {
    match key {
        "timeout" => text("After this long with nothing sent, a mapping expires", &["30s"]),
        "tcp_timeout" => text("The same for an established TCP connection", &["5min"]),
        "name" => text("Hosts whose NATs have the same name share one", &[]),
        "hairpin" => described(
            "Whether its hosts reach each other at its public address",
            json!({ "type": "boolean" }),
        ),
        _ => one_of_entry(key),
    }
}

fn workload(kind: WorkloadKind) -> Value {
    let keys = crate::workload::keys(kind);
    let of_compose = [compose::workload::KEY].into_iter().filter(|_| kind.is_programs());
    let keys = Vec::from_iter(keys.into_iter().chain(of_compose.clone()));
    let mut schema =
        object(&keys, |key| match (key, kind.options().find(|spec| spec.key == key)) {
            (_, Some(spec)) => described("A list or a range is a sweep", swept(option(spec))),
            ("tick_rate", _) => top(key),
            ("protocol", _) => json!({ "const": kind.name() }),
            ("name", _) => text("By default, the protocol's", &[]),
            ("headline", _) => text("The metric that its results lead with", &["packet_gap_p99"]),
            _ => of_program(key),
        });
    let one_of = ["protocol"].into_iter().chain(of_compose).map(|key| json!({ "required": [key] }));
    (schema["type"], schema["anyOf"]) = (json!("object"), one_of.collect());
    schema
}

fn option(spec: &OptionSpec) -> Value {
    match spec.kind {
        OptionKind::Count { min, max } => {
            json!({ "type": "integer", "minimum": min, "maximum": max })
        }
        OptionKind::Bytes => text("A size", &["64B"]),
        OptionKind::Time => text("A time", &["100ms"]),
        OptionKind::TimeOr(rules) => text("A time, or a rule", &[&["100ms"], rules].concat()),
        OptionKind::Rate => text("A rate", &["20Hz"]),
        OptionKind::Switch => json!({ "enum": [true, false, "on", "off"] }),
        OptionKind::Word(words) => json!({ "enum": words }),
        OptionKind::Host => name(),
        OptionKind::Tree(words) => json!({ "anyOf": [{ "enum": words }, list(list(name()))] }),
    }
}

fn of_program(key: &str) -> Value {
    match key {
        "command" => described("A line or a list of words. No shell runs it", some(name())),
        "env" => described("Its variables", named(swept(name()))),
        "params" => described("Values for `${name}` in its commands", named(swept(name()))),
        "image" => text("Where hosts are containers", &["python:3.12"]),
        "artifacts" => {
            described("Files that it writes, to keep in the results folder", some(name()))
        }
        "files" => {
            described("Files to copy into the programs' working folder on each host", some(name()))
        }
        "roles" => described(
            "Programs by name",
            named(object(&[program::KEYS, program::ROLE_KEYS].concat(), of_program)),
        ),
        "ready" => described(
            "When a plain program is ready",
            json!({ "anyOf": [{ "enum": ["started", "healthy"] }, object(rules::READY_KEYS, of_program)] }),
        ),
        "tcp" | "udp" => described(
            "A port that it opens",
            json!({ "type": "integer", "minimum": 1, "maximum": 65_535 }),
        ),
        "log" | "regex" => text("A regular expression, matched against each line of output", &[]),
        "http" => text("A URL that it answers", &["http://localhost:8080/health"]),
        "file" => text("A JSON file that it writes", &["summary.json"]),
        "pointer" => text("Where in that file the number is", &["/metrics/http_req_duration/med"]),
        "exit_codes" => described(
            "Exit codes that are no failure",
            some(json!({ "type": "integer", "minimum": 0, "maximum": 255 })),
        ),
        "after_start" => described("Roles that must have started first", some(name())),
        compose::workload::KEY => {
            described("Compose files, whose services are the roles", some(name()))
        }
        "unit" => text("Of the samples", &["ms"]),
        "region" => text("For `regions`", &["east-us"]),
        hosts::CROWD_KEY => {
            text("The role whose `count` made it, as results folders store it", &[])
        }
        "count" => swept(described(
            "Gives the role so many hosts of its own",
            json!({ "type": "integer", "minimum": 1, "maximum": limits::HOSTS }),
        )),
        "join" => text("Spreads the starts of the role's hosts over this time", &["5s"]),
        "after" => described("Roles that must be ready first", some(name())),
        "until" => described(
            "It starts with the window, which ends when it exits",
            json!({ "const": "exit" }),
        ),
        "every" => swept(text("Runs the command on this schedule", &["100ms"])),
        "timeout" => text("For each call of `every`", &["5s"]),
        "default" => described(
            "The sample of a program or a call that prints none",
            json!({ "type": "number" }),
        ),
        "extract" => described(
            "Custom metrics by name. Each match in the output is a sample",
            named(
                json!({ "anyOf": [of_program("regex"), object(rules::EXTRACT_KEYS, of_program)] }),
            ),
        ),
        _ => of_entry(key),
    }
}

fn object(keys: &[&str], property: impl Fn(&str) -> Value) -> Value {
    let properties: Value = keys.iter().map(|key| (*key, property(key))).collect();
    json!({ "type": ["object", "null"], "properties": properties, "additionalProperties": false })
}

fn titled(title: &str, mut schema: Value) -> Value {
    (schema["$schema"], schema["title"]) =
        ("http://json-schema.org/draft-07/schema#".into(), title.into());
    schema
}

fn described(description: &str, mut schema: Value) -> Value {
    schema["description"] = description.into();
    schema
}

fn text(description: &str, examples: &[&str]) -> Value {
    json!({ "description": description, "type": ["string", "number"], "examples": examples })
}

/// `no` and `1` are names too.
fn name() -> Value {
    json!({ "type": ["string", "number", "boolean"] })
}

fn presets() -> Value {
    json!({ "enum": access::PRESETS.iter().map(|(name, _)| *name).collect::<Value>() })
}

fn list(item: Value) -> Value {
    json!({ "type": "array", "items": item })
}

/// A schema for one `item`, or a list of them.
fn some(item: Value) -> Value {
    json!({ "anyOf": [list(item.clone()), item] })
}

/// A schema for one `value`, or a sweep of them.
fn swept(value: Value) -> Value {
    let mut range = object(RANGE_KEYS, |_| name());
    (range["type"], range["required"]) = (json!("object"), json!(RANGE_KEYS));
    let mut schema = json!({ "anyOf": [value, list(value.clone()), range] });
    if let Some(description) = value.get("description") {
        schema["description"] = description.clone();
    }
    schema
}

fn named(value: Value) -> Value {
    json!({ "type": "object", "additionalProperties": value })
}
