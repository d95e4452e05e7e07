//! The recording job: a program that writes down when it is running.
//!
//! `job RECORD [OPTION VALUE]...` appends `TIME STARTED HOST TOKEN LABEL` to the file RECORD as its
//! first act, and again every few milliseconds. A job that starts also wakes every other job on that
//! record, and they write at once, so an overlap far shorter than the interval still shows.
//!
//! | Option | Meaning |
//! | --- | --- |
//! | `--every MS` | the interval; 5 by default |
//! | `--drain MS` | work on for this long after TERM, which otherwise kills it at once |
//! | `--for MS` | end by itself |
//! | `--exit CODE` | the code to end with |
//! | `--host NAME` | in place of `DOYEN_NODE` |
//! | `--pid FILE` | write its process id there, for a supervisor that keeps none |
//! | `--label VARIABLE` | record this environment variable too |
//!
//! The build script compiles this file on its own, so it uses nothing but `std` and the C library.
#![allow(unsafe_code)]

use std::env;
use std::ffi::{c_int, c_long, c_void};
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::process;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const CLOCK_BOOTTIME: c_int = 7;
const SIGTERM: c_int = 15;
const PROT_READ: c_int = 1;
const MAP_SHARED: c_int = 1;
const FUTEX_WAIT: c_int = 0;
const FUTEX_WAKE: c_int = 1;
const SYS_FUTEX: c_long = if cfg!(target_arch = "x86_64") {
    202
} else {
    98
};

#[repr(C)]
struct Timespec(c_long, c_long);

unsafe extern "C" {
    safe fn clock_gettime(clock: c_int, time: &mut Timespec) -> c_int;
    fn signal(signal: c_int, handler: extern "C" fn(c_int)) -> usize;
    fn syscall(number: c_long, ...) -> c_long;
    fn mmap(
        at: *mut c_void,
        length: usize,
        protection: c_int,
        flags: c_int,
        file: c_int,
        offset: c_long,
    ) -> *mut c_void;
}

/// The clock of every record: the time since boot, which all namespaces share.
pub fn now() -> Duration {
    let mut time = Timespec(0, 0);
    clock_gettime(CLOCK_BOOTTIME, &mut time);
    Duration::new(time.0 as u64, time.1 as u32)
}

/// A futex on the first word of the record, which never changes once it is written.
struct Bell(*const u32);

impl Bell {
    fn on(record: &File) -> Self {
        let file = record.as_raw_fd();
        // SAFETY: a fresh read-only mapping aliases nothing.
        let page = unsafe { mmap(ptr::null_mut(), 4, PROT_READ, MAP_SHARED, file, 0) };
        assert_ne!(page as isize, -1, "the record cannot be mapped");
        Self(page.cast())
    }

    fn ring(&self) {
        // SAFETY: the word stays mapped for the life of the process.
        unsafe { syscall(SYS_FUTEX, self.0, FUTEX_WAKE, c_int::MAX) };
    }

    fn wait(&self, limit: Duration) {
        let limit = Timespec(limit.as_secs() as c_long, limit.subsec_nanos().into());
        // SAFETY: the word is mapped and inside the file, and `limit` outlives the call.
        unsafe { syscall(SYS_FUTEX, self.0, FUTEX_WAIT, self.0.read(), &limit) };
    }
}

static TERMINATED: AtomicBool = AtomicBool::new(false);

extern "C" fn note_termination(_: c_int) {
    TERMINATED.store(true, Ordering::Relaxed);
}

/// Runs the job.
pub fn main() {
    let started = now();
    let arguments: Vec<String> = env::args().collect();
    let option = |name: &str| {
        let pair = arguments.windows(2).find(|pair| pair[0] == name)?;
        Some(pair[1].clone())
    };
    let number = |name: &str| option(name).map(|text| text.parse::<u64>().expect(name));
    let span = |name: &str| number(name).map(Duration::from_millis);
    let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());

    let drain = span("--drain");
    if drain.is_some() {
        // SAFETY: the handler only stores to an atomic.
        unsafe { signal(SIGTERM, note_termination) };
    }
    let identity = [
        option("--host").or_else(|| variable("DOYEN_NODE")),
        variable("DOYEN_TOKEN"),
        option("--label").and_then(|name| variable(&name)),
    ]
    .map(|field| field.unwrap_or_else(|| "-".into()))
    .join(" ");
    let record = File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(&arguments[1])
        .expect("the record opens");
    let write = |time: Duration| {
        let line = format!("{} {} {identity}\n", time.as_nanos(), started.as_nanos());
        (&record).write_all(line.as_bytes()).expect("a write");
    };
    write(started);
    let bell = Bell::on(&record);
    bell.ring();
    if let Some(path) = option("--pid") {
        fs::write(path, process::id().to_string()).expect("a write");
    }

    let interval = span("--every").unwrap_or(Duration::from_millis(5));
    let mut end = span("--for").map_or(Duration::MAX, |span| started + span);
    // A job that outlives its test ends when the test's directory goes.
    while now() < end && record.metadata().is_ok_and(|file| file.nlink() > 0) {
        bell.wait(interval.min(end.saturating_sub(now())));
        let time = now();
        write(time);
        if TERMINATED.load(Ordering::Relaxed) {
            end = end.min(time + drain.unwrap_or_default());
        }
    }
    process::exit(number("--exit").unwrap_or(0) as i32);
}
