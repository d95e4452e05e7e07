//! The three functions for which the binary would load the system's maths library.
//!
//! Only the simulator's pictures and progress bars call them, but that library would be resident in
//! every node and guard, and would delay the start of every command.
#![allow(
    unsafe_code,
    reason = "each has the C function's signature and meaning"
)]

#[unsafe(no_mangle)]
extern "C" fn hypot(x: f64, y: f64) -> f64 {
    libm::hypot(x, y)
}

#[unsafe(no_mangle)]
extern "C" fn log10(x: f64) -> f64 {
    libm::log10(x)
}

#[unsafe(no_mangle)]
extern "C" fn pow(x: f64, y: f64) -> f64 {
    libm::pow(x, y)
}
