//! Which questions were on which encrypted connection, and when. Packets alone cannot tell.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::iter;
use std::net::IpAddr;
use std::time::UNIX_EPOCH;

use pqdns_transports::message::Message;
use pqdns_transports::resolver::ExchangeId;
use pqdns_transports::transport::Path;

const HEADER: &str = "askedNs,endedNs,server,port,opened,answered,name,qtype";

struct Entry {
    asked: u128,
    server: IpAddr,
    port: u16,
    /// Whether the connection was opened for it.
    opened: bool,
    question: String,
}

/// CSV, with a row for each query once it has ended, and one with no question for each connection.
pub struct Journal {
    file: BufWriter<File>,
    open: HashMap<ExchangeId, Entry>,
    /// The first that there was. The journal is of no use after one.
    error: Option<io::Error>,
}

impl Journal {
    pub fn create(path: &std::path::Path) -> io::Result<Self> {
        let mut file = BufWriter::with_capacity(1 << 16, File::create(path)?);
        writeln!(file, "{HEADER}")?;
        Ok(Self {
            file,
            open: HashMap::new(),
            error: None,
        })
    }

    pub fn asked(&mut self, exchange: ExchangeId, at: u128, on: Path, opened: bool, query: &[u8]) {
        let Some(query) = Message::parse(query) else {
            return;
        };
        let mut rest = query.qname();
        let name = pqdns_control::name_text(iter::from_fn(|| {
            let (&length, after) = rest.split_first()?;
            let label;
            (label, rest) = after.split_at_checked(length.into())?;
            Some(label)
        }));
        let entry = Entry {
            asked: at,
            server: on.peer.ip(),
            port: on.local.port(),
            opened,
            question: format!("{name},{}", query.qtype().unwrap_or(0)),
        };
        self.open.insert(exchange, entry);
    }

    pub fn ended(&mut self, exchange: ExchangeId, answered: bool) {
        if let Some(own) = self.open.remove(&exchange) {
            let (asked, ended, server, port) = (own.asked, now(), own.server, own.port);
            let (opened, question) = (own.opened, own.question);
            self.write(format_args!(
                "{asked},{ended},{server},{port},{opened},{answered},{question}"
            ));
        }
    }

    /// QUIC's packets do not show it.
    pub fn closed(&mut self, on: Path) {
        let (at, server, port) = (now(), on.peer.ip(), on.local.port());
        self.write(format_args!("{at},{at},{server},{port},false,false,,"));
    }

    fn write(&mut self, row: fmt::Arguments) {
        if let Err(error) = writeln!(self.file, "{row}") {
            self.error.get_or_insert(error);
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.error.take().map_or_else(|| self.file.flush(), Err)
    }
}

/// By the wall clock, as in the link's trace.
pub fn now() -> u128 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos()
}
