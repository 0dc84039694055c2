//! A verdict for CI systems.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{Check, Outcome, Verdict};
use crate::Table;

impl Verdict {
    /// The verdict as JUnit XML. A check with no verdict is an `error`, since a `skipped` test
    /// would look like a pass.
    pub fn junit(&self) -> io::Result<Vec<u8>> {
        let trials = Check {
            budget: "every trial is valid".to_owned(),
            subject: self.scenario.clone(),
            outcome: Outcome::NoVerdict,
            seen: format!("{} invalid or not run", self.trials_lacking),
            figures: None,
        };
        let has_own_case = self.trials_lacking > 0;
        let checks: Vec<&Check> =
            self.checks.iter().chain(has_own_case.then_some(&trials)).collect();
        let count =
            |outcome| checks.iter().filter(|check| check.outcome == outcome).count().to_string();
        let (tests, failures, errors) =
            (checks.len().to_string(), count(Outcome::Failed), count(Outcome::NoVerdict));
        let totals = [
            ("name", &self.scenario[..]),
            ("tests", &tests),
            ("failures", &failures),
            ("errors", &errors),
        ];

        let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
        xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
        xml.create_element("testsuites").with_attributes(totals).write_inner_content(|xml| {
            xml.create_element("testsuite").with_attributes(totals).write_inner_content(|xml| {
                checks.iter().try_for_each(|check| write_case(xml, check))?;
                xml.create_element("system-out")
                    .write_text_content(BytesText::new(&self.notes.join("\n")))
                    .map(drop)
            })?;
            Ok(())
        })?;
        // XML has no way at all to write some characters.
        let is_forbidden = |c| matches!(c, '\0'..='\u{8}' | '\u{b}' | '\u{c}' | '\u{e}'..='\u{1f}' | '\u{fffe}' | '\u{ffff}');
        Ok(String::from_utf8_lossy(&xml.into_inner())
            .replace(is_forbidden, "\u{fffd}")
            .into_bytes())
    }

    /// The verdict as Markdown, followed by the `overview` table. It quotes no program, since a
    /// comment on a pull request is not masked as a job's log is.
    pub fn markdown(&self, overview: &Table) -> String {
        let mut public = self.clone();
        for check in public.checks.iter_mut().filter(|check| check.budget == super::NO_CRASH) {
            check.seen = "a program failed; the job's log says how".to_owned();
        }
        let mut parts = vec![
            format!("## {}: {}", escape(&self.scenario), crate::verdict::word(self.outcome)),
            escape(&self.sentence()),
        ];
        parts.extend((!self.checks.is_empty()).then(|| markdown_table(&public.table())));
        parts.extend(self.notes.iter().map(|note| format!("> {}", escape(note))));
        parts.push(markdown_table(overview));
        parts.join("\n\n") + "\n"
    }

    pub(crate) fn table(&self) -> Table {
        let mut table = Table::new(&["result", "budget", "of", "seen"], 4);
        table.rows.extend(self.checks.iter().map(
            |Check { budget, subject, outcome, seen, .. }| {
                vec![
                    format!(
                        "{} {}",
                        crate::verdict::mark(*outcome),
                        crate::verdict::word(*outcome)
                    ),
                    budget.clone(),
                    subject.clone(),
                    seen.clone(),
                ]
            },
        ));
        table
    }
}

fn write_case(xml: &mut Writer<Vec<u8>>, check: &Check) -> io::Result<()> {
    let name = format!("{} ({})", check.budget, check.subject);
    let case = xml
        .create_element("testcase")
        .with_attributes([("classname", "paddlebench"), ("name", &name[..])]);
    case.write_inner_content(|xml| {
        let element = match check.outcome {
            Outcome::Passed => xml.create_element("system-out"),
            Outcome::NoVerdict => xml
                .create_element("error")
                .with_attributes([("type", "no verdict"), ("message", &check.seen[..])]),
            Outcome::Failed => {
                xml.create_element("failure").with_attribute(("message", &check.seen[..]))
            }
        };
        element.write_text_content(BytesText::new(&check.seen)).map(drop)
    })?;
    Ok(())
}

fn markdown_table(table: &Table) -> String {
    let table = table.without_empty_columns();
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let rule = |(_, align): &(_, crate::Align)| {
        if *align == crate::Align::Left { "---" } else { "--:" }.to_owned()
    };
    let head = [
        table.columns.iter().map(|(title, _)| escape(title)).collect(),
        table.columns.iter().map(rule).collect(),
    ];
    let body = table.rows.iter().map(|row| row.iter().map(|cell| escape(cell)).collect());
    head.into_iter().chain(body).map(line).collect::<Vec<_>>().join("\n")
}

/// Keeps text from becoming markup, a link, a mention or another column.
fn escape(text: &str) -> String {
    let escaped = |c: char| match c {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '!' | '@' => format!("\\{c}"),
        _ => c.to_string(),
    };
    text.chars().map(escaped).collect()
}
