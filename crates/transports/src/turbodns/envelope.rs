//! What TurboDNS adds to a message: a packet in a DNSKEY record, and a cookie in an EDNS option.

use crate::message::{
    Builder, EMPTY_RECORD, Message, Section, option, option_data, options, rtype,
};

const COOKIE_OPTION: u16 = 65_001;
const CLASS_IN: u16 = 1;
const PROTOCOL: u8 = 3;
/// A reserved DNSSEC algorithm number, so no real key has it.
const ALGORITHM: u8 = 251;
/// In the DNSKEY's flags: the cookie was valid and the answer is on its way.
const STREAMING: u8 = 1;

/// An IPv6 header and the longest TCP header.
const MAX_PACKET: usize = 40 + 60;
/// The most that wrapping adds to a message.
pub const MAX_GROWTH: usize = EMPTY_RECORD + 4 + MAX_PACKET + 4 + size_of::<Cookie>();

pub type Cookie = [u8; 8];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Envelope<'a> {
    pub packet: Option<&'a [u8]>,
    pub streaming: bool,
    pub cookie: Option<&'a [u8]>,
}

impl<'a> Envelope<'a> {
    /// `message` with the additions; `None` unless it ends in OPT, so that no other record moves.
    pub fn wrap(&self, message: &Message) -> Option<Vec<u8>> {
        let (opt, records) = message.split_opt()?;
        let mut wrapped = Builder::like(message);
        records
            .iter()
            .for_each(|record| wrapped.push(record.section, message.wire(record)));
        if let Some(packet) = self.packet {
            let fixed = [
                0,
                if self.streaming { STREAMING } else { 0 },
                PROTOCOL,
                ALGORITHM,
            ];
            wrapped.push_root(
                Section::Additional,
                rtype::DNSKEY,
                CLASS_IN,
                0,
                &[&fixed, packet],
            );
        }
        let option = self.cookie.map(|cookie| {
            [
                &COOKIE_OPTION.to_be_bytes(),
                &(cookie.len() as u16).to_be_bytes(),
                cookie,
            ]
            .concat()
        });
        wrapped.push_opt(message, &[message.rdata(opt), &option.unwrap_or_default()]);
        Some(wrapped.finish())
    }

    /// The additions in `message`, and the message as it was without them.
    pub fn unwrap(message: &Message<'a>) -> (Self, Vec<u8>) {
        let mut envelope = Self::default();
        let Some((opt, mut records)) = message.split_opt() else {
            return (envelope, message.bytes.to_vec());
        };
        if let Some((last, before)) = records.split_last()
            && (last.section, last.rtype) == (Section::Additional, rtype::DNSKEY)
            && let &[_, flags, PROTOCOL, ALGORITHM, ref packet @ ..] = message.rdata(last)
        {
            (envelope.packet, envelope.streaming, records) =
                (Some(packet), flags & STREAMING != 0, before);
        }
        let mut others = Vec::new();
        for option in options(message.rdata(opt)) {
            match option_data(option, COOKIE_OPTION) {
                Some(cookie) => envelope.cookie = Some(cookie),
                None => others.push(option),
            }
        }
        let mut plain = Builder::like(message);
        records
            .iter()
            .for_each(|record| plain.push(record.section, message.wire(record)));
        plain.push_opt(message, &others);
        (envelope, plain.finish())
    }
}

/// The client's half of the query's ordinary DNS cookie; empty if it has none.
pub fn client_cookie<'a>(query: &Message<'a>) -> &'a [u8] {
    let cookie = query.option(option::COOKIE);
    cookie
        .and_then(|cookie| cookie.get(..8))
        .unwrap_or_default()
}
