//! Inventories that were written for Ansible, or by Terraform.

use paddlebench_scenario::{Inventory, Source};
use proptest::prelude::*;
use serde_json::json;

use crate::assert_says;

fn parse(text: &str) -> Result<Inventory, String> {
    Inventory::parse(&Source::new("hosts", text.as_bytes())).map_err(|error| error.to_string())
}

/// A line for each host: its name, its destination and ssh's other arguments.
fn describe(text: &str) -> Vec<String> {
    let inventory = parse(text).unwrap();
    let line = |host: String| {
        let ssh = inventory.machine(&host).unwrap().ssh.clone().unwrap();
        [&[host.clone(), ssh], inventory.ssh_arguments(&host)].concat().join(" ")
    };
    inventory.hosts().into_iter().map(line).collect()
}

fn terraform(outputs: &[(&str, serde_json::Value)]) -> String {
    let output = |(name, value): &(&str, _)| {
        (name.to_string(), json!({ "sensitive": false, "type": "any", "value": value }))
    };
    serde_json::to_string_pretty(&serde_json::Value::from_iter(outputs.iter().map(output))).unwrap()
}

const INI: &str = r#"
; The control node is no host.
localhost ansible_connection=local
lone.example:2200

[web]   # the front end
web[08:10:2].example
h1 ansible_host=203.0.113.1 ansible_user=own  # a comment
[db]
h2 ansible_ssh_host=203.0.113.2 ansible_port=2222 note="two words"
h1
[site:children]
web
db
[site:vars]
ansible_user = site
ansible_ssh_common_args='-o ProxyJump=jump.example'
[web:vars]
ansible_user="web"
[all:vars]
ansible_user=anyone
unused={{ a template }}
"#;

const YAML: &str = "
all:
  vars: { ansible_user: anyone, unused: '{{ a template }}', list: [1] }
  hosts:
    localhost: { ansible_connection: local }
    lone.example:2200:
site:
  vars: { ansible_user: site, ansible_ssh_common_args: -o ProxyJump=jump.example }
  children:
    web:
      vars: { ansible_user: web }
      hosts:
        web[08:10:2].example:
        h1: { ansible_host: 203.0.113.1, ansible_user: own }
    db:
      hosts:
        h2: { ansible_ssh_host: 203.0.113.2, ansible_port: 2222 }
        h1:
";

#[test]
fn ansibles_ini_and_yaml_give_the_same_machines() {
    let expected = [
        "lone.example ssh://anyone@lone.example:2200",
        "web08.example web@web08.example -o ProxyJump=jump.example",
        "web10.example web@web10.example -o ProxyJump=jump.example",
        "h1 own@203.0.113.1 -o ProxyJump=jump.example",
        "h2 ssh://site@203.0.113.2:2222 -o ProxyJump=jump.example",
    ];
    for text in [INI, YAML] {
        assert_eq!(describe(text), expected);
        assert_eq!(describe(&format!("\u{feff}{}", text.replace('\n', " \r\n"))), expected);
    }
    assert_eq!(
        describe("203.0.113.1\nb.example\n"),
        ["203.0.113.1 203.0.113.1", "b.example b.example"]
    );
}

#[test]
fn the_listing_of_ansible_inventory_reads_too() {
    let listing = json!({
        "_meta": { "hostvars": { "a": { "ansible_host": "203.0.113.1" } }, "profile": "any" },
        "all": { "children": ["ungrouped", "web"] },
        "web": { "hosts": ["b", "a"] },
    });
    assert_eq!(describe(&listing.to_string()), ["b b", "a 203.0.113.1"]);
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (line, part) in [
        ("[web:var]", "not a section"),
        ("h2 ansible_host", "expected `key=value`"),
        ("ansible_user=me", "is not a host"),
        ("h2 note='open", "quote is not closed"),
        ("h2 ansible_port=ssh", "`ssh`"),
        ("h2 ansible_host='{{ ip }}'", "templates"),
        ("h2 ansible_host=-oProxyCommand=x", "more than a destination"),
        ("vm[3:1]", "malformed range"),
        ("vm[0:999][0:999]", "more than"),
    ] {
        assert_says(&parse(&format!("[web]\nh1\n{line}")).unwrap_err(), &["hosts:3:", part]);
    }
    assert_says(&parse("[web]\n").unwrap_err(), &["there is no host"]);
    assert_says(&parse("hosts:\n  h1: [a\n").unwrap_err(), &["not valid YAML"]);
    assert_says(&parse("host: { h1: a.example }").unwrap_err(), &["did you mean `hosts`"]);
}

#[test]
fn terraforms_outputs_are_taken_only_where_the_choice_is_plain() {
    let (public, private) =
        (json!(["203.0.113.1", "203.0.113.2"]), json!(["10.0.0.1", "10.0.0.2"]));
    let listed = terraform(&[
        ("private_ips", private.clone()),
        ("public_ips", public.clone()),
        ("nat_public_ips", json!(["203.0.113.9"])),
        ("ssh_user", json!("admin")),
    ]);
    assert_eq!(describe(&listed), ["h1 admin@203.0.113.1", "h2 admin@203.0.113.2"]);
    let own = terraform(&[
        ("ips", public.clone()),
        ("paddlebench", json!({ "hosts": { "a": "me@a.example" } })),
    ]);
    assert_eq!(describe(&own), ["a me@a.example"]);
    assert_eq!(
        describe(&terraform(&[("hosts", json!({ "east": "203.0.113.1" }))])),
        ["east 203.0.113.1"]
    );

    for (outputs, part) in [
        (vec![("players", public), ("servers", private)], "several Terraform outputs"),
        (vec![("bucket", json!("logs"))], "no Terraform output"),
    ] {
        assert_says(&parse(&terraform(&outputs)).unwrap_err(), &[part, "output \"paddlebench\""]);
    }
}

#[test]
fn only_an_imported_inventory_with_none_of_the_names_is_taken_in_order() {
    let hosts = ["h1".to_owned(), "h2".to_owned()];
    let assign = |text| parse(text).unwrap().assign_in_order(&hosts);
    assert_eq!(assign("b\na\nc"), Some(vec!["b".to_owned(), "a".to_owned()]));
    for text in ["b\nh1\nc", "b", "hosts: { b: b.example, a: a.example }"] {
        assert_eq!(assign(text), None, "{text}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_order_of_lines_gives_machines_or_an_error_with_help(
        lines in Just(Vec::from_iter(INI.lines().chain(["[web:children]", "site"]))).prop_shuffle(),
    ) {
        match parse(&lines.join("\n")) {
            Ok(inventory) => prop_assert!(!inventory.hosts().is_empty()),
            Err(error) => prop_assert!(error.contains("help: ")),
        }
    }
}

#[test]
fn ipv6_ports_wrapped_values_priorities_and_maps_of_lists_are_read() {
    let ini = "[a]\n[2001:db8::1]:2201\nh ansible_host=2001:db8::2 ansible_port=2202\n[b]\nh
[a:vars]\nansible_user=first\nansible_group_priority=10\n[b:vars]\nansible_user=second";
    assert_eq!(
        describe(ini),
        ["2001:db8::1 first@2001:db8::1 -p 2201", "h first@2001:db8::2 -p 2202"]
    );
    let wrapped = json!({ "_meta": { "hostvars": { "h": { "ansible_host": { "__ansible_unsafe": "203.0.113.1" } } } },
        "vms": { "hosts": [{ "__ansible_unsafe": "h" }] } });
    assert_eq!(describe(&wrapped.to_string()), ["h 203.0.113.1"]);
    let lists = json!({ "north": ["203.0.113.1"], "south": ["203.0.113.2", "203.0.113.3"] });
    assert_eq!(
        describe(&terraform(&[("ips", lists)])),
        ["north 203.0.113.1", "south-1 203.0.113.2", "south-2 203.0.113.3"]
    );
}
