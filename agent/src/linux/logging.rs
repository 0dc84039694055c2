//! Logs go to stderr, which the controller reads, tags with the host and logs again.

use std::fmt;

use paddlebench_control::{LOG_FLAG, LOG_PREFIX};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

/// Turns logging on if the command line asks for it. The engine's thread must never log, since a
/// full pipe would block it.
pub(super) fn init() {
    let level = std::env::args_os()
        .find_map(|argument| argument.to_str()?.strip_prefix(LOG_FLAG)?.parse::<Level>().ok());
    if let Some(level) = level {
        let subscriber =
            tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr);
        let _ = subscriber.log_internal_errors(false).event_format(PrefixedLine).try_init();
    }
}

struct PrefixedLine;

impl<S, N> FormatEvent<S, N> for PrefixedLine
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        write!(writer, "{LOG_PREFIX}{} ", event.metadata().level())?;
        context.format_fields(writer.by_ref(), event)?;
        writeln!(writer)
    }
}
