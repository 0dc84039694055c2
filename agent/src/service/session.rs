use std::future::pending;
use std::io;

use paddlebench_netem::{Netlink, Path, Shaper, ShaperKind};

use super::shaping::Shaping;
use crate::clock;
use crate::control::{Facts, Outbound, Reply, Request, TimeService};
use crate::engine::{Engine, EngineHandle, Port};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const OUT_OF_TURN: &str = "the controller's request came out of turn";

/// Carries out the controller's requests. None of them waits long: what takes time is answered
/// by the engine.
pub(super) struct Session {
    netlink: Netlink,
    replies: Outbound<Reply>,
    unjoined: Option<Port>,
    port: u16,
    engine: Option<EngineHandle>,
    shaping: Option<Shaping>,
}

impl Session {
    pub(super) fn new(netlink: Netlink, replies: Outbound<Reply>) -> Self {
        Self { netlink, replies, unjoined: None, port: 0, engine: None, shaping: None }
    }

    pub(super) async fn handle(&mut self, request: Request) {
        match self.carry_out(request).await {
            Ok(reply) => reply.into_iter().for_each(|reply| self.reply(reply)),
            Err(error) => self.reply(Reply::Failed(error.to_string())),
        }
    }

    /// Waits until the shaper's counters are due to be read, or the engine fails.
    pub(super) async fn next_chore(&mut self) -> io::Result<()> {
        let Some(engine) = &mut self.engine else { return pending().await };
        let due = self.shaping.as_ref().and_then(Shaping::next_reading);
        let wait = due.map(|due| due.since(clock::now()));
        tokio::select! {
            failure = engine.failure() => Err(failure),
            () = tokio::time::sleep(wait.unwrap_or_default()), if wait.is_some() => Ok(()),
        }
    }

    pub(super) async fn do_chore(&mut self) {
        if let Some(shaping) = &mut self.shaping {
            shaping.read().await;
        }
    }

    pub(super) async fn unshape(&mut self) -> Result<(), paddlebench_netem::Error> {
        match self.shaping.take() {
            Some(shaping) => shaping.shaper.remove().await,
            None => Ok(()),
        }
    }

    /// `None` where the engine will reply.
    async fn carry_out(&mut self, request: Request) -> Outcome<Option<Reply>> {
        match request {
            Request::Inspect => return Ok(Some(Reply::Facts(Facts::gather(&self.netlink).await))),
            Request::Bind(choices) => {
                self.port = self.unjoined.insert(Port::bind(choices)?).number;
                return Ok(Some(Reply::Bound(self.port)));
            }
            Request::Join(member) => {
                let port = self.unjoined.take().ok_or(OUT_OF_TURN)?;
                self.engine = Some(EngineHandle::spawn(member, port, self.replies.clone())?);
            }
            Request::Probe(round) => {
                return self.run(|engine| engine.probe(round)).await.map(|()| None);
            }
            Request::Shape(kind, paths) => self.shape(kind, &paths).await?,
            Request::Prepare(preparation) => {
                self.run(|engine| engine.prepare(*preparation).map_err(|error| error.to_string()))
                    .await??;
                self.do_chore().await;
            }
            Request::Connect(within) => {
                self.run(move |engine| engine.connect(within)).await?.ok_or(OUT_OF_TURN)?;
                return Ok(None);
            }
            Request::Reshape(paths) => {
                self.shaping.as_mut().ok_or(OUT_OF_TURN)?.shaper.change(&paths).await?
            }
            Request::ReadClock => return Ok(Some(Reply::Clock(clock::now()))),
            Request::ReadTimeService => {
                return Ok(Some(Reply::TimeService(TimeService::read().await)));
            }
            Request::Clean => {
                let stuck = |error| {
                    format!(
                        "a dead run left shaping here, which `paddlebench clean` removes: {error}"
                    )
                };
                return Ok(Some(Reply::Cleaned(
                    Shaper::clean(&self.netlink).await.map_err(stuck)?,
                )));
            }
            Request::Start(schedule) => {
                let window = self.run(|engine| engine.start(schedule)).await?.ok_or(OUT_OF_TURN)?;
                self.shaping.iter_mut().for_each(|shaping| shaping.read_at(window));
            }
            Request::Steer(controls) => self.run(move |engine| engine.steer(controls)).await?,
            Request::Stop => self.run(Engine::stop).await?,
            Request::Collect => return self.collect().await.map(Some),
            Request::Reset => {
                self.run(Engine::reset).await?;
                self.unshape().await?;
            }
        }
        Ok(Some(Reply::Done))
    }

    async fn shape(&mut self, kind: ShaperKind, paths: &[Path]) -> Outcome<()> {
        let shaper = Shaper::install(kind, &self.netlink, self.port, paths).await?;
        if let Some(pump) = self.shaping.insert(Shaping::new(shaper)).shaper.pump() {
            self.run(|engine| engine.drive_pump(pump)).await??;
        }
        Ok(())
    }

    async fn collect(&mut self) -> Outcome<Reply> {
        let mut records = self.run(Engine::collect).await?.ok_or(OUT_OF_TURN)?;
        let mut counters = Vec::new();
        if let Some(shaping) = &mut self.shaping {
            match shaping.conclude().await {
                Ok(read) => counters = read,
                Err(error) => records.host.failure = Some(error.to_string()),
            }
        }
        records.slices.into_iter().for_each(|slice| self.reply(Reply::Slice(Box::new(slice))));
        records.pairs.into_iter().for_each(|pair| self.reply(Reply::Pair(Box::new(pair))));
        Ok(Reply::Record(Box::new(records.host), counters))
    }

    async fn run<T: Send + 'static>(
        &self,
        errand: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> Outcome<T> {
        Ok(self.engine.as_ref().ok_or(OUT_OF_TURN)?.run(errand).await?)
    }

    fn reply(&self, reply: Reply) {
        // If the channel is closed, the reader is about to find that out too.
        let _ = self.replies.send(reply);
    }
}
