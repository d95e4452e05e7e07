//! The demo on a whole terminal, with keys for the faults.

mod layout;

use std::io::{self, Write};
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use crossterm::terminal::{self, Clear, ClearType};
use crossterm::{cursor, execute, queue};

use super::snapshot::{Action, Condition, Snapshot};
use super::{Cluster, View};

const FRAME: Duration = Duration::from_millis(50);

/// Each key is the first letter of its label.
const KEYS: [(&str, Action); 6] = [
    ("kill", Action::Kill),
    ("power off", Action::PowerOff),
    ("freeze", Action::Freeze),
    ("cut off", Action::Cut),
    ("stop", Action::Stop),
    ("revive", Action::Revive),
];

pub struct Screen {
    summary: String,
    notes: Vec<String>,
    /// The node that keys act on. Without one, they act on the leader.
    chosen: Option<usize>,
    /// What the last key did, or why it did nothing.
    message: String,
    /// What the terminal shows, so that only changed rows are sent.
    rows: Vec<String>,
}

impl Screen {
    pub fn open(summary: String, notes: Vec<String>) -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let screen = Self {
            summary,
            notes,
            chosen: None,
            message: "Press k to kill the leader, and watch the job move.".to_owned(),
            rows: Vec::new(),
        };
        execute!(
            io::stdout(),
            terminal::EnterAlternateScreen,
            terminal::DisableLineWrap,
            cursor::Hide
        )?;
        Ok(screen)
    }

    fn target(&self, snapshot: &Snapshot) -> Option<usize> {
        self.chosen
            .or(snapshot.working().next().map(|run| run.node))
    }

    /// Says whether to go on.
    fn press(&mut self, cluster: &Cluster, snapshot: &Snapshot, key: KeyEvent) -> bool {
        let count = snapshot.nodes.len();
        let current = self.target(snapshot).unwrap_or_default();
        match key.code {
            KeyCode::Char('c' | 'd') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return false;
            }
            KeyCode::Char('q' | 'Q') => return false,
            KeyCode::Up => self.chosen = Some((current + count - 1) % count),
            KeyCode::Down => self.chosen = Some((current + 1) % count),
            KeyCode::Esc => self.chosen = None,
            KeyCode::Char(digit @ '0'..='9') => {
                let number = usize::from(digit as u8 - b'0');
                self.chosen = number.checked_sub(1).filter(|&index| index < count);
            }
            KeyCode::Char(letter) => {
                let pressed =
                    |(label, _): &&(&str, Action)| label.starts_with(letter.to_ascii_lowercase());
                if let Some(&(_, action)) = KEYS.iter().find(pressed) {
                    self.message = self
                        .act(cluster, snapshot, action)
                        .unwrap_or_else(|error| error.to_string());
                    self.chosen = None;
                }
            }
            _ => {}
        }
        true
    }

    fn act(
        &self,
        cluster: &Cluster,
        snapshot: &Snapshot,
        action: Action,
    ) -> anyhow::Result<String> {
        if action == Action::Revive && self.chosen.is_none() {
            let down = |index: &usize| snapshot.nodes[*index].condition != Condition::Up;
            let mut down = (0..snapshot.nodes.len()).filter(down);
            down.try_for_each(|index| cluster.apply(action, index))?;
            return Ok(
                "Every node is up. One that returns does not disturb the leader.".to_owned(),
            );
        }
        let Some(index) = self.target(snapshot) else {
            anyhow::bail!("No node leads. Choose one with a digit, or press r to revive all.");
        };
        cluster.apply(action, index)?;
        let name = &snapshot.nodes[index].name;
        Ok(match action {
            Action::Kill => {
                format!("SIGKILL to {name}. A leader's guard stops the job and hands over at once.")
            }
            Action::PowerOff => {
                format!("All of {name} died without a word. Its lease, if any, has to run out.")
            }
            Action::Freeze => {
                format!("SIGSTOP to {name}. A leader's guard stops the job before the lease ends.")
            }
            Action::Cut => {
                format!("{name} is alone. A leader stops its job before the lease ends.")
            }
            Action::Stop => {
                format!("SIGTERM to {name}. A leader lets its job finish, and hands over.")
            }
            Action::Revive => format!("{name} is back."),
        })
    }
}

impl View for Screen {
    fn show(&mut self, cluster: &Cluster, snapshot: &Snapshot) -> io::Result<bool> {
        let (width, height) = terminal::size()?;
        let rows = layout::rows(self, snapshot, width.into(), height.into());
        let mut frame = Vec::new();
        for (row, number) in rows.iter().zip(0..) {
            if self.rows.get(usize::from(number)) != Some(row) {
                queue!(
                    frame,
                    cursor::MoveTo(0, number),
                    Clear(ClearType::CurrentLine)
                )?;
                frame.extend(row.as_bytes());
            }
        }
        self.rows = rows;
        io::stdout().write_all(&frame)?;
        io::stdout().flush()?;
        if event::poll(FRAME)? {
            match event::read()? {
                Event::Key(key) => return Ok(self.press(cluster, &cluster.snapshot(), key)),
                Event::Resize(..) => self.rows.clear(),
                _ => {}
            }
        }
        Ok(true)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = execute!(
            io::stdout(),
            cursor::Show,
            terminal::EnableLineWrap,
            terminal::LeaveAlternateScreen
        );
        let _ = terminal::disable_raw_mode();
    }
}
