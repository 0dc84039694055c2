//! The INI form of Ansible's inventories.

use super::ansible::{ALL, Groups, Variables};
use crate::Source;
use crate::problem::{Position, Problem, Problems, shorten};
use crate::yaml::{Content, Node};

enum Section {
    Hosts,
    Variables,
    Children,
}

/// Whether the text has content, and no line that starts as YAML or JSON would.
pub(super) fn is_ini(text: &str) -> bool {
    let is_yaml = |line: &str| {
        let first_word = line.split_whitespace().next().unwrap_or_default();
        first_word.ends_with(':') || first_word.starts_with(['{', '-'])
    };
    lines(text).next().is_some() && !lines(text).any(|(_, line)| is_yaml(line))
}

pub(super) fn read(source: &Source, problems: &mut Problems) -> Groups {
    let (mut groups, mut current) = (Groups::default(), (ALL, Section::Hosts));
    for (number, line) in lines(&source.text) {
        let place = Position { line: number, column: 1 };
        let node = |text: &str| Node { place, content: Content::Text(text.to_owned()) };
        let outcome = match current {
            _ if line.starts_with('[') && !line.contains('=') && !line.contains("]:") => {
                heading(line).map(|heading| current = heading).ok_or_else(|| {
                    let help = "write `[group]`, `[group:vars]` or `[group:children]`";
                    node(line).error("this is not a section of an Ansible inventory", help)
                })
            }
            (group, Section::Hosts) => read_hosts(&mut groups, group, line, node),
            (group, Section::Variables) => assignment(line, node).map(|(key, value)| {
                groups.group(group).variables.insert(key, value);
            }),
            (parent, Section::Children) => {
                groups.group(parent);
                groups.group(without_comment(line)).parents.insert(parent.to_owned());
                Ok(())
            }
        };
        problems.record(outcome);
    }
    groups
}

/// The lines that are neither blank nor comments, with their numbers.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let numbered = (1..).zip(text.lines().map(str::trim));
    numbered.filter(|(_, line)| !line.is_empty() && !line.starts_with(['#', ';']))
}

fn without_comment(line: &str) -> &str {
    line.split('#').next().unwrap_or_default().trim_end()
}

fn heading(line: &str) -> Option<(&str, Section)> {
    let inside = without_comment(line).strip_prefix('[')?.strip_suffix(']')?.trim();
    match inside.split_once(':') {
        None => Some((inside, Section::Hosts)),
        Some((group, "hosts")) => Some((group, Section::Hosts)),
        Some((group, "vars")) => Some((group, Section::Variables)),
        Some((group, "children")) => Some((group, Section::Children)),
        Some(_) => None,
    }
}

fn read_hosts(
    groups: &mut Groups,
    group: &str,
    line: &str,
    node: impl Fn(&str) -> Node + Copy,
) -> Result<(), Problem> {
    let words = shlex::split(line).unwrap_or_default();
    let Some((pattern, assignments)) = words.split_first() else {
        return Err(node(line).error("a quote is not closed", "close it"));
    };
    if pattern.contains(['=', ',']) {
        let help = "start the line with one host, or put variables under `[group:vars]`";
        return Err(node(line).error(format!("`{}` is not a host", shorten(pattern, 40)), help));
    }
    let mut variables = Variables::new();
    for word in assignments {
        variables.extend([assignment(word, node)?]);
    }
    groups.add_hosts(group, &node(pattern), variables)
}

fn assignment(text: &str, node: impl Fn(&str) -> Node) -> Result<(String, Node), Problem> {
    let Some((key, value)) = text.split_once('=').filter(|(key, _)| !key.is_empty()) else {
        let cause = format!("expected `key=value`, found `{}`", shorten(text, 40));
        return Err(node(text).error(cause, "write it as in `ansible_user=ubuntu`"));
    };
    // A value that is one word loses its quotes and its comment. Any other stays as it is.
    let value = match shlex::split(value).as_deref() {
        Some([word]) => node(word),
        _ => node(value.trim()),
    };
    Ok((key.trim().to_owned(), value))
}
