//! doyen-sim
