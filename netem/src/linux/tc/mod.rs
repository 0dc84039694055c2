//! Traffic-control requests and replies.

mod action;
mod filter;
mod redirect;

use rtnetlink::packet_core::{
    DefaultNla, NLM_F_ACK, NLM_F_CREATE, NLM_F_DUMP, NLM_F_EXCL, NLM_F_REPLACE, Nla,
};
use rtnetlink::packet_route::RouteNetlinkMessage as Route;
use rtnetlink::packet_route::tc::{
    TcAttribute, TcFilterU32Option, TcHandle, TcMessage, TcOption, TcStats2,
};

pub(crate) use self::action::Action;
pub(crate) use self::filter::{Direction, Filters, Rule};
pub(crate) use self::redirect::{Redirect, ingress_filters, remove_redirects};
use crate::linux::netlink::NetlinkError;
use crate::{Error, Netlink};

/// "pb": the handle and the priority by which a qdisc or a filter is known to be ours.
pub(crate) const OUR_HANDLE: TcHandle = handle(0x7062, 0);

pub(crate) const CREATE: u16 = NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL;
pub(crate) const REPLACE: u16 = NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE;
pub(crate) const CHANGE: u16 = NLM_F_ACK;

pub(crate) const fn handle(major: u16, minor: u16) -> TcHandle {
    TcHandle { major, minor }
}

/// Where a qdisc, class or filter is attached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TcLocation {
    pub(crate) interface: u32,
    pub(crate) parent: TcHandle,
    pub(crate) handle: TcHandle,
}

impl TcLocation {
    pub(crate) fn message(self) -> TcMessage {
        let mut message = TcMessage::with_index(self.interface as i32);
        message.header.parent = self.parent;
        message.header.handle = self.handle;
        message
    }

    pub(crate) fn message_for(self, kind: &str, options: Vec<u8>) -> TcMessage {
        const TCA_OPTIONS: u16 = 2;
        let mut message = self.message();
        message.attributes.push(TcAttribute::Kind(kind.to_owned()));
        if !options.is_empty() {
            // `TcAttribute::Options` would add a header that netem does not expect.
            message.attributes.push(TcAttribute::Other(DefaultNla::new(TCA_OPTIONS, options)));
        }
        message
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Qdisc {
    pub(crate) place: TcLocation,
    pub(crate) kind: String,
    pub(crate) options: Vec<TcOption>,
    /// This and the next two fields count packets.
    pub(crate) sent: u64,
    pub(crate) queued: u64,
    pub(crate) dropped: u64,
    pub(crate) queued_bytes: u64,
    pub(crate) sent_bytes: u64,
}

impl Qdisc {
    pub(crate) async fn all(netlink: &Netlink) -> Result<Vec<Self>, Error> {
        let query = Route::GetQueueDiscipline(TcMessage::default());
        let replies = match netlink.request(query, NLM_F_DUMP).await {
            // A kernel with no traffic control has no qdiscs, and can still run unshaped trials.
            Err(error) if error.code == libc::EOPNOTSUPP => Vec::new(),
            replies => replies.map_err(|error| error.context("list qdiscs"))?,
        };
        let qdisc = |reply| match reply {
            Route::NewQueueDiscipline(message) => Some(Self::from(message)),
            _ => None,
        };
        Ok(replies.into_iter().filter_map(qdisc).collect())
    }

    /// The options of a kind that rtnetlink does not know, as the kernel sent them.
    pub(crate) fn raw_options(&self) -> Vec<u8> {
        let Some(option) = self.options.first() else { return Vec::new() };
        let mut bytes = vec![0; option.value_len()];
        option.emit_value(&mut bytes);
        bytes
    }
}

impl From<TcMessage> for Qdisc {
    fn from(TcMessage { header, attributes, .. }: TcMessage) -> Self {
        let place = TcLocation {
            interface: header.index as u32,
            parent: header.parent,
            handle: header.handle,
        };
        let mut qdisc = Self {
            place,
            kind: String::new(),
            options: Vec::new(),
            sent: 0,
            queued: 0,
            dropped: 0,
            queued_bytes: 0,
            sent_bytes: 0,
        };
        for attribute in attributes {
            match attribute {
                TcAttribute::Kind(kind) => qdisc.kind = kind,
                TcAttribute::Options(options) => qdisc.options = options,
                TcAttribute::Stats2(stats) => {
                    for stat in stats {
                        match stat {
                            TcStats2::Basic(basic) => {
                                (qdisc.sent, qdisc.sent_bytes) = (basic.packets.into(), basic.bytes)
                            }
                            TcStats2::Queue(queue) => {
                                qdisc.queued = queue.qlen.into();
                                qdisc.queued_bytes = queue.backlog.into();
                                qdisc.dropped = queue.drops.into();
                            }
                            _ => {}
                        };
                    }
                }
                _ => {}
            }
        }
        qdisc
    }
}

pub(crate) async fn set_qdisc(
    netlink: &Netlink,
    message: TcMessage,
    flags: u16,
) -> Result<(), NetlinkError> {
    netlink.request(Route::NewQueueDiscipline(message), flags).await.map(drop)
}

pub(crate) async fn delete_qdisc(netlink: &Netlink, place: TcLocation) -> Result<(), NetlinkError> {
    netlink.request(Route::DelQueueDiscipline(place.message()), NLM_F_ACK).await.map(drop)
}

pub(crate) async fn add_class(netlink: &Netlink, message: TcMessage) -> Result<(), NetlinkError> {
    netlink.request(Route::NewTrafficClass(message), CREATE).await.map(drop)
}

/// The class of each filter under `place`'s parent; `None` for a filter that names none.
pub(crate) async fn filters(
    netlink: &Netlink,
    place: TcLocation,
) -> Result<Vec<Option<TcHandle>>, Error> {
    let replies = netlink.request(Route::GetTrafficFilter(place.message()), NLM_F_DUMP).await;
    let class = |reply| {
        let Route::NewTrafficFilter(message) = reply else { return None };
        Qdisc::from(message).options.into_iter().find_map(|option| match option {
            TcOption::U32(TcFilterU32Option::ClassId(class)) => Some(class),
            _ => None,
        })
    };
    Ok(replies.map_err(|error| error.context("list filters"))?.into_iter().map(class).collect())
}

pub(crate) fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}
