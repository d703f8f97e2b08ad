//! Runs a case one work-item at a time, from barrier to barrier.
//!
//! It gives `None` for a case whose result OpenCL leaves open: one with a race, a barrier that not all
//! reach, an index out of bounds, undefined arithmetic or a loop that runs too long.

use std::collections::HashMap;

use super::arithmetic;
use super::ast::*;

const STEP_LIMIT: usize = 200_000;

/// The contents of each buffer, indexed by [`Memory`].
pub type Buffers = Vec<Vec<i128>>;

pub fn initial_buffers(case: &Case) -> Buffers {
    let mut rng = fastrand::Rng::with_seed(case.data_seed);
    let mut element = |ty: Ty| match ty {
        Ty::Float => ty.round(f64::from(rng.i32(-4000..4000)) / 16.0),
        _ if rng.u32(..4) == 0 => rng.i128(0..9),
        _ => ty.wrap(rng.i128(..)),
    };
    let buffers = Memory::ALL.into_iter().filter(|memory| !memory.is_local());
    buffers
        .map(|memory| (0..memory.length(&case.range)).map(|_| element(memory.ty())).collect())
        .collect()
}

pub fn evaluate(case: &Case) -> Option<Buffers> {
    let code: Vec<Code> =
        case.functions.iter().map(|function| Code::of(&function.body)).collect::<Option<_>>()?;
    let fresh = |value| Cell { value, accesses: [None; 3] };
    let mut machine = Machine {
        case,
        code: &code,
        memory: initial_buffers(case)
            .into_iter()
            .map(|buffer| buffer.into_iter().map(Some).map(fresh).collect())
            .collect(),
        now: Moment { group: 0, phase: 0, item: 0 },
        steps: 0,
    };
    let buffers = machine.memory.len();
    let positions = |size: [usize; 3]| {
        (0..size.iter().product())
            .map(move |n: usize| [n % size[0], n / size[0] % size[1], n / size[0] / size[1]])
    };
    for (group, group_id) in positions(case.range.groups).enumerate() {
        machine.now.group = group;
        machine.memory.extend(
            Memory::ALL[buffers..].iter().map(|local| vec![fresh(None); local.length(&case.range)]),
        );
        let zeros: Vec<_> = case
            .variables
            .iter()
            .map(|variable| vec![0; variable.shape.parts() * variable.length.unwrap_or(1)])
            .collect();
        let start = |local_id| Item {
            group_id,
            local_id,
            variables: zeros.clone(),
            calls: vec![(code.len() - 1, 0)],
            pointed: vec![],
        };
        let mut items: Vec<Item> = positions(case.range.local).map(start).collect();
        while !items[0].calls.is_empty() {
            machine.now.phase += 1;
            for (index, item) in items.iter_mut().enumerate() {
                machine.now.item = index;
                machine.run_to_barrier(item)?;
            }
            items.iter().all(|item| item.calls == items[0].calls).then_some(())?;
        }
        machine.memory.truncate(buffers);
    }
    machine
        .memory
        .into_iter()
        .map(|buffer| buffer.into_iter().map(|cell| cell.value).collect())
        .collect()
}

/// A function with its control flow as jumps.
#[derive(Default)]
struct Code {
    steps: Vec<Step>,
    labels: HashMap<usize, usize>,
    made_labels: usize,
}

enum Step {
    Do(Stmt),
    Jump(usize),
    JumpUnless(Expr, usize),
}

impl Code {
    fn of(body: &Block) -> Option<Self> {
        let mut code = Self::default();
        code.block(body, None, None)?;
        code.steps.push(Step::Do(Stmt::Return));
        let is_placed =
            |step: &Step| !matches!(step, Step::Jump(label) if !code.labels.contains_key(label));
        code.steps.iter().all(is_placed).then_some(code)
    }

    /// A label that the source cannot have.
    fn label(&mut self) -> usize {
        self.made_labels += 1;
        usize::MAX - self.made_labels
    }

    fn place(&mut self, label: usize) {
        self.labels.insert(label, self.steps.len());
    }

    fn block(&mut self, block: &Block, exit: Option<usize>, next: Option<usize>) -> Option<()> {
        for statement in block {
            let [first, second, after] = [(); 3].map(|()| self.label());
            match statement {
                Stmt::If(condition, then, otherwise) => {
                    self.steps.push(Step::JumpUnless(condition.clone(), second));
                    self.block(then, exit, next)?;
                    self.steps.push(Step::Jump(after));
                    self.place(second);
                    self.block(otherwise, exit, next)?;
                }
                Stmt::Loop { counter, start, end, step, tests_last, body } => {
                    let test =
                        || Step::JumpUnless(counter.clone().test(Test::Lt, end.clone()), after);
                    self.steps.push(Step::Do(Stmt::Assign(counter.clone(), start.clone())));
                    self.steps.extend((!tests_last).then(test));
                    self.place(first);
                    self.block(body, Some(after), Some(second))?;
                    self.place(second);
                    self.steps.extend([
                        Step::Do(Stmt::Assign(
                            counter.clone(),
                            counter.clone().by(Binary::Add, *step),
                        )),
                        test(),
                        Step::Jump(first),
                    ]);
                }
                Stmt::Switch(on, cases) => {
                    let labels: Vec<usize> = cases.iter().map(|_| self.label()).collect();
                    let differs = |value| on.clone().test(Test::Ne, Expr::constant(on.ty, value));
                    self.steps.extend(
                        (0..)
                            .zip(&labels)
                            .map(|(value, &label)| Step::JumpUnless(differs(value), label)),
                    );
                    self.steps.push(Step::Jump(*labels.last()?));
                    for (case, label) in cases.iter().zip(labels) {
                        self.place(label);
                        self.block(case, Some(after), next)?;
                    }
                }
                Stmt::Break => self.steps.push(Step::Jump(exit?)),
                Stmt::Continue => self.steps.push(Step::Jump(next?)),
                Stmt::Goto(label) => self.steps.push(Step::Jump(*label)),
                Stmt::Label(label) => self.place(*label),
                simple => self.steps.push(Step::Do(simple.clone())),
            }
            self.place(after);
        }
        Some(())
    }
}

/// Who touches memory and when. Where several did, the field that differed is [`SEVERAL`].
#[derive(Clone, Copy)]
struct Moment {
    group: usize,
    phase: usize,
    item: usize,
}

const SEVERAL: usize = usize::MAX;

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
    Atomic,
}

#[derive(Clone)]
struct Cell {
    value: Option<i128>,
    /// The latest of each [`Access`].
    accesses: [Option<Moment>; 3],
}

#[derive(Clone, Copy)]
enum Address {
    Private(usize, usize),
    Memory(Memory, usize),
}

struct Item {
    group_id: [usize; 3],
    local_id: [usize; 3],
    variables: Vec<Vec<i128>>,
    /// Each active function and its next step.
    calls: Vec<(usize, usize)>,
    /// What each active helper's pointer parameter stands for.
    pointed: Vec<Address>,
}

struct Machine<'a> {
    case: &'a Case,
    code: &'a [Code],
    memory: Vec<Vec<Cell>>,
    now: Moment,
    steps: usize,
}

impl Machine<'_> {
    fn run_to_barrier(&mut self, item: &mut Item) -> Option<()> {
        while let Some(&(function, position)) = item.calls.last() {
            self.steps += 1;
            (self.steps < STEP_LIMIT).then_some(())?;
            let code = &self.code[function];
            item.calls.last_mut()?.1 = match &code.steps[position] {
                Step::Jump(label) => code.labels[label],
                Step::JumpUnless(condition, label) if self.value(item, condition)? == 0 => {
                    code.labels[label]
                }
                _ => position + 1,
            };
            match &code.steps[position] {
                Step::Do(Stmt::Barrier) => break,
                Step::Do(statement) => self.run(item, statement)?,
                _ => {}
            }
        }
        Some(())
    }

    fn run(&mut self, item: &mut Item, statement: &Stmt) -> Option<()> {
        match statement {
            Stmt::Assign(place, value) => {
                let (address, value) = (self.address(item, place)?, self.value(item, value)?);
                self.write(item, address, value)?;
            }
            Stmt::CopyRecord(to, from) => {
                let fields = self.record(item, from)?.to_vec();
                self.record(item, to)?.copy_from_slice(&fields);
            }
            Stmt::Lanewise { vector, swizzle, ops, scalar } => {
                let (ty, scalar) = (scalar.ty, self.value(item, scalar)?);
                let old = &item.variables[*vector];
                let lane = |(&own, &picked): (&i128, &usize)| {
                    arithmetic::binary(
                        ops[1],
                        ty,
                        arithmetic::binary(ops[0], ty, old[picked], scalar)?,
                        own,
                    )
                };
                item.variables[*vector] =
                    old.iter().zip(swizzle).map(lane).collect::<Option<_>>()?;
            }
            Stmt::VectorAccess { vector, first, is_store } => {
                let Address::Memory(memory, first) = self.address(item, first)? else {
                    return None;
                };
                for lane in 0..item.variables[*vector].len() {
                    let pair =
                        (Address::Private(*vector, lane), Address::Memory(memory, first + lane));
                    let (from, to) = if *is_store { pair } else { (pair.1, pair.0) };
                    let value = self.read(item, from)?;
                    self.write(item, to, value)?;
                }
            }
            Stmt::Atomic(op, place, value) => {
                let (Address::Memory(memory, index), value) =
                    (self.address(item, place)?, self.value(item, value)?)
                else {
                    return None;
                };
                (memory != Memory::Counters || ATOMICS.get(index / 4) == Some(op)).then_some(())?;
                let cell = self.touch(memory, index, Access::Atomic)?;
                *cell = Some(arithmetic::binary(*op, Ty::UInt, (*cell)?, value)?);
            }
            // A helper cannot reach its caller's variables but through the pointer, so that is copied in and out.
            Stmt::Call { helper, value, record, pointed, .. } => {
                let variables = self.case.functions[*helper].variables.clone();
                let (first, pointed) = (variables.start, self.address(item, pointed)?);
                item.variables[variables].iter_mut().for_each(|variable| variable.fill(0));
                item.variables[first][0] = self.value(item, value)?;
                item.variables[first + 1] = self.record(item, record)?.to_vec();
                item.variables[first + 2][0] = self.read(item, pointed)?;
                item.pointed.push(pointed);
                item.calls.push((*helper, 0));
            }
            _ => {
                let first = self.case.functions[item.calls.pop()?.0].variables.start;
                let Some(&(caller, position)) = item.calls.last() else { return Some(()) };
                let Step::Do(Stmt::Call { result, .. }) = &self.code[caller].steps[position - 1]
                else {
                    return None;
                };
                let (pointed, value) = (item.pointed.pop()?, item.variables[first + 2][0]);
                self.write(item, pointed, value)?;
                // Narrowing an unsigned number wraps, as the printed assignment does.
                let value = arithmetic::convert(Ty::UInt, result.ty, item.variables[first + 3][0]);
                let address = self.address(item, result)?;
                self.write(item, address, value)?;
            }
        }
        Some(())
    }

    fn record<'i>(&mut self, item: &'i mut Item, place: &Expr) -> Option<&'i mut [i128]> {
        let Address::Private(variable, cell) = self.address(item, place)? else { return None };
        item.variables[variable].chunks_mut(RECORD.len()).nth(cell / RECORD.len())
    }

    fn address(&mut self, item: &Item, place: &Expr) -> Option<Address> {
        let first = place.operands.first().map_or(Some(0), |operand| self.value(item, operand))?;
        match place.kind {
            Kind::Private(variable, part) => {
                let Variable { shape, length, .. } = self.case.variables[variable];
                let index =
                    usize::try_from(first).ok().filter(|&index| index < length.unwrap_or(1))?;
                Some(Address::Private(variable, index * shape.parts() + part))
            }
            Kind::Memory(memory) => {
                Some(Address::Memory(memory, u32::try_from(first).ok()? as usize))
            }
            Kind::Pointed => self.address(item, &place.operands[if first != 0 { 1 } else { 2 }]),
            _ => None,
        }
    }

    /// Records an access, unless it races with an earlier one.
    fn touch(&mut self, memory: Memory, index: usize, access: Access) -> Option<&mut Option<i128>> {
        let (cell, now) = (self.memory[memory as usize].get_mut(index)?, self.now);
        let mut record = now;
        for (kind, earlier) in
            [Access::Read, Access::Write, Access::Atomic].into_iter().zip(cell.accesses)
        {
            let Some(earlier) = earlier.filter(|earlier| {
                earlier.group != now.group || earlier.phase == now.phase && earlier.item != now.item
            }) else {
                continue;
            };
            (kind == access && access != Access::Write).then_some(())?;
            record = Moment {
                group: if earlier.group == now.group { now.group } else { SEVERAL },
                item: SEVERAL,
                ..now
            };
        }
        cell.accesses[access as usize] = Some(record);
        Some(&mut cell.value)
    }

    fn read(&mut self, item: &Item, address: Address) -> Option<i128> {
        match address {
            Address::Private(variable, cell) => Some(item.variables[variable][cell]),
            Address::Memory(memory, index) => *self.touch(memory, index, Access::Read)?,
        }
    }

    fn write(&mut self, item: &mut Item, address: Address, value: i128) -> Option<()> {
        match address {
            Address::Private(variable, cell) => item.variables[variable][cell] = value,
            Address::Memory(memory, index) => {
                *self.touch(memory, index, Access::Write)? = Some(value)
            }
        }
        Some(())
    }

    fn query(&self, item: &Item, query: Query, axis: usize) -> usize {
        let range = &self.case.range;
        match query {
            Query::GlobalId => {
                range.offset[axis] + item.group_id[axis] * range.local[axis] + item.local_id[axis]
            }
            Query::LocalId => item.local_id[axis],
            Query::GroupId => item.group_id[axis],
            Query::GlobalSize => range.global()[axis],
            Query::LocalSize => range.local[axis],
            Query::NumGroups => range.groups[axis],
            Query::GlobalOffset => range.offset[axis],
        }
    }

    fn value(&mut self, item: &Item, expr: &Expr) -> Option<i128> {
        let argument = self.case.argument;
        let mut operand = |index: usize| self.value(item, &expr.operands[index]);
        Some(match expr.kind {
            Kind::Const(value) => value,
            Kind::Argument => argument.into(),
            Kind::Convert => arithmetic::convert(expr.operands[0].ty, expr.ty, operand(0)?),
            Kind::FloatBits => arithmetic::float_bits(operand(0)?),
            Kind::Unary(op) => arithmetic::unary(op, expr.ty, operand(0)?),
            Kind::Binary(op) => arithmetic::binary(op, expr.ty, operand(0)?, operand(1)?)?,
            Kind::Fma => arithmetic::fma(expr.ty, [operand(0)?, operand(1)?, operand(2)?]),
            Kind::Test(Test::Both) => (operand(0)? != 0 && operand(1)? != 0).into(),
            Kind::Test(Test::Either) => (operand(0)? != 0 || operand(1)? != 0).into(),
            Kind::Test(test) => {
                arithmetic::compare(test, expr.operands[0].ty, operand(0)?, operand(1)?).into()
            }
            Kind::Choose => {
                if operand(0)? != 0 {
                    operand(1)?
                } else {
                    operand(2)?
                }
            }
            Kind::Query(query, axis) => self.query(item, query, axis) as i128,
            Kind::Private(..) | Kind::Memory(_) | Kind::Pointed => {
                let address = self.address(item, expr)?;
                self.read(item, address)?
            }
        })
    }
}
