//! The bodies that are written in OpenCL C, under `library/`. `docs/builtins.md` describes their format.

mod compile;
mod gentype;
mod import;

use oxcl_ir::{Flags, Op};
use oxcl_target::Family;

use crate::adapt;
use crate::call::{Call, Lowered};

/// A function, table, typedef or macro at the top level of a file.
struct Item {
    name: &'static str,
    /// Relative to `library/`.
    file: &'static str,
    line: u32,
    text: &'static str,
    /// Where the name stands in `text`.
    name_at: usize,
    /// Whether it is a function that is not `static`.
    is_body: bool,
    /// The words of each of a body's parameter types, and then of its result type.
    types: &'static [&'static [&'static str]],
    /// The label of a prototype: a GPU's instruction, or a function of the device's loader.
    symbol: Option<&'static str>,
    /// The other items that it names.
    uses: &'static [&'static str],
}

/// Sorted by name.
static ITEMS: &[Item] = include!(concat!(env!("OUT_DIR"), "/items.rs"));

const COMMON: &str = "common/";

fn folder_of(family: Family) -> &'static str {
    match family {
        Family::Cpu => "cpu/",
        Family::Nvidia => "nvptx/",
        Family::Amdgcn => "amdgcn/",
        Family::R600 => "r600/",
        Family::Spirv => "spirv/",
    }
}

fn items_named(name: &str, folder: &'static str) -> impl Iterator<Item = &'static Item> {
    let from = &ITEMS[ITEMS.partition_point(|item| item.name < name)..];
    from.iter()
        .take_while(move |item| item.name == name)
        .filter(move |item| item.file.starts_with(folder))
}

pub(crate) fn call_target_body(call: &mut Call) -> Option<Lowered> {
    let folder = folder_of(call.target.family());
    items_named(call.name(), folder).next()?;
    // The target's scalar body also beats a portable lowering that takes whole vectors.
    call_body(call, folder).or_else(|| adapt::lane_by_lane(call))
}

pub(crate) fn call_common_body(call: &mut Call) -> Option<Lowered> {
    call_body(call, COMMON)
}

fn call_body(call: &mut Call, folder: &'static str) -> Option<Lowered> {
    let (signature, target) = (call.signature, call.target);
    let bodies = items_named(call.name(), folder).filter(|item| item.is_body);
    let fitting =
        bodies.filter_map(|body| Some((body, gentype::bind(body.types, signature, target)?)));
    let (body, bindings) = fitting.min_by_key(|(_, bindings)| bindings.looseness)?;
    let is_fast = call.flags.contains(Flags::REASSOCIATE);
    Some(
        match compile::cached(&compile::Request {
            body,
            bindings,
            signature,
            target,
            is_fast,
            keep: call.shared.keep,
        }) {
            Ok(compiled) => {
                let (function, ty, args) =
                    (import::import(call, &compiled), call.result_type(), call.args);
                call.inst(Op::Call(function), ty, args)
            }
            Err(error) => call.fail(error),
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn helpers_in_one_folder_have_different_names() {
        for (index, item) in ITEMS.iter().enumerate().filter(|(_, item)| !item.is_body) {
            let folder = |item: &Item| item.file.split('/').next();
            let mut namesakes =
                ITEMS[index + 1..].iter().take_while(|other| other.name == item.name);
            let clashes = namesakes.any(|other| folder(other) == folder(item));
            assert!(
                !clashes || item.text.contains("overloadable"),
                "{} is defined twice",
                item.name
            );
        }
    }

    #[test]
    fn every_body_is_a_builtin_and_every_helper_is_used() {
        let is_reached = |item: &Item| {
            if item.is_body {
                item.name.starts_with("__oxcl_") || oxcl_ops::lookup(item.name).is_some()
            } else {
                ITEMS.iter().any(|user| user.uses.contains(&item.name))
            }
        };
        let dead: Vec<_> = ITEMS
            .iter()
            .filter(|item| !is_reached(item))
            .map(|item| (item.file, item.name))
            .collect();
        assert_eq!(dead, []);
    }
}
