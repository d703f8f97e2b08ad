//! One row of the table: some names, some shapes, and the ranges of the shapes' variables.

use std::borrow::Cow;
use std::sync::OnceLock;

use crate::gate::Gate;
use crate::pattern::Shape;
use crate::types::*;

/// What a call does besides computing its result from its arguments and the work-item's position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effects {
    pub reads: bool,
    pub writes: bool,
    /// The result or effect depends on which work-items make the call together.
    pub convergent: bool,
}

impl Effects {
    pub const NONE: Self = Self { reads: false, writes: false, convergent: false };
    pub const READS: Self = Self { reads: true, ..Self::NONE };
    pub const WRITES: Self = Self { writes: true, ..Self::NONE };
    pub const MEMORY: Self = Self { writes: true, ..Self::READS };
    pub const CONVERGENT: Self = Self { convergent: true, ..Self::NONE };
    pub const ALL: Self = Self { convergent: true, ..Self::MEMORY };

    pub fn is_pure(self) -> bool {
        self == Self::NONE
    }
}

/// How a call in the IR differs from the table's signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// More arguments may follow. Their types are appended to the signature.
    Variadic,
    /// The table says `void*`, and the result has the argument's pointee.
    KeepsPointee,
    /// Two `uint`s are appended: the size and the alignment of the pipe's packets.
    Pipe,
}

pub(crate) struct Row {
    /// Names apart by spaces. `{a,b}` stands for each choice in turn; `{#n}` and `{R}` do so for a variable.
    pub names: Cow<'static, str>,
    /// Patterns apart by `; `.
    text: Cow<'static, str>,
    shapes: OnceLock<Vec<Shape>>,
    pub elements: &'static [Element],
    pub named: &'static [Element],
    pub lanes: [&'static [u8]; 2],
    pub spaces: [&'static [AddressSpace]; 2],
    pub kinds: &'static [ImageKind],
    pub accesses: &'static [Access],
    pub gate: Gate,
    pub effects: Effects,
    pub form: Form,
    pub is_lanewise: bool,
}

impl Row {
    pub fn shapes(&self) -> &[Shape] {
        let parse = |text| Shape::parse(text).expect("the table's tests parse every row");
        self.shapes.get_or_init(|| self.text.split("; ").map(parse).collect())
    }

    /// Sets the range of `T` and of `#n`.
    pub fn over(&mut self, elements: &'static [Element], lanes: &'static [u8]) -> &mut Self {
        (self.elements, self.lanes[0]) = (elements, lanes);
        self
    }

    /// Sets the range of `T` alone.
    pub fn of(&mut self, elements: &'static [Element]) -> &mut Self {
        self.over(elements, &[1])
    }

    /// Sets the range of `R`.
    pub fn naming(&mut self, elements: &'static [Element]) -> &mut Self {
        self.named = elements;
        self
    }

    /// Sets the range of `#m`.
    pub fn and_lanes(&mut self, lanes: &'static [u8]) -> &mut Self {
        self.lanes[1] = lanes;
        self
    }

    /// Sets the range of `A`.
    pub fn within(&mut self, spaces: &'static [AddressSpace]) -> &mut Self {
        self.spaces[0] = spaces;
        self
    }

    /// Sets the range of `E`.
    pub fn and_within(&mut self, spaces: &'static [AddressSpace]) -> &mut Self {
        self.spaces[1] = spaces;
        self
    }

    /// Sets the range of `image`.
    pub fn images(
        &mut self,
        kinds: &'static [ImageKind],
        accesses: &'static [Access],
    ) -> &mut Self {
        (self.kinds, self.accesses) = (kinds, accesses);
        self
    }

    pub fn needs(&mut self, gate: Gate) -> &mut Self {
        self.gate = self.gate | gate;
        self
    }

    pub fn effects(&mut self, effects: Effects) -> &mut Self {
        self.effects = effects;
        self
    }

    pub fn form(&mut self, form: Form) -> &mut Self {
        self.form = form;
        self
    }
}

#[derive(Default)]
pub(crate) struct Rows(pub Vec<Row>);

impl Rows {
    /// Adds a row that is pure and ungated until told otherwise.
    pub fn add(
        &mut self,
        names: impl Into<Cow<'static, str>>,
        shapes: impl Into<Cow<'static, str>>,
    ) -> &mut Row {
        self.0.push_mut(Row {
            names: names.into(),
            text: shapes.into(),
            shapes: OnceLock::new(),
            // A variable that the shapes do not mention still needs its one value.
            elements: &[Element::Int],
            named: &[],
            lanes: [&[1]; 2],
            spaces: [&[AddressSpace::Private]; 2],
            kinds: &[ImageKind::D2],
            accesses: &[Access::ReadOnly],
            gate: Gate::OPEN,
            effects: Effects::NONE,
            form: Form::Plain,
            is_lanewise: false,
        })
    }

    /// Adds a row whose vector overloads apply the scalar one to each lane.
    pub fn lanewise(&mut self, names: &'static str, shapes: &'static str) -> &mut Row {
        let row = self.add(names, shapes);
        row.is_lanewise = true;
        row
    }
}
