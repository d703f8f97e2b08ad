//! Runs a case one work-item at a time, from barrier to barrier.
//!
//! It gives `None` for a case whose result OpenCL leaves open: one with a race, a barrier that not all
//! reach, an index out of bounds, undefined arithmetic or a loop that runs too long.

mod builtins;
mod code;
mod memory;

use self::code::{Code, Step};
use self::memory::Store;
use super::arithmetic;
use super::ast::*;

/// For one launch.
const STEP_LIMIT: usize = 200_000;

/// The bytes of each [`Memory`] after the last launch, if it was touched.
pub fn evaluate(case: &Case, sub_group_size: usize) -> Option<Vec<Option<Vec<u8>>>> {
    let code: Vec<Code> =
        case.functions.iter().map(|function| Code::of(&function.body)).collect::<Option<_>>()?;
    let mut machine =
        Machine { case, code: &code, store: Store::new(case), sub_group_size, steps: 0 };
    for launch in &case.launches {
        machine.store.start_launch(launch);
        machine.steps = 0;
        let variables: Vec<_> =
            case.variables.iter().enumerate().map(|(id, it)| launch.initial(id, it)).collect();
        for (group, group_id) in positions(launch.range.groups()).enumerate() {
            machine.store.start_group(group);
            let start = |(index, local_id)| Item {
                index,
                group_id,
                local_id,
                variables: variables.clone(),
                calls: vec![(code.len() - 1, 0)],
                pointed: vec![],
            };
            let local_ids = positions(launch.range.group_size(group_id));
            machine.run_group((0..).zip(local_ids).map(start).collect())?;
        }
    }
    Some(machine.store.into_buffers())
}

fn positions(size: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..size.iter().product())
        .map(move |n: usize| [n % size[0], n / size[0] % size[1], n / size[0] / size[1]])
}

#[derive(Clone, Copy)]
enum Address {
    Private(usize, usize),
    Memory(Memory, usize),
}

struct Item {
    index: u16,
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
    code: &'a [Code<'a>],
    store: Store<'a>,
    sub_group_size: usize,
    steps: usize,
}

impl Machine<'_> {
    fn run_group(&mut self, mut items: Vec<Item>) -> Option<()> {
        loop {
            for item in &mut items {
                self.store.now.item = item.index;
                self.run_until_all_meet(item)?;
            }
            items.iter().all(|item| item.calls == items[0].calls).then_some(())?;
            let Some(&(function, position)) = items[0].calls.last() else { return Some(()) };
            match &self.code[function].steps[position - 1] {
                Step::Do(Stmt::Collective(call)) => self.collective(&mut items, call)?,
                _ => self.store.now.phase += 1,
            }
        }
    }

    fn run_until_all_meet(&mut self, item: &mut Item) -> Option<()> {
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
                Step::Do(Stmt::Barrier | Stmt::Collective(_)) => break,
                Step::Do(statement) => self.run(item, statement)?,
                Step::Count(counter, value) => {
                    self.value(item, value).and_then(|it| self.assign(item, counter, it))?
                }
                _ => {}
            }
        }
        Some(())
    }

    fn run(&mut self, item: &mut Item, statement: &Stmt) -> Option<()> {
        match statement {
            Stmt::Assign(place, value) => {
                let value = self.value(item, value)?;
                self.assign(item, place, value)?;
            }
            Stmt::Poke(_, place, bits) => {
                let value = self.value(item, place)? ^ self.value(item, bits)?;
                self.assign(item, place, value)?;
            }
            Stmt::Paint(index, value) => {
                let index = usize::try_from(self.value(item, index)?).ok()?;
                let value = self.value(item, value)?;
                self.paint(index, value)?;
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
            Stmt::VectorAccess { vector, first, is_store, is_cast } => {
                let Address::Memory(memory, first) = self.address(item, first)? else {
                    return None;
                };
                let lanes = item.variables[*vector].len();
                (!is_cast || first.is_multiple_of(lanes)).then_some(())?;
                for lane in 0..lanes {
                    let pair =
                        (Address::Private(*vector, lane), Address::Memory(memory, first + lane));
                    let (from, to) = if *is_store { pair } else { (pair.1, pair.0) };
                    let value = self.read(item, from)?;
                    self.write(item, to, value)?;
                }
            }
            Stmt::Atomic(atomic) => self.atomic(item, atomic)?,
            Stmt::Fence => {}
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
                self.assign(item, result, value)?;
            }
        }
        Some(())
    }

    fn record<'i>(&mut self, item: &'i mut Item, place: &Expr) -> Option<&'i mut [i128]> {
        let Address::Private(variable, cell) = self.address(item, place)? else { return None };
        item.variables[variable].chunks_mut(RECORD.len()).nth(cell / RECORD.len())
    }

    fn address(&mut self, item: &Item, place: &Expr) -> Option<Address> {
        if let Kind::Via(_) = place.kind {
            return self.address(item, &place.operands[0]);
        }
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

    fn assign(&mut self, item: &mut Item, place: &Expr, value: i128) -> Option<()> {
        let address = self.address(item, place)?;
        self.write(item, address, value)
    }

    fn read(&mut self, item: &Item, address: Address) -> Option<i128> {
        match address {
            Address::Private(variable, cell) => Some(item.variables[variable][cell]),
            Address::Memory(memory, index) => self.store.read(memory, memory.ty(), index),
        }
    }

    fn write(&mut self, item: &mut Item, address: Address, value: i128) -> Option<()> {
        match address {
            Address::Private(variable, cell) => item.variables[variable][cell] = value,
            Address::Memory(memory, index) => {
                self.store.write(memory, memory.ty(), index, value)?
            }
        }
        Some(())
    }

    fn value(&mut self, item: &Item, expr: &Expr) -> Option<i128> {
        let argument = self.store.launch.argument;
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
            Kind::Query(query) => {
                let axis = operand(0)? as usize;
                self.query(item, query, axis) as i128
            }
            Kind::Pixel { channel, is_sampled } => {
                let at = [operand(0)?, operand(1)?];
                self.pixel(at, channel, is_sampled)?
            }
            Kind::Peek(_) => operand(0)?,
            Kind::Private(..) | Kind::Memory(_) | Kind::Pointed | Kind::Via(_) => {
                let address = self.address(item, expr)?;
                self.read(item, address)?
            }
        })
    }
}
