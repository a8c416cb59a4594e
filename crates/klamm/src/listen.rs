//! The sockets that a node serves on.

use tokio::net::TcpListener;
use tracing::info;

use crate::failure::Failure;

pub async fn bind(address: &str) -> Result<TcpListener, Failure> {
    let failed = |error| Failure::Run(format!("cannot listen on {address}: {error}"));
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    info!(%address, "serving status");
    Ok(listener)
}

pub async fn bind_all(addresses: &[String]) -> Result<Vec<TcpListener>, Failure> {
    let mut listeners = Vec::new();
    for address in addresses {
        listeners.push(bind(address).await?);
    }
    Ok(listeners)
}

pub fn host_name() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}
