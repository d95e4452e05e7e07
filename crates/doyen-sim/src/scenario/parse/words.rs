//! One line of a scenario as words, and the small values that are made of them.

use std::fmt::Display;
use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use jiff::SignedDuration;

use crate::{Number, Ppm, Scenario};

/// A mistake in a scenario.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    /// The line, counted from one.
    pub line: usize,
    /// The bytes of the whole text that are at fault.
    pub span: Range<usize>,
    /// What is wrong, and what would be right.
    pub message: String,
}

pub(super) type Parsed<T> = Result<T, ParseError>;

/// Marks that are words of their own, whatever stands beside them. The longest come first.
const MARKS: [&str; 8] = ["<->", "..=", "->", "..", ",", "|", ":", "%"];

/// A cursor over the words of one line, in lower case and without its comment.
pub(super) struct Words {
    pub line: usize,
    words: Vec<(String, Range<usize>)>,
    next: usize,
}

impl Words {
    /// Splits a line that starts at byte `offset` of the text.
    pub fn new(text: &str, line: usize, offset: usize) -> Self {
        let text = text.split('#').next().unwrap_or_default();
        let mark_at = |at: usize| MARKS.iter().find(|mark| text[at..].starts_with(**mark));
        let mut words = Vec::new();
        let mut start = 0;
        while let Some(skipped) = text[start..].find(|c: char| !c.is_whitespace()) {
            start += skipped;
            let ends =
                |&(at, c): &(usize, char)| c.is_whitespace() || mark_at(start + at).is_some();
            let length = match mark_at(start) {
                Some(mark) => mark.len(),
                None => text[start..]
                    .char_indices()
                    .find(ends)
                    .map_or(text.len() - start, |e| e.0),
            };
            let end = start + length;
            words.push((
                text[start..end].to_lowercase(),
                offset + start..offset + end,
            ));
            start = end;
        }
        Self {
            line,
            words,
            next: 0,
        }
    }

    /// The next word, or an empty one at the end of the line.
    pub fn peek(&self) -> &str {
        self.peek_at(0)
    }

    pub fn peek_at(&self, ahead: usize) -> &str {
        self.words.get(self.next + ahead).map_or("", |word| &word.0)
    }

    pub fn take(&mut self) -> String {
        let word = self.peek().to_owned();
        self.next += 1;
        word
    }

    /// Takes the words of `phrase` if they come next.
    pub fn eat(&mut self, phrase: &str) -> bool {
        let found = phrase
            .split(' ')
            .enumerate()
            .all(|(at, word)| self.peek_at(at) == word);
        if found {
            self.next += phrase.split(' ').count();
        }
        found
    }

    pub fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    pub fn require(&mut self, phrase: &str) -> Parsed<()> {
        if self.eat(phrase) {
            Ok(())
        } else {
            Err(self.wanted(format!("`{phrase}`")))
        }
    }

    pub fn finish(&self) -> Parsed<()> {
        if self.peek().is_empty() {
            Ok(())
        } else {
            Err(self.wanted("the end of the line"))
        }
    }

    /// Where the cursor is, for [`Self::wrong`].
    pub fn position(&self) -> usize {
        self.next
    }

    /// An error about the words taken since `position`.
    pub fn wrong(&self, position: usize, message: impl Display) -> ParseError {
        let end = self.words.last().map_or(0, |word| word.1.end);
        let span = |at: usize| self.words.get(at).map_or(end..end, |word| word.1.clone());
        let last = self.next.saturating_sub(1).max(position);
        ParseError {
            line: self.line,
            span: span(position).start..span(last).end,
            message: message.to_string(),
        }
    }

    /// An error about the next word, which is not what is needed.
    pub fn wanted(&self, what: impl Display) -> ParseError {
        let found = match self.peek() {
            "" => "the line ends".to_owned(),
            word => format!(
                "found `{}`",
                word.chars().take(40).collect::<String>().escape_debug()
            ),
        };
        self.wrong(self.next, format!("expected {what}, but {found}"))
    }

    /// A number of the type `T`.
    pub fn value<T: FromStr>(&mut self, what: &str) -> Parsed<T> {
        let value = self
            .peek()
            .replace('_', "")
            .parse()
            .map_err(|_| self.wanted(what))?;
        self.next += 1;
        Ok(value)
    }

    /// A word whose type explains its own mistakes.
    pub fn choice<T: FromStr<Err: Display>>(&mut self) -> Parsed<T> {
        let position = self.next;
        self.take()
            .parse()
            .map_err(|error| self.wrong(position, error))
    }

    pub fn at_digit(&self) -> bool {
        self.peek().starts_with(|c: char| c.is_ascii_digit())
    }

    /// A duration with an optional sign: `1.5s`, `-2 minutes`, `1m 30s`, or a bare `0`.
    pub fn signed_duration(&mut self) -> Parsed<SignedDuration> {
        let position = self.next;
        // Numbers and units alternate, with or without spaces between them.
        let digit = |c: char| c.is_ascii_digit();
        let goes_on = |next: &usize| {
            let (last, next) = (self.peek_at(next - 1), self.peek_at(*next));
            !next.is_empty() && last.ends_with(digit) != next.starts_with(digit)
        };
        let count = 1 + (1..).take_while(goes_on).count();
        let words: Vec<&str> = (0..count).map(|ahead| self.peek_at(ahead)).collect();
        let spelt = words
            .join(" ")
            .parse()
            .ok()
            .map(|duration| (count, duration));
        let zero = (self.peek() == "0").then_some((1, SignedDuration::ZERO));
        let wanted = || self.wanted("a duration with its unit, such as 250ms, 1.5s or 24h");
        let (count, duration) = spelt.or(zero).ok_or_else(wanted)?;
        self.next += count;
        if duration.unsigned_abs() > Scenario::MAX_TIME {
            return Err(self.wrong(position, "a duration is at most a year"));
        }
        Ok(duration)
    }

    pub fn duration(&mut self) -> Parsed<Duration> {
        let position = self.next;
        let duration = self.signed_duration()?;
        duration
            .try_into()
            .map_err(|_| self.wrong(position, "this duration cannot be negative"))
    }

    /// A percentage from `least` to `most`.
    pub fn percent(&mut self, least: f64, most: f64) -> Parsed<Ppm> {
        let position = self.next;
        let percent: f64 = self.value("a percentage such as 5%")?;
        self.require("%")?;
        if !(least..=most).contains(&percent) {
            return Err(self.wrong(position, format!("this must be from {least}% to {most}%")));
        }
        Ok((percent * 10_000.0).round() as Ppm)
    }

    /// Numbers and ranges, such as `1..3, 7`, in rising order.
    pub fn numbers(&mut self) -> Parsed<Vec<Number>> {
        const WHAT: &str = "a node's number (0 to 65535) or a range such as 1..5";
        let start = self.next;
        let mut numbers = Vec::new();
        loop {
            let position = self.next;
            let dashed = self.peek().split_once('-');
            let dashed = dashed.and_then(|(a, b)| Some((a.parse().ok()?, b.parse().ok()?)));
            let (first, last): (Number, Number) = if let Some(range) = dashed {
                self.next += 1;
                range
            } else {
                let first = self.value(WHAT)?;
                (
                    first,
                    if self.eat_any(&["..", "..="]) {
                        self.value(WHAT)?
                    } else {
                        first
                    },
                )
            };
            if first > last {
                return Err(self.wrong(position, format!("a range rises: write {last}..{first}")));
            }
            numbers.extend(first..=last);
            if numbers.len() > Scenario::MAX_NODES {
                let limit = format!("a scenario has at most {} nodes", Scenario::MAX_NODES);
                return Err(self.wrong(start, limit));
            }
            if !self.eat(",") && !self.at_digit() {
                break;
            }
        }
        numbers.sort_unstable();
        numbers.dedup();
        Ok(numbers)
    }
}
