//! The breaking point: the worst value at which the budgets still pass.

mod boundary;
mod search;

use std::collections::BTreeMap;
use std::fs;

use serde::{Deserialize, Serialize};

pub use self::boundary::{Boundary, Tried};
pub use self::search::{Search, SearchRange};
use crate::{Error, Folder};

const FILE: &str = "limit.json";

/// What a search found for one point, and with two varied keys, at one value of the second.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Limit {
    /// The point's name, without the varied keys.
    pub point: String,
    /// The network's label, likewise.
    pub network: String,
    /// The full name of the key that was searched along.
    pub key: String,
    /// That key's column, whose unit the values are in.
    pub column: String,
    /// Where passing turns into failing.
    #[serde(flatten)]
    pub boundary: Boundary,
    /// The second key's full name and its value.
    pub at: BTreeMap<String, f64>,
    /// The result in words.
    pub answer: String,
    /// In order of value.
    pub tried: Vec<Tried>,
}

impl Folder {
    /// Stores the results of the search that filled this folder.
    pub fn store_limits(&self, limits: &[Limit]) -> Result<(), Error> {
        let json = serde_json::to_vec_pretty(limits).expect("the keys are strings");
        crate::folder::replace_file(&self.path.join(FILE), &json[..])
    }

    /// Empty unless a search has finished here.
    pub fn limits(&self) -> Vec<Limit> {
        let bytes = fs::read(self.path.join(FILE)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }
}
