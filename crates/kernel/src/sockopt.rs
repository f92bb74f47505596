//! Socket options that no library offers as they are needed here.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd};

use libc::{c_int, socklen_t};
use nix::errno::Errno;

pub fn set(socket: &impl AsFd, level: c_int, name: c_int, value: c_int) -> io::Result<()> {
    let (socket, from) = (socket.as_fd().as_raw_fd(), (&raw const value).cast());
    let length = size_of_val(&value) as socklen_t;
    // SAFETY: the pointer and the length describe `value`, which outlives the call.
    Errno::result(unsafe { libc::setsockopt(socket, level, name, from, length) })?;
    Ok(())
}

/// One 32-bit field of an option that is a structure.
pub fn word(socket: &impl AsFd, level: c_int, name: c_int, index: usize) -> io::Result<u32> {
    let mut words = vec![0u32; index + 1];
    let mut length = size_of_val(&*words) as socklen_t;
    let (socket, into) = (socket.as_fd().as_raw_fd(), words.as_mut_ptr().cast());
    // SAFETY: the kernel writes at most `length` bytes, which is the size of `words`.
    Errno::result(unsafe { libc::getsockopt(socket, level, name, into, &mut length) })?;
    words[..length as usize / 4]
        .get(index)
        .copied()
        .ok_or(ErrorKind::Unsupported.into())
}

/// Unless the process is the host's root, `net.core.rmem_max` caps it.
pub fn set_receive_buffer(socket: &impl AsFd, bytes: c_int) -> io::Result<()> {
    set(socket, libc::SOL_SOCKET, libc::SO_RCVBUFFORCE, bytes)
        .or_else(|_| set(socket, libc::SOL_SOCKET, libc::SO_RCVBUF, bytes))
}

/// Unless the process is the host's root, `net.core.wmem_max` caps it.
pub fn set_send_buffer(socket: &impl AsFd, bytes: c_int) -> io::Result<()> {
    set(socket, libc::SOL_SOCKET, libc::SO_SNDBUFFORCE, bytes)
        .or_else(|_| set(socket, libc::SOL_SOCKET, libc::SO_SNDBUF, bytes))
}

/// How many datagrams arrived but found the receive buffer full.
pub fn drops(socket: &impl AsFd) -> io::Result<u32> {
    let index = libc::SK_MEMINFO_DROPS as usize;
    word(socket, libc::SOL_SOCKET, libc::SO_MEMINFO, index)
}
