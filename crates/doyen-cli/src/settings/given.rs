//! Values as they were given, each with its place: the one form that flags, variables and the
//! file all take before they are read.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::mistake::{Mistake, Place};

/// No setting nests half as deep.
const DEEPEST: usize = 10;

#[derive(Clone, Debug)]
pub struct Given {
    pub value: Value,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Value {
    Text(String),
    List(Vec<Given>),
    /// Keys and their values, in the order of the file.
    Table(Vec<(Given, Given)>),
}

impl Given {
    pub fn new(text: impl Into<String>, place: Place) -> Self {
        Self {
            value: Value::Text(text.into()),
            place,
        }
    }

    /// Parses a TOML document.
    pub fn document(text: &str) -> Result<Self, Mistake> {
        let table = DeTable::parse(text).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            let before = &text[..text.floor_char_boundary(span.start)];
            let line = text[before.rfind('\n').map_or(0, |end| end + 1)..].lines().next();
            let odd = line.unwrap_or_default().chars().find(|each| !each.is_ascii() && !each.is_alphanumeric());
            let mistake = Place::File(span).mistake(error.message());
            match odd {
                _ if error.message().contains("duplicate key") => mistake.help("it is given twice: remove one, or give it another name"),
                Some(odd) => mistake.help(format!("this line holds U+{:04X}, perhaps from a paste: retype it with plain spaces and straight quotes", u32::from(odd))),
                None => mistake.help("the file is TOML: write key = \"value\", with straight quotes round text and durations"),
            }
        })?;
        Self::convert(
            Spanned::new(table.span(), DeValue::Table(table.into_inner())),
            0,
        )
    }

    fn convert(value: Spanned<DeValue<'_>>, depth: usize) -> Result<Self, Mistake> {
        let place = Place::File(value.span());
        if depth > DEEPEST {
            return Err(place.mistake("this is nested deeper than any setting"));
        }
        let value = match value.into_inner() {
            DeValue::String(text) => Value::Text(text.into_owned()),
            DeValue::Integer(number) => Value::Text(number.to_string()),
            DeValue::Float(number) => Value::Text(number.to_string()),
            DeValue::Boolean(_) | DeValue::Datetime(_) => {
                return Err(place
                    .mistake("no setting is a boolean or a date")
                    .help("put text in quotes; to turn a setting off, leave it out"));
            }
            DeValue::Array(items) => {
                let items = items.into_iter().map(|item| Self::convert(item, depth + 1));
                Value::List(items.collect::<Result<_, _>>()?)
            }
            DeValue::Table(table) => {
                let mut entries: Vec<_> = table.into_iter().collect();
                entries.sort_by_key(|(key, _)| key.span().start);
                let entries = entries.into_iter().map(|(key, value)| {
                    let key = Self::new(key.get_ref().as_ref(), Place::File(key.span()));
                    Ok((key, Self::convert(value, depth + 1)?))
                });
                Value::Table(entries.collect::<Result<_, _>>()?)
            }
        };
        Ok(Self { value, place })
    }

    pub fn mistake(&self, message: impl Display) -> Mistake {
        self.place.mistake(message)
    }

    /// The text exactly as given.
    pub fn verbatim(&self) -> Result<&str, Mistake> {
        match &self.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.mistake("one value belongs here, not a list or a table")),
        }
    }

    /// The text without stray spaces.
    pub fn text(&self) -> Result<&str, Mistake> {
        match self.verbatim()?.trim() {
            "" => Err(self
                .mistake("this is empty")
                .help("give a value, or leave the setting out")),
            text => Ok(text),
        }
    }

    pub fn read<T, E: Display>(
        &self,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<T, Mistake> {
        parse(self.text()?).map_err(|error| self.mistake(error))
    }

    pub fn parse<T: FromStr<Err: Display>>(&self) -> Result<T, Mistake> {
        self.read(str::parse)
    }

    /// A path. One in the file is relative to the file's `directory`.
    pub fn path(&self, directory: &Path) -> Result<PathBuf, Mistake> {
        let text = self.text()?;
        Ok(
            match (
                &self.place,
                text.strip_prefix("~/").zip(std::env::home_dir()),
            ) {
                (_, Some((rest, home))) => home.join(rest),
                (Place::File(_), None) => directory.join(text).components().collect(),
                _ => text.into(),
            },
        )
    }

    /// The items of a list, or of a text with commas.
    pub fn items(&self) -> Result<Vec<Self>, Mistake> {
        if let Value::List(items) = &self.value {
            return Ok(items.clone());
        }
        let items = self
            .text()?
            .split([',', '\n'])
            .filter(|item| !item.trim().is_empty());
        Ok(items
            .map(|item| Self::new(item, self.place.clone()))
            .collect())
    }

    pub fn entries(&self) -> Result<&[(Self, Self)], Mistake> {
        match &self.value {
            Value::Table(entries) => Ok(entries),
            _ => Err(self.mistake("a table belongs here").help(
                "write its name in [brackets] on a line of its own, with key = value lines below",
            )),
        }
    }

    /// A key, which may be in any letter case and have `_` for `-`.
    pub fn word(&self) -> Result<String, Mistake> {
        Ok(self.text()?.to_lowercase().replace('_', "-"))
    }

    /// One of a table's values, whatever else the table holds.
    pub fn field(&self, name: &str) -> Option<&Self> {
        let mut entries = self.entries().ok()?.iter();
        entries
            .find(|(key, _)| key.word().is_ok_and(|word| word == name))
            .map(|(_, value)| value)
    }

    /// A table's values by key.
    ///
    /// `misplaced` explains a key that is right elsewhere.
    pub fn fields(
        &self,
        known: &[&'static str],
        misplaced: impl Fn(&str) -> Option<&'static str>,
    ) -> Result<Fields<'_>, Mistake> {
        let mut fields = Fields::new();
        for (key, value) in self.entries()? {
            let word = key.word()?;
            let Some(name) = known.iter().find(|name| **name == word) else {
                return Err(match misplaced(&word) {
                    Some(help) => key
                        .mistake(format!("`{word}` does not belong here"))
                        .help(help),
                    None => key
                        .mistake(format!("`{word}` is not a setting"))
                        .suggest(&word, known.iter().copied()),
                });
            };
            if fields.insert(name, value).is_some() {
                return Err(key
                    .mistake(format!("`{name}` is given twice"))
                    .help("remove one"));
            }
        }
        Ok(fields)
    }
}

pub type Fields<'a> = BTreeMap<&'static str, &'a Given>;

/// Sets of fields, of which the first that has a setting wins.
pub struct Layers<'a>(pub Vec<&'a Fields<'a>>);

impl<'a> Layers<'a> {
    pub fn get(&self, name: &str) -> Option<&'a Given> {
        self.0.iter().find_map(|fields| fields.get(name).copied())
    }

    pub fn read<T>(
        &self,
        name: &str,
        read: impl FnOnce(&'a Given) -> Result<T, Mistake>,
    ) -> Result<Option<T>, Mistake> {
        self.get(name).map(read).transpose()
    }

    pub fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Mistake> {
        self.read(name, Given::parse)
    }

    pub fn items(&self, name: &str) -> Result<Vec<Given>, Mistake> {
        Ok(self.read(name, Given::items)?.unwrap_or_default())
    }
}
