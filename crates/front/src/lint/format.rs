//! `printf` calls whose arguments do not suit their format.

use oxcl_abi::printf::{Conversion, Piece, pieces};

use super::Linter;
use crate::arith::Arith;
use crate::ast::{ExprKind, ExprRef};
use crate::session::printable;
use crate::types::Type;
use crate::warning::Warning;

/// The text of a string literal or of a constant array.
fn text<'a>(pointer: ExprRef<'a>) -> Option<&'a [u8]> {
    let ExprKind::AddressOf(array) = pointer.implicitly_converted().unwrap_or(pointer).kind else {
        return None;
    };
    let ExprKind::Variable(variable) = array.kind else { return None };
    variable.image.get()?.bytes.split(|&byte| byte == 0).next()
}

/// What the conversion prints, if `ty` is not that. `ty` has had the default promotions.
fn wanted(conversion: &Conversion, ty: Type) -> Option<String> {
    let lanes = if conversion.lanes == 1 { String::new() } else { conversion.lanes.to_string() };
    let element = ty.as_number().filter(|number| usize::from(number.1) == conversion.lanes);
    let element = element.map(|(arith, _)| arith);
    let (suits, wanted) = match conversion.specifier {
        b's' => {
            let to = ty.pointee().and_then(Type::as_scalar);
            (matches!(to, Some(Arith::Char | Arith::UChar)), "a string".into())
        }
        b'p' => (ty.pointee().is_some(), "a pointer".into()),
        specifier @ (b'c' | b'd' | b'i' | b'o' | b'u' | b'x' | b'X') => {
            let is_signed = matches!(specifier, b'c' | b'd' | b'i');
            let named = Arith::integer(conversion.integer_size as u32, is_signed);
            let bytes = if conversion.lanes == 1 { named.promoted() } else { named }.bytes();
            let suits = element.is_some_and(|arith| !arith.is_float() && arith.bytes() == bytes);
            (suits, format!("'{named}{lanes}'"))
        }
        _ => (element.is_some_and(Arith::is_float), format!("'float{lanes}' or 'double{lanes}'")),
    };
    (!suits).then_some(wanted)
}

impl<'a> Linter<'_, 'a> {
    pub(super) fn format(&mut self, args: &[ExprRef<'a>]) -> Option<()> {
        let (&format, mut args) = args.split_first()?;
        let text = text(format)?;
        self.spend(text.len())?;
        for piece in pieces(text) {
            let (loc, message) = match piece {
                Piece::Text(_) => continue,
                Piece::Invalid => {
                    (format.loc, "a '%' in the format starts no valid conversion".into())
                }
                Piece::Conversion(conversion, source) => {
                    let source = printable(source);
                    if let Some(&arg) = args.split_off_first() {
                        self.argument(&conversion, &source, arg);
                        continue;
                    }
                    (format.loc, format!("no argument is left for '{source}'"))
                }
            };
            // There is no telling which argument was meant for what follows.
            self.warn(Warning::Format, loc, message);
            return None;
        }
        self.warn(
            Warning::Format,
            args.first()?.loc,
            "the format has no conversion for this argument",
        );
        Some(())
    }

    fn argument(&mut self, conversion: &Conversion, source: &str, arg: ExprRef<'a>) {
        if let Some(wanted) = wanted(conversion, arg.ty) {
            let given = self.spell(arg.implicitly_converted().unwrap_or(arg).ty);
            let message = format!("'{source}' prints {wanted}, but the argument is '{given}'");
            self.warn(Warning::Format, arg.loc, message);
        }
    }
}
