//! doyen
