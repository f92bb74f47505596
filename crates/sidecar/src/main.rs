//! Carries large DNS answers beside an unmodified resolver or name server.
//!
//! The protocols are in `pqdns-transports`. This program gives them sockets and a clock.

mod connections;
mod control;
mod divert;
mod firewall;
mod journal;
mod metrics;
mod network;
mod options;
mod resolver;
mod role;
mod server;
mod socket;
mod stream;
mod stream_options;
mod streaming;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};

use crate::control::{Command, Snapshot};
use crate::network::Network;
use crate::options::{Common, Options, Program};
use crate::role::Role;

fn main() -> ExitCode {
    let done = match Program::from_command_line() {
        Program::Sidecar(options) => run(&options),
        Program::Certificate(certificate) => certificate
            .pem()
            .and_then(|pem| Ok(io::stdout().write_all(pem.as_bytes())?)),
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("pqdns-sidecar: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    let common = options.common();
    let sockets = socket::budget()?;
    let mut network = Network::new(common.stream_memory(), sockets / 4, options.client_idle())?;
    // First, so that a signal cannot end the program between adding rules and being able to act.
    let commands = control::Commands::new(network.waker()?)?;
    match options {
        Options::Resolver(options) => {
            let role = resolver::start(options, &mut network, sockets / 4 * 3)?;
            serve(role, network, common, &commands)
        }
        Options::Server(options) => {
            let role = server::start(options, &mut network)?;
            serve(role, network, common, &commands)
        }
    }
}

fn serve<R: Role>(
    mut role: R,
    mut network: Network,
    common: &Common,
    commands: &control::Commands,
) -> Result<()> {
    let _socket_file = common
        .control
        .as_deref()
        .map(|path| commands.serve(path))
        .transpose()?;
    if let Some(address) = common.metrics {
        let labels = format!(
            "role=\"{}\",transport=\"{}\"",
            R::NAME,
            common.transport.name
        );
        metrics::serve(address, labels, commands.remote())
            .with_context(|| format!("cannot serve metrics on {address}"))?;
    }
    writeln!(io::stdout(), "ready").context("cannot write to standard output")?;
    loop {
        network
            .wait(role.deadline())
            .context("cannot wait for sockets")?;
        // A timer fires only once everything that arrived before it has been read, so that a busy
        // or descheduled sidecar does not take its own delay for loss.
        let polled = Instant::now();
        while let Some(event) = network.next_event() {
            role.handle(&mut network, event);
        }
        role.timeout(&mut network, polled);
        for command in commands.pending() {
            match command {
                Command::Stop => return role.flush().context("cannot write the journal"),
                Command::Reset(done) => {
                    role.reset(&mut network);
                    role.forget_zones();
                    done.send(()).ok();
                }
                Command::Disconnect(done) => {
                    role.reset(&mut network);
                    done.send(()).ok();
                }
                Command::Snapshot(reply) => {
                    role.flush().context("cannot write the journal")?;
                    let mut counters = role.counters().clone();
                    counters.evictions += network.evictions();
                    counters.socket_errors += network.errors;
                    reply
                        .send(Snapshot {
                            counters,
                            state_bytes: role.state_bytes() + network.buffered(),
                        })
                        .ok();
                }
            }
        }
    }
}
