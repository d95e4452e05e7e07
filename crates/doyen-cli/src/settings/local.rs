//! What the settings mean on this host.

use std::collections::HashSet;
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use doyen::{Address, KeyRing, Member, Name};

use super::Settings;
use super::paths::{read_text, state_roots};
use crate::job::Spec;

const LARGEST_SECRET: u64 = 64 * 1024;
const SHORTEST_TOKEN: usize = 16;
/// How many members' names are looked up to find this host, and for how long.
const LOOKUPS: (usize, Duration) = (64, Duration::from_secs(3));

/// The settings of the node on this host.
pub struct Local {
    pub settings: Settings,
    pub member: Member,
    pub keys: KeyRing,
    pub http_token: Option<String>,
    pub state_dir: PathBuf,
    pub bind: Option<SocketAddr>,
    /// The jobs for which this node stands. Their programs exist.
    pub jobs: Vec<Spec>,
}

impl Local {
    pub fn new(mut settings: Settings, name: &Name) -> anyhow::Result<Self> {
        let member = settings.members.iter().find(|member| member.name == *name);
        let member = member
            .ok_or_else(|| doyen::Error::NotListed(name.clone()))?
            .clone();
        let (keys, http_token) = (settings.keys()?, settings.http_token()?);
        let jobs: Vec<Spec> = std::mem::take(&mut settings.elections)
            .into_iter()
            .filter(|planned| {
                member.role.may_lead()
                    && planned
                        .candidates
                        .as_ref()
                        .is_none_or(|names| names.contains(name))
            })
            .map(|planned| planned.spec)
            .collect();
        jobs.iter().try_for_each(Spec::verify)?;
        let own_port = member.address.parse::<Address>()?.port();
        let state_dir = settings
            .state_dir
            .clone()
            .unwrap_or_else(|| state_roots()[0].join(name.as_str()));
        Ok(Self {
            bind: settings
                .bind
                .map(|(ip, port)| SocketAddr::new(ip, port.unwrap_or(own_port))),
            state_dir: std::path::absolute(state_dir)?,
            settings,
            member,
            keys,
            http_token,
            jobs,
        })
    }

    /// The DNS names by which HTTP clients may address this node.
    pub fn http_hosts(&self) -> HashSet<String> {
        let own = self
            .member
            .address
            .parse::<Address>()
            .ok()
            .map(|address| address.host().to_owned());
        let hosts = self
            .settings
            .http_hosts
            .iter()
            .cloned()
            .chain(own)
            .chain([host_name()]);
        hosts
            .map(|host| host.trim_end_matches('.').to_owned())
            .collect()
    }
}

impl Settings {
    pub fn keys(&self) -> anyhow::Result<KeyRing> {
        let path = self.key_file.as_deref().context(
            "there is no key; make one with `doyen keygen > doyen.key`, copy it to every host, and give --key-file",
        )?;
        let text = read_secret(
            path,
            "key",
            "copy it from another member, or make the first with `doyen keygen`",
        )?;
        text.parse()
            .with_context(|| format!("cannot use the key in {}", path.display()))
    }

    /// A warning, if the key is no secret on this host.
    pub fn key_exposure(&self) -> Option<String> {
        let path = self.key_file.as_ref()?;
        let mode = |path: &Path| path.metadata().map_or(0, |file| file.permissions().mode());
        let reachable = path
            .canonicalize()
            .ok()?
            .ancestors()
            .skip(1)
            .all(|directory| mode(directory) & 0o001 != 0);
        let warning = format!(
            "every user of this host can read the key; run chmod 600 {}",
            path.display()
        );
        (reachable && mode(path) & 0o004 != 0).then_some(warning)
    }

    pub fn http_token(&self) -> anyhow::Result<Option<String>> {
        let Some(path) = &self.http_token_file else {
            return Ok(None);
        };
        let remedy = "make one with `doyen keygen`";
        let token = read_secret(path, "HTTP token", remedy)?.trim().to_owned();
        ensure!(
            token.len() >= SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "the HTTP token in {} must be one word of at least {SHORTEST_TOKEN} ASCII characters; {remedy}",
            path.display()
        );
        // The token crosses the network in the clear.
        let is_a_key = token
            .parse()
            .is_ok_and(|token| self.keys().is_ok_and(|ring| ring.keys().contains(&token)));
        ensure!(
            !is_a_key,
            "the HTTP token in {} is the cluster's key; make another with `doyen keygen`",
            path.display()
        );
        Ok(Some(token))
    }

    /// The member that this host is: by `node`, else by its name, else by its addresses.
    pub fn identify(&self) -> anyhow::Result<Name> {
        if let Some(node) = &self.node {
            return Ok(node.clone());
        }
        let host = host_name();
        let addresses = doyen::addresses_of(&self.members)?;
        let listed = || {
            self.members
                .iter()
                .map(|member| &member.name)
                .zip(&addresses)
        };
        let named = listed().filter(|(name, address)| {
            is_host(name.as_str(), &host) || is_host(address.host(), &host)
        });
        let mut found: Vec<&Name> = named.map(|(name, _)| name).collect();
        if found.is_empty() {
            found.extend(
                listed()
                    .filter(|(_, address)| address.is_local())
                    .map(|(name, _)| name),
            );
        }
        if found.is_empty() {
            found.extend(
                resolving_here(&addresses)
                    .into_iter()
                    .map(|index| &self.members[index].name),
            );
        }
        let few = |names: &mut dyn Iterator<Item = &Name>| {
            names
                .take(10)
                .map(Name::as_str)
                .collect::<Vec<_>>()
                .join(", ")
        };
        match found[..] {
            [name] => Ok(name.clone()),
            [] => bail!(
                "this host, {host}, is none of the members by name or address; say which it is with --node or DOYEN_NODE ({})",
                few(&mut listed().map(|(name, _)| name))
            ),
            _ => bail!(
                "several members are on this host ({}); say which this is with --node or DOYEN_NODE",
                few(&mut found.into_iter())
            ),
        }
    }
}

fn read_secret(path: &Path, what: &str, remedy: &str) -> anyhow::Result<String> {
    read_text(path, LARGEST_SECRET).map_err(|error| {
        let remedy = match error.downcast_ref().map(std::io::Error::kind) {
            Some(std::io::ErrorKind::PermissionDenied) => {
                "run as the file's owner, or chown it to this user"
            }
            _ => remedy,
        };
        anyhow!(
            "cannot read the {what} in {}: {error}; {remedy}",
            path.display()
        )
    })
}

fn host_name() -> String {
    nix::unistd::gethostname()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

/// `db` is the host `db.east`, but `db.west` is not.
fn is_host(name: &str, host: &str) -> bool {
    let name = name.to_lowercase();
    name == host || host.split('.').next() == Some(&name) || name.split('.').next() == Some(host)
}

/// The positions of the DNS names that stand for this host. A name that hangs is given up on.
fn resolving_here(addresses: &[Address]) -> Vec<usize> {
    let (found, results) = mpsc::channel();
    let names = addresses
        .iter()
        .cloned()
        .enumerate()
        .filter(|(_, address)| address.socket_addr().is_none());
    for (index, address) in names.take(LOOKUPS.0) {
        let found = found.clone();
        std::thread::spawn(move || {
            let mut resolved = (address.host(), address.port())
                .to_socket_addrs()
                .into_iter()
                .flatten();
            if resolved.any(|socket| {
                socket
                    .to_string()
                    .parse::<Address>()
                    .is_ok_and(|address| address.is_local())
            }) {
                let _ = found.send(index);
            }
        });
    }
    drop(found);
    let deadline = Instant::now() + LOOKUPS.1;
    std::iter::from_fn(|| {
        results
            .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            .ok()
    })
    .collect()
}
