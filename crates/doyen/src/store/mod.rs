//! The state directory: its lock, and the state file that must never be lost or misread.

mod format;
pub(crate) mod history;

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process;

use doyen_core::{Name, Stored};

pub use self::format::fuzz_state_file;
use crate::{Error, StateError, sys};

const STATE: &str = "state";
const LOCK: &str = "lock";

/// Several times what the most members and a mark for every election take.
const MAX_FILE_BYTES: u64 = 256 << 20;

/// A state directory, locked for as long as this value lives.
pub(crate) struct StateDir {
    path: PathBuf,
    lock: File,
}

impl StateDir {
    /// Creates the directory if need be, locks it, and proves that it can be written.
    pub fn open(path: &Path, user: &str) -> Result<Self, StateError> {
        // The program may change its working directory later.
        let path = std::path::absolute(path).map_err(failed("find", path))?;
        create(&path).map_err(failed("create", &path))?;
        let lock_path = path.join(LOCK);
        let lock = writing().truncate(false).open(&lock_path);
        let lock = lock.map_err(failed("write", &lock_path))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(cause)) => return Err(failed("lock", &lock_path)(cause)),
            Err(TryLockError::WouldBlock) => {
                let said = fs::read_to_string(&lock_path).unwrap_or_default();
                let holder = said.lines().next().unwrap_or("another process").to_owned();
                return Err(StateError::Locked { path, holder });
            }
        }
        let directory = Self { path, lock };
        let holder = format!("{user} (process {})\n", process::id());
        let mut lock = &directory.lock;
        (lock.write_all(holder.as_bytes()))
            .and_then(|()| lock.set_len(holder.len() as u64))
            .map_err(failed("write", &lock_path))?;
        let draft = directory.draft(STATE);
        (writing().open(&draft).and_then(|_| fs::remove_file(&draft)))
            .map_err(failed("write in", &directory.path))?;
        Ok(directory)
    }

    /// The state of `node`. `None` only if there is no state file at all.
    pub fn load(&self, node: &Name) -> Result<Option<Stored>, StateError> {
        match self.load_any()? {
            Some((owner, _)) if owner != *node => Err(StateError::OtherNode {
                path: self.path.join(STATE),
                owner,
                node: node.clone(),
            }),
            found => Ok(found.map(|(_, stored)| stored)),
        }
    }

    fn load_any(&self) -> Result<Option<(Name, Stored)>, StateError> {
        let bytes = self.read(STATE)?;
        let decode = |bytes: Vec<u8>| format::decode(&self.path.join(STATE), &bytes);
        bytes.map(decode).transpose()
    }

    pub fn save(&self, node: &Name, stored: &Stored) -> Result<(), StateError> {
        self.replace(STATE, &format::encode(node, stored)).map(drop)
    }

    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, StateError> {
        let path = self.path.join(name);
        // A link to a volume that is not mounted is not an absent file.
        if fs::symlink_metadata(&path).is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        File::open(&path)
            .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes))
            .map_err(failed("read", &path))?;
        Ok(Some(bytes))
    }

    /// Replaces a file so that a power failure leaves the old one or the new, and returns it open.
    fn replace(&self, name: &str, bytes: &[u8]) -> Result<File, StateError> {
        let (draft, path) = (self.draft(name), self.path.join(name));
        let write = || {
            let mut file = writing().open(&draft)?;
            file.write_all(bytes)?;
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            File::open(&self.path)?.sync_all()?;
            Ok(file)
        };
        write().map_err(failed("write", &path))
    }

    /// The lock makes one fixed name safe, and a crash then leaves no litter to collect.
    fn draft(&self, name: &str) -> PathBuf {
        self.path.join(name).with_extension("new")
    }
}

impl Drop for StateDir {
    fn drop(&mut self) {
        // Closing is not enough while a child that has not yet called exec shares the descriptor.
        let _ = self.lock.unlock();
    }
}

fn writing() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(true).mode(0o600);
    options
}

/// Creates a directory and its parents, durably: a state file must not vanish with them.
fn create(path: &Path) -> io::Result<()> {
    let missing = path.ancestors().take_while(|path| !path.is_dir());
    let changed: Vec<&Path> = missing.filter_map(Path::parent).collect();
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    let sync = |parent| File::open(parent)?.sync_all();
    changed.into_iter().try_for_each(sync)
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> StateError {
    move |cause| StateError::Io {
        action,
        path: path.to_owned(),
        cause,
    }
}

/// Prepares a stopped node to found a new cluster, after a majority of voters is lost for good.
///
/// Stop every survivor, call this on each one's state directory, and start them with a member list
/// that holds only them. Their tokens stay above the ones that they have seen. The lost nodes must
/// never return with their old state: together they would still be a majority of the old cluster.
///
/// It blocks on the disk, and returns the name of the node whose state it was.
///
/// # Errors
///
/// [`Error::State`] if the node still runs, or its state is absent or cannot be read or written.
pub fn recover(state_dir: impl AsRef<Path>) -> Result<Name, Error> {
    let state_dir = state_dir.as_ref();
    let absent = || StateError::Absent {
        path: state_dir.join(STATE),
    };
    if !state_dir.try_exists().map_err(failed("find", state_dir))? {
        return Err(absent().into());
    }
    let directory = StateDir::open(state_dir, "a recovery")?;
    let (node, stored) = directory.load_any()?.ok_or_else(absent)?;
    directory.save(&node, &stored.recover(sys::wall()))?;
    Ok(node)
}
