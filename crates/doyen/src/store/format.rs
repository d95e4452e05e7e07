//! The bytes of the state file.
//!
//! | Bytes | Holds |
//! | --- | --- |
//! | 8 | `DOYEN-ST` |
//! | 4 | the format, little-endian |
//! | any | CBOR: the node's name, then its state |
//! | 4 | CRC-32 of all that comes before, little-endian |

use std::path::Path;

use doyen_core::{Name, Stored};

use crate::StateError;

const MAGIC: &[u8; 8] = b"DOYEN-ST";
const FORMAT: u32 = 1;

pub(crate) fn encode(node: &Name, stored: &Stored) -> Vec<u8> {
    let mut bytes = [MAGIC.as_slice(), &FORMAT.to_le_bytes()].concat();
    minicbor::encode((node, stored), &mut bytes).expect("a vector takes any value");
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

pub(crate) fn decode(path: &Path, bytes: &[u8]) -> Result<(Name, Stored), StateError> {
    let corrupt = |problem: &str| StateError::Corrupt {
        path: path.to_owned(),
        problem: problem.to_owned(),
    };
    let short = || corrupt("it is cut short");
    let (magic, rest) = bytes.split_first_chunk::<8>().ok_or_else(short)?;
    if magic != MAGIC {
        return Err(corrupt("it does not begin as a state file does"));
    }
    let (format, rest) = rest.split_first_chunk().ok_or_else(short)?;
    // Before the checksum, which a later format is free to change.
    match u32::from_le_bytes(*format) {
        FORMAT => {}
        0 => return Err(corrupt("it names no format")),
        format => {
            let path = path.to_owned();
            return Err(StateError::LaterFormat { path, format });
        }
    }
    let (body, checksum) = rest.split_last_chunk().ok_or_else(short)?;
    if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]) != u32::from_le_bytes(*checksum) {
        return Err(corrupt(
            "its checksum is wrong, so it is damaged or cut short",
        ));
    }
    minicbor::decode(body).map_err(|error| corrupt(&error.to_string()))
}

/// For a fuzz target: reads any bytes as a state file, as the body of one, and as a history.
///
/// It panics if a state that it accepts does not survive being written and read again.
#[doc(hidden)]
pub fn fuzz_state_file(bytes: &[u8]) {
    let path = Path::new("state");
    let _ = decode(path, bytes);
    let _ = super::history::decode(bytes);
    // A fuzzer cannot guess the checksum, so the body is also read without one.
    if let Ok((node, stored)) = minicbor::decode::<(Name, Stored)>(bytes) {
        let again = decode(path, &encode(&node, &stored)).expect("what was written can be read");
        assert_eq!(again, (node, stored));
    }
}
