//! The lab's own instruments, tried on cases whose outcome is known.

mod recording;
