//! Numbers the ways to make a case simpler, so that another process can repeat a list of them.

use super::ast::*;

/// Makes the edit of that number, and says whether there is one. Larger cuts come first.
pub fn edit(case: &mut Case, number: usize) -> bool {
    let mut editor = Editor { remaining: number };
    let Case { range, functions, .. } = case;
    (0..3).any(|axis| range.offset[axis] != 0 && editor.offer(|| range.offset[axis] = 0))
        || functions.iter_mut().rev().any(|function| editor.cut(&mut function.body))
        || functions.iter_mut().any(|function| editor.simplify_block(&mut function.body))
}

struct Editor {
    remaining: usize,
}

fn blocks(statement: &mut Stmt) -> Vec<&mut Block> {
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
                Stmt::Assign(place, value) | Stmt::Atomic(_, place, value) => {
                    self.simplify(value) || self.simplify_operands(place)
                }
                Stmt::If(value, ..)
                | Stmt::Switch(value, _)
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
        let values = if expr.kind == Kind::Pointed { 1 } else { expr.operands.len() };
        expr.operands[..values].iter_mut().any(|operand| self.simplify(operand))
    }
}
