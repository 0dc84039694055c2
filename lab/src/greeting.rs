use paddlebench_control::{GREETING, VERSION};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

/// More than any login banner.
const MAX_BANNER_BYTES: u64 = 1 << 20;

/// Reads up to and including a line that starts with `marker`, and gives the rest of that line.
pub(crate) async fn skip_to(stream: impl AsyncBufRead + Unpin, marker: &str) -> Option<String> {
    read_to(stream, marker, &mut Vec::new()).await
}

/// Like [`skip_to`], and appends what comes before that line to `skipped`.
pub(crate) async fn read_to(
    stream: impl AsyncBufRead + Unpin,
    marker: &str,
    skipped: &mut Vec<u8>,
) -> Option<String> {
    let mut stream = stream.take(MAX_BANNER_BYTES);
    let mut line = Vec::new();
    while stream.read_until(b'\n', &mut line).await.ok()? > 0 {
        if let Some(rest) = line.strip_prefix(marker.as_bytes()) {
            return Some(String::from_utf8_lossy(rest).trim().to_owned());
        }
        skipped.append(&mut line);
    }
    None
}

/// Reads the agent's greeting and checks its version. `None` if the stream ends first.
pub(crate) async fn expect_agent(stream: impl AsyncBufRead + Unpin) -> Option<Result<(), String>> {
    Some(match skip_to(stream, GREETING).await? {
        version if version == VERSION => Ok(()),
        version => Err(format!(
            "it is version {version}, and this controller is {VERSION}; build both from the same source, \
             and for a cluster rebuild the image with `paddlebench image`"
        )),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_banner_is_skipped_and_what_follows_the_greeting_is_kept() {
        let text =
            [b"Welcome \xff\nno newline", format!("\n{GREETING}{VERSION}\nframes").as_bytes()]
                .concat();
        let mut stream = &text[..];
        assert_eq!(expect_agent(&mut stream).await, Some(Ok(())));
        assert_eq!(stream, b"frames");
    }

    #[tokio::test]
    async fn an_agent_of_the_same_release_and_other_messages_is_refused() {
        let describe_refusal = expect_agent(format!("{GREETING}0.1.0\n").as_bytes()).await;
        assert!(describe_refusal.unwrap().unwrap_err().contains("same source"));
    }
}
