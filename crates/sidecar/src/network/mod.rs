//! Every socket of the program, behind one queue of events.

mod quic;
mod reading;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use mio::event::Source;
use mio::net::{TcpListener, TcpStream, UdpSocket};
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};
use pqdns_encrypted::quic::Quic;
use pqdns_encrypted::tls::{Acceptor, Connector};
use pqdns_kernel::datagram;
use pqdns_transports::segment::Verdict;
use pqdns_transports::streams::Progress;
use pqdns_transports::transport::{self, Client, Path};

use crate::connections::Connections;
use crate::divert::{Diversion, PacketId};
use crate::socket::{self, Clients, Dialler};
use crate::stream::Stream;

/// Events that each ready socket may yield before timers and other sockets get their turn.
const EVENTS_PER_TURN: usize = 64;

const WAKER: Token = Token(0);
const DIVERSION: Token = Token(1);

pub enum Event {
    /// A message from a client, sent to the address `local`.
    Request {
        client: Client,
        local: SocketAddr,
        message: Vec<u8>,
    },
    Accepted(Client, Path),
    AcceptedQuic,
    /// The rest concern sockets that the sidecar opened.
    Connected(Token),
    /// Of a TLS or QUIC handshake.
    Progress(Token, Progress),
    Message(Token, Vec<u8>),
    /// The peer has closed the connection in good order.
    Closed(Token),
    /// The connection is broken, or the UDP socket's peer is unreachable.
    Failed(Token),
    /// The kernel holds this packet until [`Network::judge`] is called.
    Diverted(PacketId, Vec<u8>),
}

impl Event {
    /// The socket, if the sidecar opened it.
    pub fn token(&self) -> Option<Token> {
        match self {
            Self::Connected(token)
            | Self::Progress(token, _)
            | Self::Message(token, _)
            | Self::Closed(token)
            | Self::Failed(token) => Some(*token),
            _ => None,
        }
    }
}

enum Socket {
    TcpListener {
        listener: TcpListener,
        neighbour: bool,
        tls: Option<Acceptor>,
    },
    UdpListener {
        socket: UdpSocket,
        port: u16,
        diverted: bool,
    },
    /// With its own address.
    Udp(UdpSocket, SocketAddr),
    /// With its port.
    QuicListener(UdpSocket, u16),
    /// That of one connection.
    Quic(UdpSocket, Path),
}

pub struct Network {
    poll: Poll,
    polled: Events,
    /// All but the TCP connections.
    sockets: HashMap<Token, Socket>,
    last_token: usize,
    udp_listeners: HashMap<SocketAddr, Token>,
    /// The UDP sockets that the sidecar opened, by their own addresses.
    dialled: HashMap<SocketAddr, Token>,
    pub connections: Connections,
    dialler: Dialler,
    pub tls: Option<Connector>,
    pub quic: Option<Quic>,
    /// Events that no socket will show again.
    pending: VecDeque<Event>,
    /// When the turn began.
    woke: Instant,
    diversion: Option<Diversion>,
    /// Sockets that may have more to read, served in turn.
    ready: VecDeque<Token>,
    turn: usize,
    scratch: Box<[u8]>,
    pub errors: u64,
}

impl Network {
    pub fn new(max_buffered: usize, max_clients: usize, idle: Duration) -> io::Result<Self> {
        Ok(Self {
            poll: Poll::new()?,
            polled: Events::with_capacity(4 * max_clients + 64),
            sockets: HashMap::new(),
            last_token: DIVERSION.0,
            udp_listeners: HashMap::new(),
            dialled: HashMap::new(),
            connections: Connections::new(max_buffered, max_clients, idle),
            dialler: Dialler::default(),
            tls: None,
            quic: None,
            pending: VecDeque::new(),
            woke: Instant::now(),
            diversion: None,
            ready: VecDeque::new(),
            turn: 0,
            scratch: vec![0; 1 << 17].into(),
            errors: 0,
        })
    }

    pub fn waker(&self) -> io::Result<Waker> {
        Waker::new(self.poll.registry(), WAKER)
    }

    /// Over UDP and TCP.
    pub fn listen(&mut self, address: SocketAddr, clients: Clients, guard: bool) -> Result<()> {
        let socket = socket::listen_udp(address, clients)
            .with_context(|| format!("cannot listen on UDP {address}"))?;
        let token = self.add(Socket::UdpListener {
            socket,
            port: address.port(),
            diverted: clients == Clients::Diverted,
        })?;
        self.udp_listeners
            .insert(SocketAddr::new(address.ip(), address.port()), token);
        self.listen_tcp(address, clients, guard, None)
    }

    pub fn listen_tcp(
        &mut self,
        address: SocketAddr,
        clients: Clients,
        guard: bool,
        tls: Option<Acceptor>,
    ) -> Result<()> {
        let listener = socket::listen_tcp(address, clients, guard)
            .with_context(|| format!("cannot listen on TCP {address}"))?;
        self.add(Socket::TcpListener {
            listener,
            neighbour: !matches!(clients, Clients::Remote { .. }),
            tls,
        })?;
        Ok(())
    }

    pub fn divert(&mut self, diversion: Diversion) -> io::Result<()> {
        self.poll.registry().register(
            &mut SourceFd(&diversion.as_raw_fd()),
            DIVERSION,
            Interest::READABLE,
        )?;
        self.diversion = Some(diversion);
        Ok(())
    }

    pub fn connect_udp(&mut self, peer: SocketAddr, mark: u32) -> Option<Token> {
        let opened = self.dialler.connect_udp(peer, mark).and_then(|socket| {
            let local = socket.local_addr()?;
            let token = self.add(Socket::Udp(socket, local))?;
            self.dialled.insert(local, token);
            Ok(token)
        });
        self.count(opened)
    }

    pub fn connect_tcp(
        &mut self,
        peer: SocketAddr,
        mark: u32,
        neighbour: bool,
    ) -> Option<(Token, Path)> {
        let opened = (self.dialler.connect_tcp(peer, mark, false))
            .and_then(|socket| self.add_stream(socket, peer, false, neighbour, |_| Ok(())));
        self.expect_diverted();
        self.count(opened)
    }

    /// A connection of the transport's own kind.
    pub fn connect_stream(
        &mut self,
        kind: transport::Stream,
        peer: SocketAddr,
        mark: u32,
    ) -> Option<(Token, Path)> {
        let opened = if kind == transport::Stream::Quic {
            self.connect_quic(peer, mark)
        } else {
            let fast_open = kind == transport::Stream::FastOpen;
            let tls = self.tls.as_ref().map(|tls| tls.connect(peer.ip()));
            (self.dialler.connect_tcp(peer, mark, fast_open)).and_then(|socket| {
                self.add_stream(socket, peer, false, false, |stream| {
                    (stream.fast_open, stream.tls) = (fast_open, tls.transpose()?.map(Box::new));
                    Ok(())
                })
            })
        };
        self.count(opened)
    }

    /// Sends on a socket that the sidecar opened. A datagram that the kernel refuses is lost.
    pub fn send(&mut self, token: Token, message: &[u8]) {
        if let Some(Socket::Udp(socket, _)) = self.sockets.get(&token) {
            let sent = socket.send(message);
            self.count(sent);
        } else if let Some(quic) = self.quic_on(token) {
            quic.ask(token.0, message);
        } else if self.connections.write(token, message) {
            self.ready.push_back(token);
        }
    }

    pub fn reply(&mut self, client: Client, message: &[u8]) {
        match client {
            Client::Tcp(number, _) if self.answer_over_quic(number, message) => {}
            Client::Tcp(token, _) => self.send(Token(token), message),
            Client::Udp(path) => self.send_from_listener(path, message),
        }
    }

    fn send_from_listener(&mut self, path: Path, datagram: &[u8]) {
        let wildcard = match path.local {
            SocketAddr::V4(local) => (Ipv4Addr::UNSPECIFIED, local.port()).into(),
            SocketAddr::V6(local) => (Ipv6Addr::UNSPECIFIED, local.port()).into(),
        };
        let listener = [path.local, wildcard]
            .iter()
            .find_map(|address| self.sockets.get(self.udp_listeners.get(address)?));
        if let Some(Socket::UdpListener { socket, .. } | Socket::QuicListener(socket, _)) = listener
        {
            let sent = datagram::send_from(socket, path.local.ip(), path.peer, datagram);
            self.count(sent);
        }
    }

    pub fn inject(&mut self, packet: &[u8]) {
        if let Some(sent) = self
            .diversion
            .as_ref()
            .map(|diversion| diversion.inject(packet))
        {
            self.count(sent);
            self.expect_diverted();
        }
    }

    pub fn judge(&mut self, packet: PacketId, verdict: Verdict) {
        if let Some(diversion) = &mut self.diversion {
            diversion.judge(packet, verdict);
        }
    }

    pub fn close(&mut self, token: Token) {
        // Its port stays open until it has drained.
        if let Some(quic) = self.quic_on(token) {
            return quic.close(Instant::now(), token.0);
        }
        if let Some(Socket::Udp(_, local)) = self.sockets.remove(&token) {
            self.dialled.remove(&local);
        }
        self.connections.close(token);
    }

    pub fn close_clients(&mut self) {
        self.connections.close_clients(Instant::now());
        if let Some(quic) = &mut self.quic {
            quic.close_all(Instant::now());
        }
    }

    /// Only TLS can lose early data: QUIC hands it over like any other.
    pub fn repeat_early(&mut self, token: Token) {
        self.connections.with(token, |stream| {
            if let (Some(connector), Some(tls)) = (&self.tls, &mut stream.tls) {
                connector.repeat_early(stream.path.peer.ip(), tls);
                self.ready.push_back(token);
            }
        });
    }

    pub fn forget_tickets(&mut self) {
        if let Some(tls) = &self.tls {
            tls.forget_tickets();
        }
        if let Some(quic) = &mut self.quic {
            quic.forget_tickets();
        }
    }

    pub fn evictions(&self) -> u64 {
        self.connections.evictions + self.quic.as_ref().map_or(0, |quic| quic.evictions)
    }

    /// The bytes that all connections occupy.
    pub fn buffered(&self) -> usize {
        self.connections.buffered() + self.quic.as_ref().map_or(0, Quic::bytes)
    }

    /// Sleeps until a socket is ready or `deadline` comes, and starts a turn.
    pub fn wait(&mut self, deadline: Option<Instant>) -> io::Result<()> {
        self.ready.extend(self.connections.flush());
        let quic = self.flush_quic();
        let now = Instant::now();
        let idle = self.connections.expire(now);
        let waiting = self.ready.len() + self.pending.len() + self.connections.evicted.len();
        let busy = (waiting > 0).then_some(now);
        let timeout = [deadline, idle, quic, busy]
            .into_iter()
            .flatten()
            .min()
            .map(|until| until - now);
        if busy.is_none() {
            self.dialler.refill();
        }
        // Interrupted or not, the turn must see everything that has arrived.
        while let Err(error) = self.poll.poll(&mut self.polled, timeout) {
            if error.kind() != ErrorKind::Interrupted {
                return Err(error);
            }
        }
        self.woke = Instant::now();
        // A socket left over from the last turn must not come to be listed ever more often.
        let mut listed = BTreeSet::new();
        self.ready
            .extend(self.polled.iter().map(|event| event.token()));
        self.ready.retain(|&token| listed.insert(token));
        self.turn = EVENTS_PER_TURN * self.ready.len();
        Ok(())
    }

    fn add_stream(
        &mut self,
        mut socket: TcpStream,
        peer: SocketAddr,
        accepted: bool,
        neighbour: bool,
        prepare: impl FnOnce(&mut Stream) -> io::Result<()>,
    ) -> io::Result<(Token, Path)> {
        let token = self.register(&mut socket, Interest::READABLE | Interest::WRITABLE)?;
        let mut stream = Stream::new(socket, peer, accepted, neighbour)?;
        prepare(&mut stream)?;
        let path = stream.path;
        self.connections.add(token, stream)?;
        Ok((token, path))
    }

    fn add(&mut self, mut socket: Socket) -> io::Result<Token> {
        let source: &mut dyn Source = match &mut socket {
            Socket::TcpListener { listener, .. } => listener,
            Socket::UdpListener { socket, .. }
            | Socket::Udp(socket, _)
            | Socket::QuicListener(socket, _)
            | Socket::Quic(socket, _) => socket,
        };
        let token = self.register(source, Interest::READABLE)?;
        self.sockets.insert(token, socket);
        Ok(token)
    }

    fn register(&mut self, source: &mut dyn Source, interest: Interest) -> io::Result<Token> {
        self.last_token += 1;
        let token = Token(self.last_token);
        self.poll.registry().register(source, token, interest)?;
        Ok(token)
    }

    /// The kernel diverts its reaction during the call that provokes it. Reading that next keeps
    /// the queue short however many queries come at once.
    fn expect_diverted(&mut self) {
        if self.diversion.is_some() {
            self.ready.push_front(DIVERSION);
        }
    }

    fn count<T>(&mut self, result: io::Result<T>) -> Option<T> {
        self.errors += u64::from(result.is_err());
        result.ok()
    }
}
