//! Lists the commands of `--help` in groups, which clap cannot do by itself.

use std::fmt::Write;

use clap::Command;

/// The first command of each group, and the group's heading.
const GROUPS: [(&str, &str); 5] = [
    ("init", "Write a scenario"),
    ("run", "Measure"),
    ("report", "Read results"),
    ("lab", "Work on a shaped network"),
    ("doctor", "Set up"),
];

pub(super) fn with_groups(command: Command) -> Command {
    let (heading, literal) =
        (command.get_styles().get_header(), command.get_styles().get_literal());
    let mut list = String::new();
    for subcommand in command.get_subcommands().filter(|it| !it.is_hide_set()) {
        let name = subcommand.get_name();
        if let Some((_, title)) = GROUPS.iter().find(|(first, _)| *first == name) {
            let _ = writeln!(list, "\n{heading}{title}:{heading:#}");
        }
        let _ = writeln!(
            list,
            "  {literal}{name:12}{literal:#} {}",
            subcommand.get_about().cloned().unwrap_or_default()
        );
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n{list}\n{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    command.help_template(template)
}
