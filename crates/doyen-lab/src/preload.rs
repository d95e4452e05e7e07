//! Gives a process a wall clock and a disk of its own, through `LD_PRELOAD`.
//!
//! No namespace covers either. `DOYEN_LAB_HOST` names a directory: the file `clock` there holds the
//! seconds to add to the wall clock, and syncs hang for as long as the file `stall` exists.
//! libfaketime does not serve, as it also shifts the guard's timers on the boot clock.
#![crate_type = "cdylib"]

use std::ffi::{CStr, c_char, c_int, c_long, c_void};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, mem, thread};

const CLOCK_REALTIME: c_int = 0;
const RTLD_NEXT: isize = -1;

unsafe extern "C" {
    fn dlsym(handle: isize, name: *const c_char) -> *mut c_void;
    fn __clock_gettime(clock: c_int, time: &mut [c_long; 2]) -> c_int;
}

fn control(name: &str) -> PathBuf {
    PathBuf::from(env::var_os("DOYEN_LAB_HOST").unwrap_or_default()).join(name)
}

#[unsafe(no_mangle)]
extern "C" fn clock_gettime(clock: c_int, time: &mut [c_long; 2]) -> c_int {
    // SAFETY: this is the C library's own function, under its other name.
    let result = unsafe { __clock_gettime(clock, time) };
    if clock == CLOCK_REALTIME {
        let offset = fs::read_to_string(control("clock")).unwrap_or_default();
        time[0] += offset.parse().unwrap_or(0);
    }
    result
}

fn sync(name: &CStr, file: c_int) -> c_int {
    while control("stall").exists() {
        let _ = fs::write(control("stalled"), "");
        thread::sleep(Duration::from_millis(20));
    }
    // SAFETY: both callers name a function of the C library that has this signature.
    let real: extern "C" fn(c_int) -> c_int =
        unsafe { mem::transmute(dlsym(RTLD_NEXT, name.as_ptr())) };
    real(file)
}

#[unsafe(no_mangle)]
extern "C" fn fsync(file: c_int) -> c_int {
    sync(c"fsync", file)
}

#[unsafe(no_mangle)]
extern "C" fn fdatasync(file: c_int) -> c_int {
    sync(c"fdatasync", file)
}
