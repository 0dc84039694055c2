//! The environment variables that a user's program starts with.

use std::collections::BTreeMap;

use paddlebench_model::expand_variables;
use paddlebench_netcode::{HostId, Rate};
use paddlebench_scenario::{Scenario, units};
use serde_json::{Value, json};

use crate::testbed::Testbed;

const PREFIX: &str = "PADDLEBENCH_";

/// Each host that runs a program, with its roles.
pub(crate) type Roles<'a> = BTreeMap<HostId, Vec<&'a str>>;

impl Testbed {
    /// A host's IPv6 address, under `ip: dual`.
    fn second_address(&self, host: HostId) -> Option<String> {
        self.addresses.in_use(host).nth(1).map(|it| it.to_string())
    }

    /// The variables that every program gets, and a lab's own command too.
    pub(crate) fn shared_environment(
        &self,
        scenario: &Scenario,
        tick_rate: Rate,
        roles: &Roles,
    ) -> BTreeMap<String, String> {
        let address = |host: &HostId| self.addresses.public(*host).to_string();
        let listed = roles.iter().map(|(host, role)| {
            json!({ "name": scenario.hosts.name(*host), "address": address(host), "role": role.first() })
        });
        let mut by_name: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (host, role) in roles {
            by_name
                .entry(format!("ADDR_{}", scenario.hosts.name(*host)))
                .or_default()
                .push(address(host));
            if let Some(ipv6) = self.second_address(*host) {
                by_name.insert(format!("ADDR6_{}", scenario.hosts.name(*host)), vec![ipv6]);
            }
            for role in role.iter() {
                by_name.entry(format!("ROLE_{role}")).or_default().push(address(host))
            }
        }
        let mut variables = BTreeMap::from([
            ("HOSTS".to_owned(), listed.collect::<Value>().to_string()),
            ("TICK_RATE".to_owned(), units::decimal(tick_rate.hertz(), 3)),
        ]);
        // A shell variable cannot be called `eu-west`, so it is also set as `eu_west`, unless that
        // would collide.
        let plain = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let mut uses: BTreeMap<String, usize> = BTreeMap::new();
        by_name.keys().for_each(|name| *uses.entry(plain(name)).or_default() += 1);
        for (name, addresses) in &by_name {
            if *name != plain(name) && uses[&plain(name)] == 1 {
                variables.insert(plain(name), addresses.join(" "));
            }
            variables.extend((!name.contains('=')).then(|| (name.clone(), addresses.join(" "))));
        }
        variables.into_iter().map(|(name, value)| (format!("{PREFIX}{name}"), value)).collect()
    }

    /// The `shared` variables, with those of one program.
    pub(crate) fn environment(
        &self,
        shared: &BTreeMap<String, String>,
        scenario: &Scenario,
        roles: &Roles,
        me: HostId,
        role: Option<&str>,
        seed: u64,
    ) -> BTreeMap<String, String> {
        let address = |host: &HostId| self.addresses.public(*host).to_string();
        let own = [
            ("HOST", scenario.hosts.name(me).to_owned()),
            ("INDEX", roles.range(..me).count().to_string()),
            ("ADDR", String::from_iter(self.addresses.local(me).take(1).map(|it| it.to_string()))),
            ("ROLE", role.unwrap_or_default().to_owned()),
            (
                "PEERS",
                roles.keys().filter(|host| **host != me).map(address).collect::<Vec<_>>().join(" "),
            ),
            ("SEED", seed.to_string()),
        ];
        let own = own.into_iter().chain(self.second_address(me).map(|ipv6| ("ADDR6", ipv6)));
        let own = own.map(|(name, value)| (format!("{PREFIX}{name}"), value));
        shared.clone().into_iter().chain(own).collect()
    }
}

/// Expands `$PADDLEBENCH_X` and `${PADDLEBENCH_X}` for variables that hold addresses or numbers.
/// Those that hold names are not expanded, since the word may be a shell script.
pub(crate) fn expand(word: &str, environment: &BTreeMap<String, String>) -> String {
    let holds_names =
        |name: &str| matches!(name.strip_prefix(PREFIX), Some("HOST" | "HOSTS" | "ROLE"));
    expand_variables(word, |name, _| {
        environment.get(name).filter(|_| !holds_names(name)).map(String::as_str)
    })
}

#[test]
fn only_our_addresses_and_numbers_are_filled_in() {
    let variables = [("ADDR_h1", "192.0.2.1"), ("HOST", "$(reboot)")];
    let environment =
        variables.map(|(name, value)| (format!("{PREFIX}{name}"), value.to_owned())).into();
    assert_eq!(
        expand(
            "$PADDLEBENCH_ADDR_h1:7 ${PADDLEBENCH_ADDR_h1}x $PADDLEBENCH_ADDR_h10 $PADDLEBENCH_HOST $$",
            &environment
        ),
        "192.0.2.1:7 192.0.2.1x $PADDLEBENCH_ADDR_h10 $PADDLEBENCH_HOST $$"
    );
}
