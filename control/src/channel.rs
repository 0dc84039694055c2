//! Length-prefixed frames over any pair of byte streams.
//!
//! An empty frame is a heartbeat. It is sent whenever about a second passes with no other frame,
//! and any frame proves life, so a long backlog cannot starve it.

use std::io;
use std::marker::PhantomData;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};

/// An agent's first line starts with this, followed by [`VERSION`]. Anything before it, such as a
/// login banner, is ignored.
pub const GREETING: &str = "paddlebench-agent-ready ";
/// The protocol's version, which both ends must share. Its last part is a hash of the source code
/// of the messages and of all that they hold.
pub const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("MESSAGES_HASH"));
/// After this long with no frame, the other end counts as gone.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
/// The wait for the first frame is longer, because the first hosts of a large lab wait for the last
/// to start. They have changed nothing yet.
const FIRST_FRAME_TIMEOUT: Duration = Duration::from_secs(600);
const HEARTBEAT: Duration = Duration::from_secs(1);
const MAX_FRAME: usize = 32 << 20;

/// Why no more messages can be received. The texts describe the other end.
#[derive(Debug, thiserror::Error)]
pub enum ChannelError {
    /// The stream ended.
    #[error("it closed the control channel")]
    Closed,
    /// Not even a heartbeat came in time.
    #[error("it was silent for {} s", IDLE_TIMEOUT.as_secs())]
    Silent,
    /// Reading failed.
    #[error("its control channel failed: {0}")]
    Io(#[from] io::Error),
    /// A frame was not a valid message.
    #[error("it sent a message that could not be read")]
    Garbled,
}

/// The sending end of a channel. Dropping every clone closes the stream, once the queued messages
/// have been written.
pub type Outbound<T> = mpsc::UnboundedSender<T>;

/// The receiving end of a channel of messages of type `T`.
pub struct Inbound<R, T> {
    frames: FramedRead<R, LengthDelimitedCodec>,
    timeout_now: Duration,
    idle_timeout: Duration,
    message: PhantomData<fn() -> T>,
}

/// Opens a channel on a pair of byte streams. It needs a tokio runtime, on which it starts the task
/// that writes.
pub fn open<R: AsyncRead, In, Out: Serialize + Send + 'static>(
    input: R,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> (Inbound<R, In>, Outbound<Out>) {
    let codec = || LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME).new_codec();
    let (outbound, queue) = mpsc::unbounded_channel();
    tokio::spawn(write_frames(queue, FramedWrite::new(output, codec())));
    (
        Inbound {
            frames: FramedRead::new(input, codec()),
            timeout_now: FIRST_FRAME_TIMEOUT,
            idle_timeout: IDLE_TIMEOUT,
            message: PhantomData,
        },
        outbound,
    )
}

impl<R: AsyncRead + Unpin, T: DeserializeOwned> Inbound<R, T> {
    /// Stops expecting heartbeats. Use it for a stream that is sure to close if the other end dies.
    pub fn disable_timeout(&mut self) {
        (self.timeout_now, self.idle_timeout) = (Duration::MAX, Duration::MAX);
    }

    /// Waits for the next message.
    pub async fn receive(&mut self) -> Result<T, ChannelError> {
        loop {
            let frame = timeout(self.timeout_now, self.frames.next())
                .await
                .map_err(|_| ChannelError::Silent)?;
            self.timeout_now = self.idle_timeout;
            let frame = frame.ok_or(ChannelError::Closed)??;
            if !frame.is_empty() {
                return postcard::from_bytes(&frame).map_err(|_| ChannelError::Garbled);
            }
        }
    }
}

async fn write_frames<T: Serialize>(
    mut queue: mpsc::UnboundedReceiver<T>,
    mut frames: FramedWrite<impl AsyncWrite + Unpin, LengthDelimitedCodec>,
) -> io::Result<()> {
    // The interval is randomised, or all agents of a machine would wake at the same moment.
    let pause =
        HEARTBEAT.mul_f64(0.5 + f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX));
    loop {
        let frame = match timeout(pause, queue.recv()).await {
            Ok(Some(message)) => postcard::to_stdvec(&message).map_err(io::Error::other)?,
            Ok(None) => return SinkExt::<Bytes>::close(&mut frames).await,
            Err(_) => Vec::new(),
        };
        frames.feed(Bytes::from(frame)).await?;
        if queue.is_empty() {
            SinkExt::<Bytes>::flush(&mut frames).await?;
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncWriteExt, duplex, empty, sink};
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn heartbeats_keep_an_idle_channel_open_until_it_is_closed() {
        let (near, far) = duplex(64);
        let (_, outbound) = open::<_, u8, String>(empty(), near);
        let (mut inbound, _) = open::<_, String, u8>(far, sink());
        assert!(timeout(6 * IDLE_TIMEOUT, inbound.receive()).await.is_err());
        outbound.send("x".repeat(1000)).unwrap();
        drop(outbound);
        assert_eq!(inbound.receive().await.unwrap().len(), 1000);
        assert!(matches!(inbound.receive().await, Err(ChannelError::Closed)));
    }

    #[tokio::test(start_paused = true)]
    async fn silence_breaks_it_after_ten_seconds() {
        let (mut near, far) = duplex(64);
        near.write_all(&[0; 4]).await.unwrap();
        let (mut inbound, _) = open::<_, u8, u8>(far, sink());
        let start = Instant::now();
        assert!(matches!(inbound.receive().await, Err(ChannelError::Silent)));
        assert_eq!(start.elapsed(), Duration::from_secs(10));
    }

    #[tokio::test]
    async fn stray_text_is_an_error_and_not_a_huge_frame() {
        let (mut near, far) = duplex(64);
        near.write_all(b"You have mail.\n").await.unwrap();
        let (mut inbound, _) = open::<_, u8, u8>(far, sink());
        assert!(matches!(inbound.receive().await, Err(ChannelError::Io(_))));
    }
}
