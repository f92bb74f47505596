//! Reads dnstap: protobuf messages in a Frame Streams file.

use std::io::{self, BufRead, BufReader, Read};
use std::net::IpAddr;

use prost::Message as _;

use crate::error::{Error, Result};
use crate::intake::{Intake, Sighting, Times};
use crate::message::{self, Question};
use crate::spool::Marks;
use crate::summary::{Ignore, Skip, Unused};
use crate::traffic::PLAIN_EDNS;

const CONTENT_TYPE: &[u8] = b"protobuf:dnstap.Dnstap";
const START: &[u8] = &[0, 0, 0, 2];
/// Two DNS messages and what is said of them take far less.
const MAX_FRAME: u32 = 1 << 20;
const TCP: i32 = 2;

#[derive(prost::Message)]
struct Dnstap {
    #[prost(message, optional, tag = "14")]
    message: Option<Event>,
}

#[derive(prost::Message)]
struct Event {
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(int32, tag = "3")]
    protocol: i32,
    #[prost(bytes = "vec", tag = "4")]
    query_address: Vec<u8>,
    #[prost(bytes = "vec", tag = "5")]
    response_address: Vec<u8>,
    #[prost(uint64, tag = "8")]
    query_seconds: u64,
    #[prost(fixed32, optional, tag = "9")]
    query_nanos: Option<u32>,
    #[prost(bytes = "vec", tag = "10")]
    query: Vec<u8>,
    #[prost(uint64, tag = "12")]
    response_seconds: u64,
    #[prost(fixed32, optional, tag = "13")]
    response_nanos: Option<u32>,
    #[prost(bytes = "vec", tag = "14")]
    response: Vec<u8>,
}

impl Event {
    /// Microseconds, and whether only seconds were given.
    fn time(&self) -> Option<(u64, bool)> {
        let (seconds, nanos) = match self.query_seconds {
            0 => (self.response_seconds, self.response_nanos),
            seconds => (seconds, self.query_nanos),
        };
        let seconds = u32::try_from(seconds).ok().filter(|&seconds| seconds > 0)?;
        let micros = u64::from(seconds) * 1_000_000 + u64::from(nanos.unwrap_or(0) / 1000);
        Some((micros, nanos.is_none()))
    }

    /// Odd kinds are queries, and the even one after each is its response.
    fn sighting(&self) -> std::result::Result<(Question, Sighting), Unused> {
        let (question, edns) = match self.kind {
            // AUTH, CLIENT, STUB and TOOL. BIND logs a query as AUTH or CLIENT by its RD bit.
            1 | 5 | 9 | 11 if self.query.is_empty() => return Err(Skip::NoQuestion.into()),
            1 | 5 | 9 | 11 => {
                message::query(&self.query).map(|query| (query.question, query.edns))?
            }
            2 | 6 | 10 | 12 => {
                match (message::query(&self.query), message::reply(&self.response)) {
                    (Ok(query), _) => (query.question, query.edns),
                    (_, Some(reply)) if !reply.truncated => (reply.question, PLAIN_EDNS),
                    _ => return Err(Ignore::Reply.into()),
                }
            }
            // RESOLVER and FORWARDER.
            3 | 7 => return Err(Skip::OwnLookup.into()),
            // UPDATE.
            13 => return Err(Skip::OtherOpcode.into()),
            4 | 8 | 14 => return Err(Ignore::Reply.into()),
            _ => return Err(Ignore::OtherEntry.into()),
        };
        let (micros, is_whole_second) = self.time().ok_or(Skip::Malformed)?;
        let sighting = Sighting {
            micros,
            is_whole_second,
            client: address(&self.query_address),
            server: address(&self.response_address),
            edns,
            marks: Marks {
                is_tcp: self.protocol == TCP,
                is_reply: self.kind % 2 == 0,
                ..Marks::default()
            },
            ..Sighting::default()
        };
        Ok((question, sighting))
    }
}

fn address(bytes: &[u8]) -> Option<IpAddr> {
    let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    v4.or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

/// Fills `frame`, and says whether it is a control frame. `None` at the end of the file.
fn next_frame(stream: &mut impl BufRead, frame: &mut Vec<u8>) -> io::Result<Option<bool>> {
    if stream.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut number = || {
        let mut bytes = [0; 4];
        stream
            .read_exact(&mut bytes)
            .map(|()| u32::from_be_bytes(bytes))
    };
    let (is_control, length) = match number()? {
        0 => (true, number()?),
        length => (false, length),
    };
    if length > MAX_FRAME {
        return Err(io::Error::other("a frame is over 1 MiB"));
    }
    frame.resize(length as usize, 0);
    stream.read_exact(frame)?;
    Ok(Some(is_control))
}

pub fn read(stream: Box<dyn Read>, intake: &mut Intake) -> Result<()> {
    intake.traffic.summary.read_as("log", "dnstap");
    intake.has_times(Times::Utc)?;
    let (mut stream, mut frame) = (BufReader::new(stream), Vec::new());
    for messages in 0u64.. {
        // Files that were joined, or appended to, start and stop several times.
        let next = loop {
            match next_frame(&mut stream, &mut frame) {
                Ok(Some(true))
                    if frame.starts_with(START)
                        && frame.len() > START.len()
                        && !frame.ends_with(CONTENT_TYPE) =>
                {
                    return Err(Error::input(
                        "it is a Frame Streams file, but not of dnstap",
                    ));
                }
                Ok(Some(true)) => {}
                other => break other,
            }
        };
        match next {
            Ok(Some(_)) => take(&frame, intake)?,
            Ok(None) => break,
            Err(cause) => {
                intake.traffic.summary.warnings.push(format!(
                    "the file is truncated or damaged ({cause}); it was read up to message {messages}"
                ));
                break;
            }
        }
    }
    Ok(())
}

fn take(frame: &[u8], intake: &mut Intake) -> Result<()> {
    let event = match Dnstap::decode(frame) {
        Ok(dnstap) => dnstap.message.ok_or(Ignore::OtherEntry.into()),
        Err(_) => Err(Unused::from(Skip::Malformed)),
    };
    match event.and_then(|event| Ok((event.sighting()?, event.response))) {
        Ok(((question, sighting), response)) => {
            intake.take(question, sighting)?;
            if let Some(reply) = message::reply(&response) {
                intake.traffic.learn(&reply, &response);
            }
        }
        Err(reason) => intake.traffic.summary.count(reason),
    }
    Ok(())
}

/// `head` is the start of a file.
pub fn first_time(mut head: &[u8]) -> Option<u64> {
    let mut frame = Vec::new();
    while next_frame(&mut head, &mut frame).ok()?? {}
    Some(Dnstap::decode(&frame[..]).ok()?.message?.time()?.0)
}
