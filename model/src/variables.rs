use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// Replaces each `$NAME` and `${NAME}` that `value` knows. It is also told whether the name has
/// braces. All else stays as it is, since the text may be a shell script.
pub fn expand_variables<'a>(text: &str, value: impl Fn(&str, bool) -> Option<&'a str>) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{([^${}]*)\}|\$(\w+)").expect("it is valid"));
    let replace = |found: &Captures| {
        let (whole, [name]) = found.extract();
        value(name, whole.ends_with('}')).unwrap_or(whole).to_owned()
    };
    VARIABLE.replace_all(text, replace).into_owned()
}

#[test]
fn only_whole_known_names_are_replaced() {
    let expand = |text| expand_variables(text, |name, _| (name == "A").then_some("$A!"));
    assert_eq!(
        expand("$A:7 ${A}x $A_B $AB $$ ${B:-$A} ${A"),
        "$A!:7 $A!x $A_B $AB $$ ${B:-$A!} ${A"
    );
}
