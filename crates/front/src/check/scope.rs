//! What names mean, scope by scope.

use super::Checker;
use crate::ast::{ExprRef, Function, Variable};
use crate::session::{Reported, Result};
use crate::source::Loc;
use crate::token::Symbol;
use crate::types::{Record, Type};

#[derive(Clone, Copy)]
pub enum Binding<'a> {
    Variable(&'a Variable<'a>),
    Function(&'a Function<'a>),
    Typedef(&'a Type<'a>),
    Enumerator(ExprRef<'a>),
    /// Its declaration was refused, so its uses fail without a message of their own.
    Invalid,
    /// Declared neither by the program nor by the language, though it may be a builtin function.
    Free,
}

#[derive(Clone, Copy)]
pub enum Tag<'a> {
    Record(&'a Record<'a>),
    /// The type is missing until the enumerators have been given.
    Enum(Option<&'a Type<'a>>),
}

#[derive(Clone, Copy)]
struct Entry<T> {
    meaning: T,
    /// 0 for what the language declares, and 1 at file scope.
    depth: u32,
    loc: Loc,
}

/// Each name that has a meaning, and where it got that.
pub type Visible<T> = Vec<(Symbol, Loc, T)>;

/// The innermost meaning of each symbol, and a log of what inner scopes hide.
pub struct Scope<T> {
    entries: Vec<Option<Entry<T>>>,
    hidden: Vec<(Symbol, Option<Entry<T>>)>,
    starts: Vec<usize>,
}

impl<T: Copy> Scope<T> {
    pub fn new(symbols: usize) -> Self {
        Self { entries: vec![None; symbols], hidden: Vec::new(), starts: Vec::new() }
    }

    pub fn depth(&self) -> u32 {
        self.starts.len() as u32 + 1
    }

    fn get(&self, name: Symbol) -> Option<Entry<T>> {
        *self.entries.get(name.index())?
    }

    fn get_innermost(&self, name: Symbol) -> Option<Entry<T>> {
        self.get(name).filter(|entry| entry.depth == self.depth())
    }

    fn set(&mut self, name: Symbol, entry: Entry<T>) {
        if name.index() >= self.entries.len() {
            self.entries.resize(name.index() + 1, None);
        }
        let old = self.entries[name.index()].replace(entry);
        if entry.depth > 1 {
            self.hidden.push((name, old));
        }
    }

    fn visible(&self) -> Visible<T> {
        let entries = self.entries.iter().zip(0..);
        entries
            .filter_map(|(entry, index)| entry.map(|it| (Symbol(index), it.loc, it.meaning)))
            .collect()
    }

    fn leave(&mut self) {
        let start = self.starts.pop().unwrap_or_default();
        for (name, old) in self.hidden.drain(start..).rev() {
            self.entries[name.index()] = old;
        }
    }
}

impl<'a> Checker<'_, 'a> {
    pub fn enter_scope(&mut self) {
        self.names.starts.push(self.names.hidden.len());
        self.tags.starts.push(self.tags.hidden.len());
    }

    pub fn leave_scope(&mut self) {
        self.names.leave();
        self.tags.leave();
    }

    /// Notes where the variables of the current scope are gone.
    pub fn end_variables(&mut self, end: Loc) {
        let start = self.names.starts.last().copied().unwrap_or_default();
        for &(name, _) in &self.names.hidden[start..] {
            if let Some(Binding::Variable(variable)) = self.lookup_innermost(name) {
                variable.scope_end.set(end);
            }
        }
    }

    pub fn visible(&self) -> (Visible<Binding<'a>>, Visible<Tag<'a>>) {
        (self.names.visible(), self.tags.visible())
    }

    pub fn is_at_file_scope(&self) -> bool {
        self.names.depth() == 1
    }

    #[inline]
    pub fn lookup(&mut self, name: Symbol) -> Binding<'a> {
        if let Some(entry) = self.names.get(name) {
            return entry.meaning;
        }
        let meaning = self.predeclared(name).unwrap_or(Binding::Free);
        self.names.set(name, Entry { meaning, depth: 0, loc: Loc::default() });
        meaning
    }

    pub(super) fn lookup_innermost(&self, name: Symbol) -> Option<Binding<'a>> {
        let meaning = self.names.get_innermost(name)?.meaning;
        (!matches!(meaning, Binding::Invalid)).then_some(meaning)
    }

    /// Gives `name` a meaning in the current scope, whether or not it has one there.
    pub fn rebind(&mut self, name: Symbol, loc: Loc, meaning: Binding<'a>) {
        if name != Symbol::EMPTY {
            self.names.set(name, Entry { meaning, depth: self.names.depth(), loc });
        }
    }

    pub fn bind(&mut self, name: Symbol, loc: Loc, meaning: Binding<'a>) -> Result<()> {
        if self.lookup_innermost(name).is_some() {
            return Err(self.conflict(name, loc, "redefinition of"));
        }
        self.rebind(name, loc, meaning);
        Ok(())
    }

    /// Keeps later uses of a name whose declaration failed from being reported too.
    pub fn invalidate(&mut self, name: Symbol) {
        if self.lookup_innermost(name).is_none() {
            self.rebind(name, Loc::default(), Binding::Invalid);
        }
    }

    pub(super) fn conflict(&mut self, name: Symbol, loc: Loc, problem: &str) -> Reported {
        let reported = self.error(loc, format!("{problem} '{}'", self.name(name)));
        if let Some(earlier) = self.names.get(name).filter(|entry| entry.depth > 0) {
            self.session.note(earlier.loc, "the earlier declaration is here");
        }
        reported
    }

    pub fn lookup_tag(&self, tag: Symbol, only_innermost: bool) -> Option<Tag<'a>> {
        let entry = if only_innermost { self.tags.get_innermost(tag) } else { self.tags.get(tag) };
        entry.map(|entry| entry.meaning)
    }

    pub fn bind_tag(&mut self, tag: Symbol, loc: Loc, meaning: Tag<'a>) {
        if tag != Symbol::EMPTY {
            self.tags.set(tag, Entry { meaning, depth: self.tags.depth(), loc });
        }
    }
}
