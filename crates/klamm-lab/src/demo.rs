//! `cargo xtask demo`.

use std::io::{self, IsTerminal};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use klamm_testkit::{Cluster, PATIENCE, Port, Process, Version};

use crate::feed::{Feed, Shape};
use crate::wire::Wire;

const TOPIC: &str = "orders";
const BACKLOG_BYTES: u64 = 500_000_000;
const LIVE_BYTES_PER_SECOND: u64 = 1_500_000;
const SECOND: Duration = Duration::from_secs(1);
/// The mirror copies these, so neither cluster outgrows its space however long the demo runs.
const RETENTION: &[(&str, &str)] = &[("retention.ms", "600000"), ("segment.ms", "60000")];

#[derive(clap::Args)]
pub struct Options {
    /// Copy a fixed amount, check it and exit
    #[arg(long)]
    once: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let binary = crate::klamm_binary(None)?;
    println!("Starting two Kafka {} clusters", Version::CURRENT);
    let (source, target) = Cluster::builder().full_speed().proxies(0).start_pair();

    let megabytes = BACKLOG_BYTES / 1_000_000;
    println!("Writing {megabytes} MB of JSON to the topic {TOPIC} on the first");
    let mut feed = Feed::create(&source, TOPIC, Shape::USUAL, RETENTION)?;
    feed.write(&source, BACKLOG_BYTES)?;

    let (from, to) = (source.bootstrap(), target.bootstrap());
    let port = Port::claim();
    let listen = port.address().to_string();
    let args = ["mirror", "--from", &from, "--to", &to, "--listen", &listen];
    println!("\n$ klamm {}", args.join(" "));
    let klamm = Process::spawn_attached("klamm", Command::new(binary).args(args));
    let mut copy = Wire::connect(&target, TOPIC)?;
    catch_up(&klamm, &feed, &mut copy)?;

    if options.once {
        let status = klamm.terminate();
        ensure!(status.success(), "klamm ended with {status}");
        feed.digest.verify(&target, TOPIC)?;
        println!("librdkafka read the copy: every record arrived once, unchanged and in order.");
        return Ok(());
    }

    println!("New records now flow from {from} to {to}. Ctrl-C stops and cleans up.");
    println!(
        "The dashboard is at http://{listen}/klamm/dashboard, and `klamm status {listen}` shows the same."
    );
    loop {
        feed.write(&source, LIVE_BYTES_PER_SECOND)?;
        thread::sleep(SECOND);
        klamm.assert_running();
        print_progress(copy.count_records(feed.shape.partitions)?, &feed);
    }
}

fn catch_up(klamm: &Process, feed: &Feed, copy: &mut Wire) -> Result<()> {
    let start = Instant::now();
    let mut printed = start;
    loop {
        klamm.assert_running();
        let copied = copy.count_records(feed.shape.partitions)?;
        if copied >= feed.records() {
            println!("Copied {copied} records in {:.1?}.", start.elapsed());
            return Ok(());
        }
        ensure!(start.elapsed() < PATIENCE, "only {copied} records arrived");
        // On a terminal, klamm draws its own progress bar.
        if printed.elapsed() >= SECOND && !io::stderr().is_terminal() {
            print_progress(copied, feed);
            printed = Instant::now();
        }
        thread::sleep(SECOND / 20);
    }
}

fn print_progress(copied: u64, feed: &Feed) {
    let (written, lag) = (feed.records(), feed.records().saturating_sub(copied));
    println!("source {written} records, target {copied}, lag {lag}");
}
