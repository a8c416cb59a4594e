//! The proxy in front of a server that answers every request with its correlation id.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::atomic::AtomicUsize;
use std::time::Instant;

use super::*;
use crate::{Port, holds_for, wait_until};

const MOMENT: Duration = Duration::from_millis(200);

struct Rig {
    proxy: Proxy,
    served: Arc<AtomicUsize>,
    front: Port,
}

impl Rig {
    fn new() -> Self {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let front = Port::claim();
        let route = (front.address(), server.local_addr().unwrap());
        let served = Arc::new(AtomicUsize::new(0));
        let count = Arc::clone(&served);
        thread::spawn(move || {
            for stream in server.incoming().flatten() {
                let count = Arc::clone(&count);
                thread::spawn(move || serve(stream, &count));
            }
        });
        let proxy = Proxy::start(vec![route], || {});
        Self {
            proxy,
            served,
            front,
        }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.front.address()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    fn served(&self) -> usize {
        self.served.load(SeqCst)
    }
}

fn serve(mut stream: TcpStream, count: &AtomicUsize) -> io::Result<()> {
    loop {
        let request = read_frame(&mut stream)?;
        count.fetch_add(1, SeqCst);
        write_frame(&mut stream, &request[4..])?;
    }
}

fn read_frame(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut size = [0; 4];
    stream.read_exact(&mut size)?;
    let mut frame = vec![0; u32::from_be_bytes(size) as usize];
    stream.read_exact(&mut frame).map(|()| frame)
}

fn write_frame(stream: &mut TcpStream, frame: &[u8]) -> io::Result<()> {
    stream.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat())
}

fn send(stream: &mut TcpStream, api: Api, id: i32, body: &[u8]) {
    let frame = [&api.0.to_be_bytes()[..], &[0, 9], &id.to_be_bytes(), body].concat();
    write_frame(stream, &frame).unwrap();
}

fn receive(stream: &mut TcpStream) -> Result<i32, ErrorKind> {
    let frame = read_frame(stream).map_err(|error| error.kind())?;
    Ok(i32::from_be_bytes(*frame.first_chunk().unwrap()))
}

#[test]
fn large_messages_pass_unchanged_at_the_set_bandwidth() {
    let rig = Rig::new();
    rig.proxy.set_bandwidth(Some(4_000_000));
    let body = crate::Record::new("").padded(1_000_000).value.unwrap();
    let (mut client, start) = (rig.connect(), Instant::now());
    send(&mut client, Api::PRODUCE, 1, &body);
    assert!(read_frame(&mut client).unwrap()[4..] == body);
    assert!(start.elapsed() >= Duration::from_millis(450));
    assert_eq!(rig.proxy.request_bytes(), 1_000_012);
}

#[test]
fn delay_does_not_serialise_requests() {
    let rig = Rig::new();
    let round_trip = Duration::from_millis(500);
    rig.proxy.set_round_trip(round_trip);
    let (mut client, start) = (rig.connect(), Instant::now());
    (0..40).for_each(|id| send(&mut client, Api::PRODUCE, id, b""));
    assert_eq!(receive(&mut client), Ok(0));
    assert!(start.elapsed() >= round_trip);
    (1..40).for_each(|id| assert_eq!(receive(&mut client), Ok(id)));
    assert!(start.elapsed() < round_trip * 10);
    assert_eq!(rig.proxy.requests(Api::PRODUCE), 40);
    assert!(rig.proxy.max_in_flight(Api::PRODUCE) > 1);
}

#[test]
fn a_dropped_reply_was_served_and_never_arrives() {
    let rig = Rig::new();
    let fault = Fault::drop_reply(Api::PRODUCE).containing("data");
    let fault = rig.proxy.inject(fault.skip(1).times(1));
    let mut client = rig.connect();
    let spared = [
        (Api::FETCH, "data"),
        (Api::PRODUCE, "other"),
        (Api::PRODUCE, "data"),
    ];
    for (api, body) in spared {
        send(&mut client, api, 1, body.as_bytes());
        assert_eq!(receive(&mut client), Ok(1));
    }
    send(&mut client, Api::PRODUCE, 2, b"data");
    assert_eq!(receive(&mut client), Err(ErrorKind::UnexpectedEof));
    assert_eq!((rig.served(), fault.hits()), (4, 1));

    let mut client = rig.connect();
    send(&mut client, Api::PRODUCE, 3, b"data");
    assert_eq!(receive(&mut client), Ok(3));
    assert_eq!(rig.proxy.max_in_flight(Api::PRODUCE), 1);
}

#[test]
fn a_held_request_is_served_only_after_release() {
    let rig = Rig::new();
    let fault = rig.proxy.inject(Fault::hold_request(Api::FETCH));
    let mut client = rig.connect();
    send(&mut client, Api::FETCH, 1, b"");
    fault.wait_for_hits(1);
    holds_for("nothing is served", MOMENT, || rig.served() == 0);
    fault.release();
    assert_eq!(receive(&mut client), Ok(1));
}

#[test]
fn requests_go_on_while_a_doomed_reply_is_held() {
    let rig = Rig::new();
    let fault = Fault::drop_reply(Api::PRODUCE).until_released();
    let fault = rig.proxy.inject(fault);
    let mut client = rig.connect();
    (0..3).for_each(|id| send(&mut client, Api::PRODUCE, id, b""));
    fault.wait_for_hits(1);
    wait_until("all are served", || rig.served() == 3);
    fault.release();
    assert_eq!(receive(&mut client), Err(ErrorKind::UnexpectedEof));
}

#[test]
fn refusal_and_silence_last_until_restored() {
    let rig = Rig::new();
    rig.proxy.refuse();
    assert!(TcpStream::connect(rig.front.address()).is_err());

    rig.proxy.silence();
    let mut client = rig.connect();
    client.set_read_timeout(Some(MOMENT)).unwrap();
    send(&mut client, Api::METADATA, 1, b"");
    assert_eq!(receive(&mut client), Err(ErrorKind::WouldBlock));
    assert_eq!(rig.served(), 0);

    rig.proxy.restore();
    let mut client = rig.connect();
    send(&mut client, Api::METADATA, 2, b"");
    assert_eq!(receive(&mut client), Ok(2));
}
