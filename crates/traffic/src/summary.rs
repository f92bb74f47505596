//! `traffic.json`: what the traffic holds, and what was left out of it.

use std::collections::BTreeMap;

use serde::Serialize;

/// Why a query was not imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Skip {
    Malformed,
    Incomplete,
    OtherClass,
    OtherOpcode,
    MetaType,
    NoQuestion,
    OtherServer,
    TcpRetry,
    Duplicate,
    OwnLookup,
    UnknownType,
}

/// Why a line or a packet holds no query.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Ignore {
    Reply,
    Comment,
    OtherEntry,
    OtherLinkType,
    OtherProtocol,
    OtherPort,
    Part,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unused {
    Skipped(Skip),
    Ignored(Ignore),
}

impl From<Skip> for Unused {
    fn from(reason: Skip) -> Self {
        Self::Skipped(reason)
    }
}

impl From<Ignore> for Unused {
    fn from(reason: Ignore) -> Self {
        Self::Ignored(reason)
    }
}

#[derive(Default, Serialize)]
pub struct Tally {
    pub queries: u64,
    pub skipped: u64,
}

/// What only a capture has.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Captured {
    pub packets: u64,
    pub replies: u64,
    pub udp: Tally,
    pub tcp: Tally,
    pub rd_set: u64,
    pub cd_cleared: u64,
}

impl Captured {
    pub fn tally(&mut self, is_tcp: bool) -> &mut Tally {
        if is_tcp { &mut self.tcp } else { &mut self.udp }
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub format_version: u32,
    pub source: String,
    pub kind: &'static str,
    pub formats: Vec<&'static str>,
    /// `captured` or `modelled`.
    pub timing: &'static str,
    /// Whether the queries of each second were spread over it.
    pub whole_seconds: bool,
    pub clients_modelled: bool,
    pub anonymized: bool,
    pub queries: u64,
    pub names: usize,
    pub domains: usize,
    pub clients: usize,
    pub records: usize,
    pub duration_ns: u64,
    pub skipped: u64,
    pub skipped_because: BTreeMap<Skip, u64>,
    pub ignored: u64,
    pub ignored_because: BTreeMap<Ignore, u64>,
    pub capture: Option<Captured>,
    pub warnings: Vec<String>,
}

impl Summary {
    pub fn count(&mut self, reason: impl Into<Unused>) {
        self.count_many(reason, 1);
    }

    pub fn count_many(&mut self, reason: impl Into<Unused>, number: u64) {
        let (all, these) = match reason.into() {
            _ if number == 0 => return,
            Unused::Skipped(reason) => (
                &mut self.skipped,
                self.skipped_because.entry(reason).or_default(),
            ),
            Unused::Ignored(reason) => (
                &mut self.ignored,
                self.ignored_because.entry(reason).or_default(),
            ),
        };
        *all += number;
        *these += number;
    }

    /// `kind` is `capture`, `log` or `list`.
    pub fn read_as(&mut self, kind: &'static str, format: &'static str) {
        if self.kind != "capture" {
            self.kind = kind;
        }
        if !self.formats.contains(&format) {
            self.formats.push(format);
        }
    }

    /// Why there are no queries.
    pub fn emptiness(&self, port: u16) -> String {
        let has = |reason| self.ignored_because.contains_key(&reason);
        let why = if self.skipped > 0 {
            let json = serde_json::to_string(&self.skipped_because).expect("the keys are strings");
            let reasons = json.replace(['{', '}', '"'], "").replace(':', ": ");
            format!("all were skipped ({})", reasons.replace(',', ", "))
        } else if has(Ignore::Reply) {
            "it holds only replies".into()
        } else if has(Ignore::OtherPort) || (self.capture.is_some() && self.ignored > 0) {
            format!("it holds no plain DNS to port {port} (--port names another)")
        } else if self.capture.is_some() {
            "the capture holds no packets".into()
        } else if has(Ignore::OtherEntry) {
            "the log has only other entries".into()
        } else if !self.formats.is_empty() {
            "it has only a header".into()
        } else if self.ignored > 0 {
            "it has only comments and blank lines".into()
        } else {
            "it is empty".into()
        };
        format!(
            "no queries: {}",
            [&[why], &self.warnings[..]].concat().join("; ")
        )
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("the keys are strings") + "\n"
    }
}
