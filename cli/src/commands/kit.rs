use super::exit::Exit;
use super::terminal;

/// Print one small file that lets a game report its messages
#[derive(clap::Args)]
#[command(after_help = "Examples:
  paddlebench kit c >paddlebench.h
  paddlebench kit python >paddlebench.py
  paddlebench kit csharp >Paddlebench.cs")]
pub(crate) struct Kit {
    #[arg(ignore_case = true)]
    language: Language,
}

#[derive(Clone, clap::ValueEnum)]
enum Language {
    /// A header for C and C++
    #[value(aliases = ["c++", "cpp"])]
    C,
    /// A module
    Python,
    /// A class, which also suits Unity and Godot
    #[value(aliases = ["c#", "cs"])]
    Csharp,
}

impl Kit {
    pub(super) fn execute(self) -> anyhow::Result<Exit> {
        let file = match self.language {
            Language::C => include_str!("../../kit/paddlebench.h"),
            Language::Python => include_str!("../../kit/paddlebench.py"),
            Language::Csharp => include_str!("../../kit/Paddlebench.cs"),
        };
        terminal::print(file.trim_end())?;
        Ok(Exit::Success)
    }
}
