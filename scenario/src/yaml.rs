//! YAML as a tree of text with positions. Scalars stay as they were typed, so `no` and `1.10`
//! can be names, and what a value means is up to the key that holds it.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Location, Spanned};

use crate::problem::{Position, Problem, shorten};
use crate::{Diagnostic, InputError, Source, limits};

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) place: Position,
    pub(crate) content: Content,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Empty,
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub(crate) fn parse(source: &Source) -> Result<Self, InputError> {
        let options = serde_saphyr::options! {
            with_snippet: false,
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::PassThrough,
            budget: serde_saphyr::budget! {
                max_depth: limits::NESTING,
                max_nodes: limits::NODES,
                max_total_scalar_bytes: 4 * limits::FILE_BYTES as usize,
                enforce_alias_anchor_ratio: false,
            },
        };
        match serde_saphyr::from_str_with_options(&source.text, options) {
            Ok(raw) => Ok(Self::from_raw(raw, &source.text)),
            Err(error) => Err(InputError::new(source, vec![syntax_problem(&error)])),
        }
    }

    pub(crate) fn from_json(value: &serde_json::Value) -> Self {
        use serde_json::Value;
        let entry = |(key, value): (&String, _)| {
            (Self::from_json(&Value::from(key.as_str())), Self::from_json(value))
        };
        let content = match value {
            Value::Null => Content::Empty,
            Value::String(text) => Content::Text(text.clone()),
            Value::Array(items) => Content::List(items.iter().map(Self::from_json).collect()),
            Value::Object(entries) => Content::Map(entries.iter().map(entry).collect()),
            other => Content::Text(other.to_string()),
        };
        Self { place: Position::default(), content }
    }

    /// Every scalar is text.
    pub(crate) fn to_json(&self) -> serde_json::Value {
        match &self.content {
            Content::Empty => serde_json::Value::Null,
            Content::Text(text) => text.as_str().into(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(entries) => entries
                .iter()
                .map(|(key, value)| (key.text().unwrap_or_default(), value.to_json()))
                .collect(),
        }
    }

    /// Has any mistake in it, or in its items, reported at `other`.
    pub(crate) fn placed_at(self, other: &Self) -> Self {
        let content = match self.content {
            Content::List(items) => {
                Content::List(items.into_iter().map(|it| it.placed_at(other)).collect())
            }
            content => content,
        };
        Self { place: other.place, content }
    }

    fn from_raw(raw: Spanned<Raw>, text: &str) -> Self {
        let span = raw.defined.span();
        let typed = span.byte_offset().zip(span.byte_len());
        let typed = typed.and_then(|(at, length)| text.get(at as usize..(at + length) as usize));
        let convert = |raw| Self::from_raw(raw, text);
        let content = match raw.value {
            Raw::Null => Content::Empty,
            Raw::Typed(value) => Content::Text(typed.map_or(value, str::to_owned)),
            Raw::Text(value) => Content::Text(value),
            Raw::List(items) => Content::List(items.into_iter().map(convert).collect()),
            Raw::Map(entries) => {
                let entry = |(key, value)| {
                    let (key, mut value) = (convert(key), convert(value));
                    // A missing value has no position of its own, so it gets its key's.
                    if matches!(value.content, Content::Empty) {
                        value.place = key.place;
                    }
                    (key, value)
                };
                Content::Map(entries.into_iter().map(entry).collect())
            }
        };
        Self { place: place(raw.defined), content }
    }

    pub(crate) fn locate(&self, diagnostic: Diagnostic) -> Problem {
        Problem { place: self.place, diagnostic }
    }

    pub(crate) fn error(&self, cause: impl Into<String>, help: impl Into<String>) -> Problem {
        self.locate(Diagnostic::new(cause, help))
    }

    pub(crate) fn mismatch(&self, wanted: &str, help: impl Into<String>) -> Problem {
        let found = match &self.content {
            Content::Empty => "nothing".to_owned(),
            Content::Text(text) => format!("`{}`", shorten(text, 40)),
            Content::List(_) => "a list".to_owned(),
            Content::Map(_) => "keys and values".to_owned(),
        };
        self.error(format!("expected {wanted}, found {found}"), help)
    }

    pub(crate) fn text(&self) -> Result<&str, Problem> {
        match &self.content {
            Content::Text(text) => Ok(text),
            _ => Err(self.mismatch("one value", "write a single number or word here")),
        }
    }

    pub(crate) fn value<T>(
        &self,
        parse: impl FnOnce(&str) -> Result<T, Diagnostic>,
    ) -> Result<T, Problem> {
        parse(self.text()?.trim()).map_err(|diagnostic| self.locate(diagnostic))
    }

    /// A list's items; anything else counts as a list of one.
    pub(crate) fn items(&self) -> &[Self] {
        match &self.content {
            Content::List(items) => items,
            Content::Empty => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// The value of a map's key.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        let found = self.entries("").ok()?.iter().find(|(name, _)| name.text() == Ok(key));
        found.map(|(_, value)| value)
    }

    /// The same for a key of the format, however it is spelt.
    pub(crate) fn get_any_case(&self, key: &str) -> Option<&Self> {
        let is_it = |name: &Self| {
            name.text()
                .is_ok_and(|it| crate::units::normalized(it) == crate::units::normalized(key))
        };
        self.entries("").ok()?.iter().find(|(name, _)| is_it(name)).map(|(_, value)| value)
    }

    pub(crate) fn entries(&self, example: &str) -> Result<&[(Self, Self)], Problem> {
        match &self.content {
            Content::Map(entries) => Ok(entries),
            Content::Empty => Ok(&[]),
            _ => Err(self.mismatch("keys and values", format!("write them as in `{example}`"))),
        }
    }
}

fn place(location: Location) -> Position {
    Position { line: location.line() as usize, column: location.column() as usize }
}

fn syntax_problem(error: &serde_saphyr::Error) -> Problem {
    let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let cause = shorten(message.split(" at line ").next().unwrap_or_default(), 200);
    let diagnostic = match error.original_error() {
        serde_saphyr::Error::DuplicateMappingKey { key, .. } => {
            let key = shorten(key.as_deref().unwrap_or("this key"), 60);
            Diagnostic::new(format!("`{key}` is given twice"), "keep one of the two")
        }
        _ if error.budget_breach().is_some() => Diagnostic::new(
            "the file is too large or too deep once its aliases are expanded",
            format!("the limits are {} values and {} levels", limits::NODES, limits::NESTING),
        ),
        _ => Diagnostic::new(
            format!("this is not valid YAML: {cause}"),
            "indent with spaces, close every bracket, and quote text that holds `: ` or ` #`",
        ),
    };
    Problem { place: error.location().map(place).unwrap_or_default(), diagnostic }
}

enum Raw {
    Null,
    /// A scalar that the parser took for a number or a boolean.
    Typed(String),
    Text(String),
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<Raw>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

macro_rules! visit_typed {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Raw, E> {
            Ok(Raw::Typed(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw;

    visit_typed!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);
    visit_typed!(visit_i128: i128, visit_u128: u128);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a list, or keys and values")
    }

    fn visit_str<E>(self, text: &str) -> Result<Raw, E> {
        Ok(Raw::Text(text.to_owned()))
    }

    fn visit_unit<E>(self) -> Result<Raw, E> {
        Ok(Raw::Null)
    }

    fn visit_none<E>(self) -> Result<Raw, E> {
        Ok(Raw::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Raw, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.collect::<Result<_, _>>().map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Raw, A::Error> {
        let entries = std::iter::from_fn(|| entries.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Raw::Map)
    }
}
