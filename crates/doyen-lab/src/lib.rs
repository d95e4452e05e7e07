//! doyen-lab
