//! Where messages go: to UDP links, or to the other nodes of a test cluster.

use doyen_core::{Instant, Message, NodeId};

use crate::links::Network;
use crate::testing::Port;

pub(crate) enum Wire {
    Udp(Box<Network>),
    Memory(Port),
}

impl Wire {
    pub fn udp(&self) -> Option<&Network> {
        match self {
            Self::Udp(network) => Some(network),
            Self::Memory(_) => None,
        }
    }

    pub fn udp_mut(&mut self) -> Option<&mut Network> {
        match self {
            Self::Udp(network) => Some(network),
            Self::Memory(_) => None,
        }
    }

    /// `scratch` is a buffer that is kept between calls.
    pub fn send(&mut self, now: Instant, to: NodeId, message: Message, scratch: &mut Vec<u8>) {
        match self {
            Self::Udp(network) => {
                scratch.clear();
                minicbor::encode(message, &mut *scratch).expect("a vector takes any value");
                network.send(now, to, scratch);
            }
            Self::Memory(port) => port.send(to, message),
        }
    }
}
