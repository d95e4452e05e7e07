//! A mistake in the settings, shown at its place with a remedy.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::anyhow;

/// Where a value was given.
#[derive(Clone, Debug)]
pub enum Place {
    /// A flag or a variable, as the user would type it.
    Outside(String),
    /// These bytes of the file.
    File(Range<usize>),
    /// It was not given.
    Nowhere,
}

impl Place {
    pub fn mistake(&self, message: impl Display) -> Mistake {
        Mistake {
            message: message.to_string(),
            help: None,
            place: self.clone(),
        }
    }
}

#[derive(Debug)]
pub struct Mistake {
    message: String,
    help: Option<String>,
    place: Place,
}

impl Mistake {
    /// Enough to recognise a value, however long the one that it quotes.
    const LONGEST_MESSAGE: usize = 600;

    pub fn help(mut self, help: impl Display) -> Self {
        self.help = Some(help.to_string());
        self
    }

    /// Suggests the choice that `word` is most likely a slip for, or else lists the first few.
    pub fn suggest<'a>(self, word: &str, choices: impl IntoIterator<Item = &'a str>) -> Self {
        const LISTED: usize = 30;
        let choices: Vec<&str> = choices.into_iter().collect();
        let word: String = word.chars().take(Self::LONGEST_MESSAGE).collect();
        let scored = choices
            .iter()
            .map(|choice| (strsim::jaro(&word, choice), choice));
        match scored
            .filter(|(score, _)| *score > 0.8)
            .max_by(|a, b| a.0.total_cmp(&b.0))
        {
            Some((_, choice)) => self.help(format!("did you mean `{choice}`?")),
            None if choices.len() > LISTED => {
                self.help(format!("choose from {}, ...", choices[..LISTED].join(", ")))
            }
            None => self.help(format!("choose from {}", choices.join(", "))),
        }
    }

    /// The message for the user, given the path and text of the file.
    pub fn render(self, path: &Path, text: &str) -> anyhow::Error {
        let message: String = self.message.chars().take(Self::LONGEST_MESSAGE).collect();
        let remedy = self
            .help
            .as_ref()
            .map(|help| format!("; {help}"))
            .unwrap_or_default();
        let span = match self.place {
            Place::Nowhere => return anyhow!("{message}{remedy}"),
            Place::Outside(source) => return anyhow!("{source}: {message}{remedy}"),
            Place::File(span) => {
                text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end)
            }
        };
        let snippet = Snippet::source(text).path(path.to_string_lossy());
        let group = Level::ERROR
            .primary_title(message)
            .element(snippet.annotation(AnnotationKind::Primary.span(span)))
            .elements(self.help.map(|help| Level::HELP.message(help)));
        let rendered = Renderer::plain().render(&[group]);
        anyhow::Error::msg(rendered.trim_start_matches("error: ").to_owned())
    }
}
