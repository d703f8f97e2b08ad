//! Numbers the ways to make a case simpler, so that another process can repeat a list of them.

use super::ast::*;

/// Makes the edit of that number, and says whether there is one. Larger cuts come first.
pub fn edit(case: &mut Case, number: usize) -> bool {
    let mut editor = Editor { remaining: number };
    let Case { launches, functions, .. } = case;
    (0..launches.len())
        .any(|index| launches.len() > 1 && editor.offer(|| drop(launches.remove(index))))
        || launches[0].range.idle > 0
            && editor.offer(|| launches.iter_mut().for_each(|it| it.range.idle = 0))
        || launches.iter_mut().any(|launch| editor.simplify_launch(launch))
        || functions.iter_mut().rev().any(|function| editor.cut(&mut function.body))
        || functions.iter_mut().any(|function| editor.simplify_block(&mut function.body))
}

struct Editor {
    remaining: usize,
}

pub fn blocks(statement: &mut Stmt) -> Vec<&mut Block> {
    match statement {
        Stmt::If(_, then, otherwise) => vec![then, otherwise],
        Stmt::Loop { body, .. } => vec![body],
        Stmt::Switch(_, cases) => cases.iter_mut().collect(),
        _ => vec![],
    }
}

impl Editor {
    fn offer(&mut self, edit: impl FnOnce()) -> bool {
        let is_chosen = self.remaining == 0;
        if is_chosen {
            edit();
        } else {
            self.remaining -= 1;
        }
        is_chosen
    }

    /// The address of [`Memory::Linked`] has to be that of an argument.
    fn simplify_launch(&mut self, Launch { range, bindings, .. }: &mut Launch) -> bool {
        range.offset != [0; 3] && self.offer(|| range.offset = [0; 3])
            || (0..bindings.len()).any(|index| {
                bindings[index].argument != Memory::Linked
                    && self.offer(|| _ = bindings.remove(index))
            })
    }

    /// Empties a block, drops a statement, or puts one of a statement's blocks in its place.
    fn cut(&mut self, block: &mut Block) -> bool {
        if block.len() > 1 && self.offer(|| block.clear()) {
            return true;
        }
        (0..block.len()).rev().any(|index| {
            self.offer(|| drop(block.remove(index)))
                || (0..blocks(&mut block[index]).len()).any(|child| {
                    self.offer(|| {
                        let inner = std::mem::take(blocks(&mut block[index]).remove(child));
                        block.splice(index..=index, inner);
                    })
                })
                || blocks(&mut block[index]).into_iter().any(|inner| self.cut(inner))
        })
    }

    fn simplify_block(&mut self, block: &mut Block) -> bool {
        block.iter_mut().any(|statement| {
            let is_edited = match statement {
                Stmt::Assign(place, value)
                | Stmt::Poke(_, place, value)
                | Stmt::Atomic(Atomic { place, value, .. }) => {
                    self.simplify(value) || self.simplify_operands(place)
                }
                Stmt::If(value, ..)
                | Stmt::Switch(value, _)
                | Stmt::Paint(_, value)
                | Stmt::Collective(Collective { value, .. })
                | Stmt::Lanewise { scalar: value, .. }
                | Stmt::Call { value, .. } => self.simplify(value),
                Stmt::Loop { start, end, .. } => self.simplify(start) || self.simplify(end),
                Stmt::VectorAccess { first, .. } => self.simplify_operands(first),
                _ => false,
            };
            is_edited || blocks(statement).into_iter().any(|inner| self.simplify_block(inner))
        })
    }

    /// Replaces an expression by a constant or by one of its operands.
    fn simplify(&mut self, expr: &mut Expr) -> bool {
        let ty = expr.ty;
        !expr.operands.is_empty() && self.offer(|| *expr = Expr::constant(ty, 1))
            || (0..expr.operands.len()).any(|index| {
                expr.operands[index].ty == ty && self.offer(|| *expr = expr.operands.remove(index))
            })
            || self.simplify_operands(expr)
    }

    fn simplify_operands(&mut self, expr: &mut Expr) -> bool {
        if let Kind::Via(_) | Kind::Peek(_) = expr.kind {
            return self.offer(|| *expr = expr.operands.remove(0));
        }
        let values = match expr.kind {
            Kind::Pointed => 1,
            Kind::Query(Query::GlobalIdFromGroups) => 0,
            _ => expr.operands.len(),
        };
        expr.operands[..values].iter_mut().any(|operand| self.simplify(operand))
    }
}
