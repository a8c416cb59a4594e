//! The least that any mirror must spend: moving the bytes from one socket to another.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use klamm_testkit::PATIENCE;
use nix::time::{ClockId, clock_gettime};

const BUFFER_BYTES: usize = 1 << 20;

/// The CPU time of a thread that relays `bytes` over loopback.
pub fn relay_cost(bytes: u64) -> Result<Duration> {
    let ((feeder, inbound), (outbound, drain)) = (socket_pair()?, socket_pair()?);
    thread::scope(|scope| {
        // If either of these fails, so does the relay.
        scope.spawn(move || pump(io::repeat(1).take(bytes), feeder));
        scope.spawn(move || pump(drain, io::sink()));
        let before = thread_time()?;
        let relayed = pump(inbound, outbound)?;
        ensure!(relayed == bytes, "the relay lost bytes");
        Ok(thread_time()? - before)
    })
}

/// Not `io::copy`, which would splice in the kernel. A mirror has to see the bytes.
fn pump(mut from: impl Read, mut to: impl Write) -> io::Result<u64> {
    let mut buffer = vec![0; BUFFER_BYTES];
    let mut total = 0;
    loop {
        match from.read(&mut buffer)? {
            0 => return Ok(total),
            length => {
                to.write_all(&buffer[..length])?;
                total += length as u64;
            }
        }
    }
}

fn socket_pair() -> io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let writer = TcpStream::connect(listener.local_addr()?)?;
    let (reader, _) = listener.accept()?;
    writer.set_write_timeout(Some(PATIENCE))?;
    reader.set_read_timeout(Some(PATIENCE))?;
    Ok((writer, reader))
}

fn thread_time() -> Result<Duration> {
    Ok(clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID)?.into())
}
