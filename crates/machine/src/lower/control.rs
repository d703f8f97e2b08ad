//! Turns switches into searches and jump tables, and branches on `a && b` into two.
//!
//! A switch that remains is a table: it has no cases, and its operand is the number of an edge.

use oxcl_ir::*;

const FEWEST_IN_TABLE: usize = 5;
/// A table may have this many entries for each case.
const SPARSENESS: u64 = 8;
const MOST_IN_ROW: usize = 3;
/// The most conditions that one branch is split into.
const MOST_TESTS: u32 = 8;

pub fn lower(function: &mut Function) {
    let mut uses = SecondaryMap::<Value, u32>::new();
    function.uses().for_each(|value| uses[value] += 1);
    let origins = function.defining_blocks();
    for block in cfg::reverse_postorder(function) {
        let out = &mut Builder::new(function, block);
        match out.function[block].terminator.clone() {
            Terminator::Branch(condition, edges) => {
                out.location = out.function[condition].location;
                let is_own = |value: Value| uses[value] == 1 && origins[value] == Some(block);
                short_circuit(out, condition, edges, &is_own, &mut { MOST_TESTS });
            }
            Terminator::Switch { on, cases, mut edges } => {
                out.location = out.function[on].location;
                let (on, default) = (out.resize(on, Type::I64, false), out.function.add_block());
                out.function[default].terminator =
                    edges.pop().map(Terminator::Jump).unwrap_or_default();
                let mut cases: Vec<_> = cases.into_iter().zip(edges).collect();
                cases.sort_by_key(|case| case.0);
                search(out, on, &cases, default);
            }
            _ => {}
        }
    }
}

fn short_circuit(
    out: &mut Builder,
    condition: Value,
    [if_true, if_false]: [Edge; 2],
    is_own: &impl Fn(Value) -> bool,
    fuel: &mut u32,
) {
    let node = out.function[condition].clone();
    let is_logic = matches!(node.op, Op::Binary(BinaryOp::And | BinaryOp::Or));
    if !is_logic || !is_own(condition) || !node.args.iter().any(|&arg| is_own(arg)) || *fuel == 1 {
        return out.branch(condition, if_true, if_false);
    }
    *fuel -= 1;
    let second = out.function.add_block();
    let first = match node.op {
        Op::Binary(BinaryOp::And) => [second.into(), if_false.clone()],
        _ => [if_true.clone(), second.into()],
    };
    short_circuit(out, node.args[0], first, is_own, fuel);
    out.block = second;
    short_circuit(out, node.args[1], [if_true, if_false], is_own, fuel);
}

fn search(out: &mut Builder, on: Value, cases: &[(u64, Edge)], default: Block) {
    if cases.len() <= MOST_IN_ROW {
        for (number, edge) in cases {
            let (is_equal, next) =
                (out.compare_imm(Predicate::Eq, on, *number as i64), out.function.add_block());
            out.branch(is_equal, edge.clone(), next);
            out.block = next;
        }
        return out.jump(default, &[]);
    }
    let (first, span) = (cases[0].0, cases[cases.len() - 1].0 - cases[0].0);
    if cases.len() >= FEWEST_IN_TABLE && span < SPARSENESS * cases.len() as u64 {
        let index = out.binary_imm(BinaryOp::Sub, on, first as i64);
        let (is_inside, table) =
            (out.compare_imm(Predicate::ULe, index, span as i64), out.function.add_block());
        out.branch(is_inside, table, default);
        let mut edges = vec![Edge::from(default); span as usize + 1];
        cases.iter().for_each(|(number, edge)| edges[(number - first) as usize] = edge.clone());
        out.function[table].terminator = Terminator::Switch { on: index, cases: Vec::new(), edges };
        return;
    }
    let (below, above) = cases.split_at(cases.len() / 2);
    let [low, high] = [(); 2].map(|()| out.function.add_block());
    let is_below = out.compare_imm(Predicate::ULt, on, above[0].0 as i64);
    out.branch(is_below, low, high);
    for (block, half) in [(low, below), (high, above)] {
        out.block = block;
        search(out, on, half, default);
    }
}
