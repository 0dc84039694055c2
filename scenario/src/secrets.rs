//! Results folders get uploaded, so they hold only a digest of each `env` value that is not swept.

use std::collections::BTreeMap;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::sweep::quantity::ENV;
use crate::{Point, Scenario};

const DIGEST_PREFIX: &str = "<hidden, sha256 ";

impl Scenario {
    /// The scenario as a results folder stores it.
    pub fn without_secrets(&self) -> Self {
        let mut hidden = self.clone();
        hidden.replace_env(digest);
        hidden
    }

    /// Puts each value of `original` in the place of its digest.
    pub fn restore_secrets(&mut self, original: &Self) {
        let values = BTreeMap::from_iter(
            original.env().map(|(point, name, value)| (digest(point, name, value), value)),
        );
        self.replace_env(|_, _, stored| values.get(stored).copied().unwrap_or(stored).to_owned());
    }

    /// A variable of which only the digest is known.
    pub fn hidden_variable(&self) -> Option<&str> {
        self.env().find(|(.., value)| value.starts_with(DIGEST_PREFIX)).map(|(_, name, _)| name)
    }

    fn env(&self) -> impl Iterator<Item = (&Point, &str, &str)> {
        self.points.iter().flat_map(|point| {
            let variables = point.programs().iter().flat_map(|program| &program.env);
            variables.map(move |(name, value)| (point, &name[..], &value[..]))
        })
    }

    fn replace_env(&mut self, replacement: impl Fn(&Point, &str, &str) -> String) {
        for point in &mut self.points {
            let mut programs = point.programs().to_vec();
            for (name, value) in programs.iter_mut().flat_map(|program| &mut program.env) {
                *value = replacement(point, name, value);
            }
            point.programs = Arc::from(programs);
        }
    }
}

/// It keeps the value's placeholders, since each of a workload's `params` must be used somewhere.
fn digest(point: &Point, name: &str, value: &str) -> String {
    let is_swept = point.coordinates.get(&format!("{ENV}{name}")) == Some(value);
    if is_swept || value.starts_with(DIGEST_PREFIX) {
        return value.to_owned();
    }
    let sum = Sha256::digest(format!("{name}={value}"));
    let hex = String::from_iter(sum[..8].iter().map(|byte| format!("{byte:02x}")));
    let placeholders = point.params.keys().map(|param| format!("${{{param}}}"));
    format!(
        "{DIGEST_PREFIX}{hex}{}>",
        String::from_iter(placeholders.filter(|it| value.contains(it)))
    )
}

#[test]
fn only_swept_values_are_stored_and_the_rest_come_back_from_the_original() {
    let text = "hosts: 2\nnetworks: { n: {} }
workloads: { protocol: command, command: x, params: { n: [1, 2] },
  env: { TOKEN: s3cret, URL: 'pass@db/${n}', LEVEL: [low, high] } }";
    let original = Scenario::from_yaml(text).expect("it is valid");
    let document = original.without_secrets().to_json();
    let written = document.to_string();
    assert!(!written.contains("s3cret") && !written.contains("pass@"), "{written}");
    assert_eq!(document["workloads"][0]["env"]["LEVEL"], "low");

    let mut stored = Scenario::from_json("stored", &document).expect("it reads back");
    assert_eq!(stored.without_secrets().to_json(), document);
    stored.restore_secrets(
        &Scenario::from_yaml(&text.replace("s3cret", "other")).expect("it is valid"),
    );
    assert_eq!(stored.hidden_variable(), Some("TOKEN"));
    stored.restore_secrets(&original);
    assert_eq!(stored.to_json(), original.to_json());
}
