//! The commands of a queue that have not started, and which of them is next.

use std::collections::VecDeque;

use super::command::Command;

/// The order of enqueueing is `passed_over` and then `waiting`.
#[derive(Default)]
pub(super) struct Backlog {
    /// Found blocked in an out-of-order queue. Each waits for an earlier one of these or for an event
    /// from outside the queue, so only the end of such an event calls for another look.
    passed_over: VecDeque<Command>,
    needs_another_look: bool,
    waiting: VecDeque<Command>,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.first().is_none()
    }

    pub fn first(&self) -> Option<&Command> {
        self.passed_over.front().or(self.waiting.front())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Command> {
        self.passed_over.iter().chain(&self.waiting)
    }

    pub fn push(&mut self, command: Command) {
        self.waiting.push_back(command);
    }

    /// Puts a command that had been taken back in its place.
    pub fn restore(&mut self, command: Command) {
        self.rewind();
        let place = self.waiting.partition_point(|other| other.number < command.number);
        self.waiting.insert(place, command);
    }

    /// An event from outside the queue may be over.
    pub fn reconsider(&mut self) {
        self.needs_another_look = true;
    }

    fn rewind(&mut self) {
        while let Some(command) = self.passed_over.pop_back() {
            self.waiting.push_front(command);
        }
    }

    /// Whether some command may start. `is_unblocked` judges its wait list.
    pub fn has_ready(&mut self, is_unblocked: impl Fn(&Command) -> bool) -> bool {
        if std::mem::take(&mut self.needs_another_look) {
            self.rewind();
        }
        while let Some(command) = self.waiting.front() {
            if (self.passed_over.is_empty() || !command.follows_all) && is_unblocked(command) {
                return true;
            }
            if command.precedes_all {
                break;
            }
            self.passed_over.extend(self.waiting.pop_front());
        }
        false
    }

    /// The earliest command that may start.
    pub fn take_ready(&mut self, is_unblocked: impl Fn(&Command) -> bool) -> Option<Command> {
        self.has_ready(is_unblocked).then(|| self.waiting.pop_front())?
    }

    pub fn shrink_to_fit(&mut self) {
        self.passed_over.shrink_to_fit();
        self.waiting.shrink_to_fit();
    }
}
