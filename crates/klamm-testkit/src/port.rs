//! Loopback ports that stay free until their user binds them.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::ops::Range;
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};

use socket2::{Domain, Socket, Type};

/// Below the ephemeral range, so no outgoing connection takes a port while its broker is down.
const PORTS: Range<u32> = 20_000..32_000;

/// A claim on a free TCP port. Until something listens there, it is the address of a dead cluster.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    /// The UDP port of the same number is the lock: all processes see it, and it leaves no file.
    _lock: UdpSocket,
}

impl Port {
    /// Claims a port that no other user of this kit, in any process, gets until it is dropped.
    pub fn claim() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let span = PORTS.end - PORTS.start;
        let first = process::id().wrapping_mul(499) % span;
        PORTS
            .map(|_| PORTS.start + (first + NEXT.fetch_add(1, Ordering::Relaxed)) % span)
            .find_map(|number| Self::try_claim(number.try_into().ok()?))
            .expect("no free loopback port")
    }

    fn try_claim(number: u16) -> Option<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let _lock = UdpSocket::bind(address).ok()?;
        // A probe that never listens blocks no later bind, even while a forked child holds a copy.
        let probe = Socket::new(Domain::IPV4, Type::STREAM, None).ok()?;
        probe.set_reuse_address(true).ok()?;
        probe.bind(&address.into()).ok()?;
        Some(Self { address, _lock })
    }

    /// The loopback address with this port.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

/// Joins addresses as `bootstrap.servers` wants them.
pub(crate) fn address_list(addresses: impl Iterator<Item = SocketAddr>) -> String {
    let addresses: Vec<_> = addresses.map(|address| address.to_string()).collect();
    addresses.join(",")
}
