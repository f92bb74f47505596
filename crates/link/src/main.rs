//! `pqdns-link` delays and drops the packets of an NFQUEUE, as a set of links and a middlebox would.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use pqdns_link::service;

/// Delays and drops the packets that `iptables -j NFQUEUE` hands over.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The NFQUEUE to bind
    #[arg(long, value_name = "N")]
    queue: u16,
    /// Where to listen for `set` and `counters` requests
    #[arg(long, value_name = "SOCKET")]
    control: PathBuf,
    /// Write a CSV row for each recorded packet
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write each recorded packet, dropped ones too
    #[arg(long, value_name = "FILE")]
    pcap: Option<PathBuf>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let (trace, pcap) = (arguments.trace.as_deref(), arguments.pcap.as_deref());
    match service::run(arguments.queue, &arguments.control, trace, pcap) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("pqdns-link: {error:#}");
            ExitCode::FAILURE
        }
    }
}
