//! The iptables rules that divert TCP segments to the sidecar. They exist only while it runs.
//!
//! They go into the mangle table's INPUT and OUTPUT chains, by `iptables` or `ip6tables`, and the
//! resolver's role uses the mark bit `0x20000000`. Streaming needs the server to be across a real
//! interface.

use std::collections::BTreeSet;
use std::env;
use std::net::SocketAddr;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The mark bit of a connection whose handshake travels inside DNS messages.
pub const EMBEDDED_MARK: u32 = 0x2000_0000;

/// A rule of the mangle table.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    ipv6: bool,
    specification: String,
}

/// All that an embedded connection sends, and all that comes from a server's port. Loopback is
/// left out: it carries the resolver's own connections and the packets that the sidecar injects.
pub fn resolver_rules(servers: &[SocketAddr], queue: u16) -> BTreeSet<Rule> {
    let rules = servers.iter().flat_map(|server| {
        let port = server.port();
        let source = from(server);
        [
            format!(
                "OUTPUT -p tcp --dport {port} -m mark --mark {EMBEDDED_MARK:#x}/{EMBEDDED_MARK:#x}"
            ),
            format!("INPUT ! -i lo {source} -p tcp --sport {port}"),
        ]
        .map(|matches| Rule::new(server, &matches, queue))
    });
    rules.collect()
}

/// The SYN-ACKs of the sidecar's listeners.
pub fn server_rules(listeners: &[SocketAddr], queue: u16) -> BTreeSet<Rule> {
    let rules = listeners.iter().map(|listener| {
        let (source, port) = (from(listener), listener.port());
        Rule::new(
            listener,
            &format!("OUTPUT {source} -p tcp --sport {port} --tcp-flags SYN,ACK SYN,ACK"),
            queue,
        )
    });
    rules.collect()
}

/// A wildcard matches any source.
fn from(address: &SocketAddr) -> String {
    if address.ip().is_unspecified() {
        String::new()
    } else {
        format!("-s {}", address.ip())
    }
}

impl Rule {
    /// With `--queue-bypass`, a rule that a killed sidecar leaves behind does nothing.
    fn new(address: &SocketAddr, matches: &str, queue: u16) -> Self {
        Self {
            ipv6: address.is_ipv6(),
            specification: format!("{matches} -j NFQUEUE --queue-num {queue} --queue-bypass"),
        }
    }

    fn apply(&self, operation: &str) -> Result<()> {
        let program = if self.ipv6 { "ip6tables" } else { "iptables" };
        // An ordinary user's PATH lacks the folders that iptables is in.
        let mut path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin".into());
        path.push(":/usr/sbin:/sbin");
        let output = Command::new(program)
            .env("PATH", path)
            .args(["--wait", "-t", "mangle", operation])
            .args(self.specification.split_whitespace())
            .output()
            .with_context(|| format!("cannot run {program}, which this transport needs"))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "{program} {operation} {}: {}",
            self.specification,
            complaint.trim()
        );
        Ok(())
    }
}

/// Installed rules, which are removed when this is dropped.
pub struct Installed(Vec<Rule>);

pub fn install(rules: BTreeSet<Rule>) -> Result<Installed> {
    let mut installed = Installed(Vec::new());
    for rule in rules {
        // A killed predecessor's rule is adopted, not doubled.
        rule.apply("--check").or_else(|_| rule.apply("--insert"))?;
        installed.0.push(rule);
    }
    Ok(installed)
}

impl Drop for Installed {
    fn drop(&mut self) {
        for error in self
            .0
            .iter()
            .filter_map(|rule| rule.apply("--delete").err())
        {
            eprintln!("pqdns-sidecar: {error:#}");
        }
    }
}
