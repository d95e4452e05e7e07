//! The UDP socket, which never blocks.

use std::io::{self, IoSlice, IoSliceMut};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use nix::errno::Errno;
use nix::libc;
use nix::sys::socket::{
    ControlMessage, ControlMessageOwned, MsgFlags, SockaddrStorage, recvmsg, sendmsg, setsockopt,
    sockopt,
};
use socket2::{Domain, Type};

use super::wire::Route;
use crate::address::from_system;

/// Holds an answer from every member of the largest cluster.
const BUFFER_BYTES: usize = 4 << 20;

pub struct Socket {
    udp: UdpSocket,
    pub address: SocketAddr,
    control: Vec<u8>,
}

/// Asks for large buffers. Without privileges, `net.core.rmem_max` and `wmem_max` cap them.
pub fn enlarge_buffers(socket: &impl AsFd) {
    let _ = setsockopt(socket, sockopt::RcvBufForce, &BUFFER_BYTES)
        .or_else(|_| setsockopt(socket, sockopt::RcvBuf, &BUFFER_BYTES));
    let _ = setsockopt(socket, sockopt::SndBufForce, &BUFFER_BYTES)
        .or_else(|_| setsockopt(socket, sockopt::SndBuf, &BUFFER_BYTES));
}

impl Socket {
    /// `[::]` takes IPv4 too.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = socket2::Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
        socket.set_nonblocking(true)?;
        enlarge_buffers(&socket);
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => {
                setsockopt(&socket, sockopt::Ipv4PacketInfo, &true)?
            }
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => {
                socket.set_only_v6(false)?;
                setsockopt(&socket, sockopt::Ipv6RecvPacketInfo, &true)?;
            }
            _ => {}
        }
        socket.bind(&address.into())?;
        let udp = UdpSocket::from(socket);
        Ok(Self {
            address: udp.local_addr()?,
            udp,
            control: nix::cmsg_space!(libc::in6_pktinfo),
        })
    }

    /// Listens on every interface, with IPv6 if the kernel has it.
    pub fn bind_all(port: u16) -> io::Result<Self> {
        match Self::bind((Ipv6Addr::UNSPECIFIED, port).into()) {
            Err(error) if error.raw_os_error() == Some(libc::EAFNOSUPPORT) => {
                Self::bind((Ipv4Addr::UNSPECIFIED, port).into())
            }
            outcome => outcome,
        }
    }

    /// Whether it speaks this address's version of IP.
    pub fn reaches(&self, remote: &SocketAddr) -> bool {
        self.address.is_ipv4() == remote.is_ipv4() || self.address.ip() == Ipv6Addr::UNSPECIFIED
    }

    /// The next datagram's length and route, if one waits.
    pub fn receive(&mut self, buffer: &mut [u8]) -> Option<(usize, Route)> {
        let mut parts = [IoSliceMut::new(buffer)];
        let (fd, control) = (self.udp.as_raw_fd(), Some(&mut self.control[..]));
        let message =
            recvmsg::<SockaddrStorage>(fd, &mut parts, control, MsgFlags::empty()).ok()?;
        let local = message
            .cmsgs()
            .into_iter()
            .flatten()
            .find_map(|control| match control {
                ControlMessageOwned::Ipv4PacketInfo(info) => {
                    Some(IpAddr::from(info.ipi_spec_dst.s_addr.to_ne_bytes()))
                }
                ControlMessageOwned::Ipv6PacketInfo(info) => Some(info.ipi6_addr.s6_addr.into()),
                _ => None,
            });
        let remote = from_system(&message.address?)?;
        Some((message.bytes, Route { remote, local }))
    }

    pub fn send(&self, route: Route, datagram: &[u8]) -> Result<usize, Errno> {
        let mut remote = route.remote;
        if let (IpAddr::V4(ip), true) = (remote.ip(), self.address.is_ipv6()) {
            remote.set_ip(ip.to_ipv6_mapped().into());
        }
        let remote = SockaddrStorage::from(remote);
        let (fd, parts) = (self.udp.as_raw_fd(), [IoSlice::new(datagram)]);
        let send = |control: &[ControlMessage]| {
            sendmsg(fd, &parts, control, MsgFlags::empty(), Some(&remote))
        };
        let pinned = match route.local {
            None => return send(&[]),
            Some(IpAddr::V4(ip)) => send(&[ControlMessage::Ipv4PacketInfo(&libc::in_pktinfo {
                ipi_ifindex: 0,
                ipi_spec_dst: libc::in_addr {
                    s_addr: u32::from_ne_bytes(ip.octets()),
                },
                ipi_addr: libc::in_addr { s_addr: 0 },
            })]),
            Some(IpAddr::V6(ip)) => send(&[ControlMessage::Ipv6PacketInfo(&libc::in6_pktinfo {
                ipi6_ifindex: 0,
                ipi6_addr: libc::in6_addr {
                    s6_addr: ip.octets(),
                },
            })]),
        };
        match pinned {
            // The address has left this host, as a floating one does.
            Err(Errno::EINVAL | Errno::ENETUNREACH | Errno::EADDRNOTAVAIL) => send(&[]),
            outcome => outcome,
        }
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.udp.as_fd()
    }
}
