//! The secret that the members of a cluster share.

use std::fmt;
use std::str::FromStr;

use zeroize::Zeroizing;

/// A cluster's secret: 32 random bytes, written as 64 hexadecimal digits.
///
/// Whoever holds it is a member. It is wiped when dropped and never shown by `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub struct Key(Zeroizing<[u8; Key::LENGTH]>);

/// Why a text is not a [`Key`] or a [`KeyRing`]. It never quotes the text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// There is no key at all.
    #[error("there is no key; make one with `doyen keygen`")]
    Empty,
    /// The key is cut short or too long.
    #[error(
        "a key has 64 hexadecimal digits, and this one has {0}; copy it again, or make one with `doyen keygen`"
    )]
    Length(usize),
    /// The character at this position, counted from 1, is not a hexadecimal digit.
    #[error(
        "character {0} of the key is not a hexadecimal digit; a key is not a password, so make one with `doyen keygen`"
    )]
    Character(usize),
    /// There are more than [`KeyRing::MAX_KEYS`].
    #[error("there are {0} keys, and the limit is {max}; remove the old ones", max = KeyRing::MAX_KEYS)]
    TooMany(usize),
    /// One line of a key file is at fault.
    #[error("line {0}: {1}")]
    Line(usize, Box<KeyError>),
}

impl Key {
    const LENGTH: usize = 32;

    /// A new key from the system's random source.
    pub fn generate() -> Self {
        let mut key = Self::from_bytes([0; Self::LENGTH]);
        getrandom::fill(key.0.as_mut_slice()).expect("Linux always has a random source");
        key
    }

    /// The key with these bytes, which must be random.
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(Zeroizing::new(bytes))
    }

    /// The key as it stands in a key file.
    pub fn to_text(&self) -> String {
        hex::encode(self.bytes())
    }

    pub(crate) fn bytes(&self) -> &[u8; Self::LENGTH] {
        &self.0
    }
}

impl FromStr for Key {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let digits = crate::address::trim(text);
        if digits.is_empty() {
            return Err(KeyError::Empty);
        }
        if let Some(index) = digits.chars().position(|c| !c.is_ascii_hexdigit()) {
            return Err(KeyError::Character(index + 1));
        }
        let mut key = Self::from_bytes([0; Self::LENGTH]);
        hex::decode_to_slice(digits, key.0.as_mut_slice())
            .map_err(|_| KeyError::Length(digits.len()))?;
        Ok(key)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Key(..)")
    }
}

/// The keys that a node accepts. It sends with the first.
///
/// To change the key with no outage, add the new one on every node, and then remove the old one
/// on every node. As text, a ring is one key a line; blank lines and `#` comments are skipped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyRing(Vec<Key>);

impl KeyRing {
    /// The most keys in a ring. Each one adds to the cost of refusing a forged handshake.
    pub const MAX_KEYS: usize = 8;

    /// A ring of one or more keys.
    pub fn new(keys: Vec<Key>) -> Result<Self, KeyError> {
        match keys.len() {
            0 => Err(KeyError::Empty),
            1..=Self::MAX_KEYS => Ok(Self(keys)),
            count => Err(KeyError::TooMany(count)),
        }
    }

    /// The keys, of which there is at least one.
    pub fn keys(&self) -> &[Key] {
        &self.0
    }
}

impl From<Key> for KeyRing {
    fn from(key: Key) -> Self {
        Self(vec![key])
    }
}

impl FromStr for KeyRing {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let mut keys = Vec::new();
        for (line, number) in text.lines().zip(1..) {
            match line.split('#').next().unwrap_or_default().parse() {
                Ok(key) => keys.push(key),
                Err(KeyError::Empty) => {}
                Err(error) => return Err(KeyError::Line(number, Box::new(error))),
            }
        }
        Self::new(keys)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_file_reads_the_same_however_it_was_saved() {
        let (new, old) = (Key::generate(), Key::generate());
        assert_ne!(new, old);
        let (upper, lower) = (new.to_text().to_uppercase(), old.to_text());
        let text = format!("\u{feff} {upper}\t\r\n\r\n# until March\r\n{lower} # old");
        assert_eq!(text.parse::<KeyRing>().unwrap().keys(), [new, old]);
    }

    #[test]
    fn a_bad_key_is_explained_and_not_quoted() {
        let good = Key::generate().to_text();
        let error = |text: &str| text.parse::<KeyRing>().unwrap_err().to_string();
        let short = error(&format!("{good}\n{}", &good[..40]));
        assert!(short.starts_with("line 2: a key has 64 hexadecimal digits, and this one has 40"));
        assert!(!short.contains(&good[..8]));
        assert!(error("abcé").contains("character 4"));
        assert!(error(" \r\n").contains("no key"));
        assert!(error(&format!("{good}\n").repeat(9)).contains("9 keys"));
    }

    #[test]
    fn debug_hides_the_key() {
        let ring = KeyRing::from(Key::generate());
        assert_eq!(format!("{ring:?}"), "KeyRing([Key(..)])");
    }
}
