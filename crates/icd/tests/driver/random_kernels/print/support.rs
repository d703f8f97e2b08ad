//! The small functions that a kernel's text calls. Each gives its name and its definition.

use super::super::ast::*;
use super::{apply, lowercase};

pub type Definition = (String, String);

const NOINLINE: &str = "__attribute__((noinline))";

pub fn pointer_to(space: Space, ty: &str) -> String {
    match space {
        Space::Generic => format!("{ty} *"),
        _ => format!("{} {ty} *", lowercase(space)),
    }
}

/// Gives back its pointer, out of the caller's sight.
pub fn identity(space: Space) -> Definition {
    let (name, pointer) = (format!("same_{}", lowercase(space)), pointer_to(space, "void"));
    (name.clone(), format!("{NOINLINE} {pointer}{name}({pointer}p) {{ return p; }}"))
}

/// Gives back its pointer, after holding it in an array.
pub fn hold(space: Space) -> Definition {
    let (name, pointer) = (format!("held_{}", lowercase(space)), pointer_to(space, "void"));
    let body =
        format!("{pointer}held[2]; held[at & 1] = p; held[~at & 1] = 0; return held[at & 1];");
    (name.clone(), format!("{pointer}{name}({pointer}p, uint at) {{ {body} }}"))
}

/// Reads through an address, or if it `writes`, flips some bits there.
pub fn access(space: Space, ty: Ty, address: Passed, writes: bool) -> Definition {
    let (ty, verb) = (lowercase(ty), if writes { "poke" } else { "peek" });
    let name = format!("{verb}_{}_{ty}_{}", lowercase(space), lowercase(address));
    let pointer = pointer_to(space, &ty);
    let parameter = if address == Passed::Integer { "uintptr_t " } else { &pointer };
    let (bits, flip) =
        if writes { (format!(", {ty} bits"), " ^= bits") } else { Default::default() };
    let body = format!("return *({pointer})p{flip};");
    (name.clone(), format!("{NOINLINE} {ty} {name}({parameter}p{bits}) {{ {body} }}"))
}

/// Whatever order the tickets are drawn in, the changes in the square add up to the same.
pub fn ticket(op: Binary) -> Definition {
    let (name, new) = (lowercase(op), apply(op, "old", "value"));
    let body = format!(
        "uint old = atomic_{name}(p, value), now = {new}; atomic_add(sum, now * now - old * old);"
    );
    let parameters = "global uint *p, uint value, global uint *sum";
    (format!("ticket_{name}"), format!("void ticket_{name}({parameters}) {{ {body} }}"))
}
