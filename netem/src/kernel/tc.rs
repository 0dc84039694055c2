//! Traffic-control requests and replies.

use rtnetlink::packet_core::{
    DefaultNla, NLM_F_ACK, NLM_F_CREATE, NLM_F_DUMP, NLM_F_EXCL, NLM_F_REPLACE, Nla,
};
use rtnetlink::packet_route::RouteNetlinkMessage as Route;
use rtnetlink::packet_route::tc::{
    TcAttribute, TcFilterU32Option, TcHandle, TcMessage, TcOption, TcStats2,
};

use crate::netlink::Refusal;
use crate::{Error, Netlink};

pub(super) const CREATE: u16 = NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL;
pub(super) const REPLACE: u16 = NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE;
pub(super) const CHANGE: u16 = NLM_F_ACK;

pub(super) const fn handle(major: u16, minor: u16) -> TcHandle {
    TcHandle { major, minor }
}

/// Where a qdisc, class or filter hangs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) interface: u32,
    pub(super) parent: TcHandle,
    pub(super) handle: TcHandle,
}

impl Place {
    pub(super) fn message(self) -> TcMessage {
        let mut message = TcMessage::with_index(self.interface as i32);
        message.header.parent = self.parent;
        message.header.handle = self.handle;
        message
    }

    pub(super) fn holding(self, kind: &str, options: Vec<u8>) -> TcMessage {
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
pub(super) struct Qdisc {
    pub(super) place: Place,
    pub(super) kind: String,
    pub(super) options: Vec<TcOption>,
    /// Packets sent or still held.
    pub(super) accepted: u64,
    pub(super) dropped: u64,
}

impl Qdisc {
    pub(super) async fn all(netlink: &Netlink) -> Result<Vec<Self>, Error> {
        let query = Route::GetQueueDiscipline(TcMessage::default());
        let replies =
            netlink.request(query, NLM_F_DUMP).await.map_err(|no| no.to("list qdiscs"))?;
        let qdisc = |reply| match reply {
            Route::NewQueueDiscipline(message) => Some(Self::from(message)),
            _ => None,
        };
        Ok(replies.into_iter().filter_map(qdisc).collect())
    }

    /// The options of a kind that rtnetlink does not know, as the kernel sent them.
    pub(super) fn raw_options(&self) -> Vec<u8> {
        let Some(option) = self.options.first() else { return Vec::new() };
        let mut bytes = vec![0; option.value_len()];
        option.emit_value(&mut bytes);
        bytes
    }
}

impl From<TcMessage> for Qdisc {
    fn from(TcMessage { header, attributes, .. }: TcMessage) -> Self {
        let place =
            Place { interface: header.index as u32, parent: header.parent, handle: header.handle };
        let mut qdisc =
            Self { place, kind: String::new(), options: Vec::new(), accepted: 0, dropped: 0 };
        for attribute in attributes {
            match attribute {
                TcAttribute::Kind(kind) => qdisc.kind = kind,
                TcAttribute::Options(options) => qdisc.options = options,
                TcAttribute::Stats2(stats) => stats.into_iter().for_each(|stat| match stat {
                    TcStats2::Basic(basic) => qdisc.accepted += u64::from(basic.packets),
                    TcStats2::Queue(queue) => {
                        qdisc.accepted += u64::from(queue.qlen);
                        qdisc.dropped = queue.drops.into();
                    }
                    _ => {}
                }),
                _ => {}
            }
        }
        qdisc
    }
}

pub(super) async fn set_qdisc(
    netlink: &Netlink,
    message: TcMessage,
    flags: u16,
) -> Result<(), Refusal> {
    netlink.request(Route::NewQueueDiscipline(message), flags).await.map(drop)
}

pub(super) async fn delete_qdisc(netlink: &Netlink, place: Place) -> Result<(), Refusal> {
    netlink.request(Route::DelQueueDiscipline(place.message()), NLM_F_ACK).await.map(drop)
}

pub(super) async fn add_class(netlink: &Netlink, message: TcMessage) -> Result<(), Refusal> {
    netlink.request(Route::NewTrafficClass(message), CREATE).await.map(drop)
}

pub(super) async fn add_ip_filter(
    netlink: &Netlink,
    mut message: TcMessage,
) -> Result<(), Refusal> {
    const PRIORITY: u32 = 1;
    message.header.info = PRIORITY << 16 | u32::from((libc::ETH_P_IP as u16).to_be());
    netlink.request(Route::NewTrafficFilter(message), CREATE).await.map(drop)
}

/// The class of each filter under `place`'s parent; `None` for a filter that names none.
pub(super) async fn filters(
    netlink: &Netlink,
    place: Place,
) -> Result<Vec<Option<TcHandle>>, Error> {
    let replies = netlink.request(Route::GetTrafficFilter(place.message()), NLM_F_DUMP).await;
    let class = |reply| {
        let Route::NewTrafficFilter(message) = reply else { return None };
        Qdisc::from(message).options.into_iter().find_map(|option| match option {
            TcOption::U32(TcFilterU32Option::ClassId(class)) => Some(class),
            _ => None,
        })
    };
    Ok(replies.map_err(|no| no.to("list filters"))?.into_iter().map(class).collect())
}
