//! From a name to its overloads.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::gate::{Environment, Gate};
use crate::pattern::{Bindings, Known, Shape};
use crate::row::{Effects, Form, Row};
use crate::table;
use crate::types::*;

/// A row, with the variables that one of its names spells out.
#[derive(Clone, Copy)]
struct Entry {
    row: &'static Row,
    lanes: Option<u8>,
    named: Element,
}

type Index = FxHashMap<Box<str>, Vec<Entry>>;

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(table::rows);

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let mut index = Index::with_capacity_and_hasher(1500, Default::default());
    for row in ROWS.iter() {
        for pattern in row.names.split_whitespace() {
            enter(
                &mut index,
                &mut String::new(),
                pattern,
                Entry { row, lanes: None, named: Element::Int },
            );
        }
    }
    index
});

/// Enters every name that is `name` followed by an expansion of `pattern`.
fn enter(index: &mut Index, name: &mut String, pattern: &str, entry: Entry) {
    let start = name.len();
    let (literal, braced) = pattern.split_once('{').unwrap_or((pattern, ""));
    name.push_str(literal);
    if let Some((choices, rest)) = braced.split_once('}') {
        let stem = name.len();
        let mut choose = |choice: &str, entry| {
            name.push_str(choice);
            enter(index, name, rest, entry);
            name.truncate(stem);
        };
        match choices {
            "R" => entry
                .row
                .named
                .iter()
                .for_each(|&named| choose(&named.to_string(), Entry { named, ..entry })),
            "#n" => entry.row.lanes[0].iter().for_each(|&lanes| {
                let digits = if lanes == 1 { String::new() } else { lanes.to_string() };
                choose(&digits, Entry { lanes: Some(lanes), ..entry });
            }),
            _ => choices.split(',').for_each(|choice| choose(choice, entry)),
        }
    } else {
        index.entry(name.as_str().into()).or_default().push(entry);
    }
    name.truncate(start);
}

/// The values of `range` that a variable may still take.
fn within<T: Copy + PartialEq>(
    range: &'static [T],
    known: Option<T>,
) -> impl Iterator<Item = T> + Clone {
    range.iter().copied().filter(move |&value| known.is_none_or(|known| known == value))
}

fn product<A: Copy, B>(
    first: impl Iterator<Item = A> + Clone,
    second: impl Iterator<Item = B> + Clone,
) -> impl Iterator<Item = (A, B)> + Clone {
    first.flat_map(move |a| second.clone().map(move |b| (a, b)))
}

impl Entry {
    fn bindings(self, known: Known, env: &Environment) -> impl Iterator<Item = Bindings> + use<> {
        let Entry { row, named, .. } = self;
        let size = Element::integer(env.size_bits, false);
        let lanes = product(
            within(row.lanes[0], self.lanes.or(known.lanes[0])),
            within(row.lanes[1], known.lanes[1]),
        );
        let spaces =
            product(within(row.spaces[0], known.spaces[0]), within(row.spaces[1], known.spaces[1]));
        let images = product(within(row.kinds, known.kind), within(row.accesses, known.access));
        product(product(within(row.elements, known.element), lanes), product(spaces, images)).map(
            move |((element, lanes), (spaces, image))| Bindings {
                element,
                named,
                size,
                lanes: lanes.into(),
                spaces: spaces.into(),
                image,
            },
        )
    }
}

/// An overload that has not been written out yet.
#[derive(Clone, Copy)]
struct Instance {
    row: &'static Row,
    shape: &'static Shape,
    bindings: Bindings,
}

impl Instance {
    fn gate(self) -> Gate {
        self.row.gate | self.shape.gate(self.bindings)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overload {
    pub signature: Signature,
    pub gate: Gate,
}

/// All the overloads of one name.
#[derive(Clone, Copy)]
pub struct Builtin {
    name: &'static str,
    entries: &'static [Entry],
}

pub fn lookup(name: &str) -> Option<Builtin> {
    INDEX.get_key_value(name).map(|(name, entries)| Builtin { name, entries })
}

/// Every builtin, in alphabetical order.
pub fn names() -> impl Iterator<Item = &'static str> {
    let mut names: Vec<&str> = INDEX.keys().map(|name| &**name).collect();
    names.sort_unstable();
    names.into_iter()
}

impl Builtin {
    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn form(self) -> Form {
        self.entries[0].row.form
    }

    pub fn effects(self) -> Effects {
        self.entries[0].row.effects
    }

    /// Whether a vector overload applies the scalar one to each lane, repeating any scalar argument.
    pub fn is_lanewise(self) -> bool {
        self.entries[0].row.is_lanewise
    }

    /// Every overload, whether or not `env` allows it.
    pub fn overloads(self, env: &Environment) -> impl Iterator<Item = Overload> + use<> {
        self.instances(*env, |_| Some(Known::default()))
            .map(move |instance| self.write_out(instance))
    }

    /// The allowed overload that `args` fit with no conversion. A variadic builtin's signature lists only the fixed
    /// parameters.
    pub fn exact(self, args: &[Type], env: &Environment) -> Option<Overload> {
        let is_variadic = self.form() == Form::Variadic;
        let takes = move |arity| arity == args.len() || is_variadic && arity < args.len();
        self.instances(*env, move |shape| takes(shape.arity()).then(|| shape.learn(args)))
            .filter(|instance| {
                instance
                    .shape
                    .params(instance.bindings)
                    .zip(args)
                    .all(|(param, arg)| arg.fits(param))
            })
            .find(|instance| env.allows(instance.gate()))
            .map(|instance| self.write_out(instance))
    }

    /// Whether `env` allows any overload. If it does not, the name is the program's to use.
    pub fn is_visible(self, env: &Environment) -> bool {
        self.gates(env).any(|gate| env.allows(gate))
    }

    /// The least that `env` lacks for some overload to be allowed.
    pub fn missing(self, env: &Environment) -> Gate {
        self.gates(env)
            .map(|gate| env.missing(gate))
            .min_by_key(|gate| gate.count())
            .unwrap_or_default()
    }

    fn gates(self, env: &Environment) -> impl Iterator<Item = Gate> + use<> {
        self.instances(*env, |_| Some(Known::default())).map(Instance::gate)
    }

    /// The instances of each shape that `narrow` keeps, with the variables that it fixes.
    fn instances(
        self,
        env: Environment,
        narrow: impl Fn(&Shape) -> Option<Known> + Copy,
    ) -> impl Iterator<Item = Instance> {
        self.entries.iter().flat_map(move |&entry| {
            let shapes =
                entry.row.shapes().iter().filter_map(move |shape| Some((shape, narrow(shape)?)));
            shapes.flat_map(move |(shape, known)| {
                entry.bindings(known, &env).map(move |bindings| Instance {
                    row: entry.row,
                    shape,
                    bindings,
                })
            })
        })
    }

    fn write_out(self, instance: Instance) -> Overload {
        let Instance { shape, bindings, .. } = instance;
        let params = shape.params(bindings).collect();
        Overload {
            signature: Signature { name: self.name.into(), params, result: shape.result(bindings) },
            gate: instance.gate(),
        }
    }
}

impl Signature {
    /// A name that is not in the table may do anything.
    pub fn effects(&self) -> Effects {
        lookup(&self.name).map_or(Effects::ALL, Builtin::effects)
    }
}
