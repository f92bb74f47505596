//! The streams of one QUIC connection, each with one query and its answer.

use std::collections::{BTreeMap, VecDeque};

use pqdns_transports::message::{MAX_MESSAGE, read_u16, write_u16};
use quinn_proto::{Connection, Dir, ReadError, StreamEvent, StreamId, VarInt, WriteError};

/// The error codes of RFC 9250.
pub const NO_ERROR: VarInt = VarInt::from_u32(0);
const PROTOCOL_ERROR: VarInt = VarInt::from_u32(2);
pub const EXCESSIVE_LOAD: VarInt = VarInt::from_u32(4);

/// quinn sets memory aside for each stream that it allows, so only a busy connection gets more.
pub const FIRST_STREAMS: u32 = 64;
const MAX_STREAMS: u64 = 4096;
/// Of one client's unfinished queries, and the answers that it has not made room for.
const MAX_BUFFERED: usize = 4 << 20;

#[derive(Default)]
struct Stream {
    /// A client's, with its own ID, kept in case early data is refused.
    query: Vec<u8>,
    received: Vec<u8>,
    unsent: Vec<u8>,
}

#[derive(Default)]
pub struct Queries {
    streams: BTreeMap<StreamId, Stream>,
    /// A client's that have no stream yet.
    waiting: VecDeque<Vec<u8>>,
    buffered: usize,
    /// Whole messages, for the caller to take. An answer has its query's ID again.
    pub arrived: VecDeque<(StreamId, Vec<u8>)>,
}

impl Queries {
    pub fn ask(&mut self, connection: &mut Connection, query: Vec<u8>) {
        self.waiting.push_back(query);
        self.open(connection);
    }

    pub fn open(&mut self, connection: &mut Connection) {
        while !self.waiting.is_empty()
            && let Some(id) = connection.streams().open(Dir::Bi)
            && let Some(query) = self.waiting.pop_front()
        {
            self.send(connection, id, &query);
            self.streams.entry(id).or_default().query = query;
        }
    }

    /// A client's unanswered queries, in order, once their streams are gone.
    pub fn take_all(&mut self) -> Vec<Vec<u8>> {
        let Self {
            streams, waiting, ..
        } = std::mem::take(self);
        streams
            .into_values()
            .map(|stream| stream.query)
            .chain(waiting)
            .collect()
    }

    /// The stream tells messages apart, so each has the ID 0.
    pub fn send(&mut self, connection: &mut Connection, id: StreamId, message: &[u8]) {
        let mut framed = [&(message.len() as u16).to_be_bytes(), message].concat();
        write_u16(&mut framed, 2, 0);
        self.buffered += framed.len();
        self.streams.entry(id).or_default().unsent = framed;
        self.write(connection, id);
    }

    /// An error is the code to close the connection with.
    pub fn handle(&mut self, quic: &mut Connection, event: StreamEvent) -> Result<(), VarInt> {
        match event {
            StreamEvent::Opened { .. } => {
                while let Some(id) = quic.streams().accept(Dir::Bi) {
                    self.read(quic, id)?;
                }
                let allowed = quic.max_concurrent_streams(Dir::Bi);
                if 2 * quic.streams().remote_open_streams(Dir::Bi) > allowed {
                    let more = (2 * allowed).min(MAX_STREAMS) as u32;
                    quic.set_max_concurrent_streams(Dir::Bi, more.into());
                }
            }
            StreamEvent::Readable { id } => self.read(quic, id)?,
            StreamEvent::Writable { id } | StreamEvent::Stopped { id, .. } => self.write(quic, id),
            StreamEvent::Available { .. } => self.open(quic),
            StreamEvent::Finished { .. } => {}
        }
        if quic.side().is_server() && self.buffered > MAX_BUFFERED {
            return Err(EXCESSIVE_LOAD);
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.buffered
    }

    fn write(&mut self, connection: &mut Connection, id: StreamId) {
        let Some(stream) = self.streams.get_mut(&id) else {
            return;
        };
        let mut sending = connection.send_stream(id);
        let written = match sending.write(&stream.unsent) {
            Ok(written) => written,
            Err(WriteError::Blocked) => 0,
            // The peer has cancelled it.
            Err(_) => {
                sending.reset(NO_ERROR).ok();
                stream.unsent.len()
            }
        };
        stream.unsent.drain(..written);
        self.buffered -= written;
        if stream.unsent.is_empty() {
            sending.finish().ok();
            if connection.side().is_server() {
                self.forget(id);
            }
        }
    }

    fn read(&mut self, connection: &mut Connection, id: StreamId) -> Result<(), VarInt> {
        let mut receiving = connection.recv_stream(id);
        let Ok(mut chunks) = receiving.read(true) else {
            return Ok(());
        };
        let received = &mut self.streams.entry(id).or_default().received;
        let ended = loop {
            match chunks.next(usize::MAX) {
                Ok(Some(chunk)) => {
                    self.buffered += chunk.bytes.len();
                    received.extend(chunk.bytes);
                }
                ended => break ended,
            }
        };
        // Each turn ends by sending whatever is due.
        let _ = chunks.finalize();
        match ended {
            Err(ReadError::Blocked) if received.len() <= 2 + MAX_MESSAGE => return Ok(()),
            Err(ReadError::Blocked) => return Err(PROTOCOL_ERROR),
            Err(ReadError::Reset(_)) => {
                self.forget(id);
                connection.send_stream(id).reset(NO_ERROR).ok();
                return Ok(());
            }
            Ok(_) => {}
        }
        let Stream {
            query, received, ..
        } = self.forget(id);
        let length = read_u16(&received, 0).map(usize::from);
        if length.map(|length| 2 + length) != Some(received.len())
            || read_u16(&received, 2) != Some(0)
        {
            return Err(PROTOCOL_ERROR);
        }
        let mut message = received[2..].to_vec();
        write_u16(&mut message, 0, read_u16(&query, 0).unwrap_or(0));
        self.arrived.push_back((id, message));
        Ok(())
    }

    fn forget(&mut self, id: StreamId) -> Stream {
        let stream = self.streams.remove(&id).unwrap_or_default();
        self.buffered -= stream.received.len() + stream.unsent.len();
        stream
    }
}
