//! Programs made by mutating the test programs compile to valid IR, or are refused with an error.
//! Set `MUTATIONS` for a longer run.

mod common;

use oxcl_front::{Options, Source, Warnings};
use oxcl_target::{Target, Version};

const PROLOGUE: &str = "#pragma OPENCL EXTENSION __cl_clang_bitfields : enable
#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable
#pragma OPENCL EXTENSION __cl_clang_variadic_functions : enable
";

/// Words, and single other characters.
fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let word =
            text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
        let (piece, rest) = text.split_at(word.max(1));
        pieces.push(piece);
        text = rest;
    }
    pieces
}

fn mutate<'t>(random: &mut fastrand::Rng, program: &mut Vec<&'t str>, donor: &[&'t str]) {
    let (at, from) = (random.usize(..program.len()), random.usize(..donor.len()));
    let is_word = |piece: &&str| piece.starts_with(|c: char| c.is_ascii_alphanumeric());
    if random.bool() {
        // A word for a word usually leaves the grammar whole, and so reaches further.
        let word = donor[from..].iter().copied().find(is_word);
        if let Some((old, new)) = program[at..].iter_mut().find(|piece| is_word(piece)).zip(word) {
            *old = new;
        }
    } else {
        let removed = at..program.len().min(at + random.usize(..3));
        program.splice(removed, donor[from..].iter().copied().take(random.usize(1..12)));
    }
}

#[test]
fn no_mutation_panics_or_gives_invalid_ir() {
    let corpus = [include_str!("clang/declarations.txt"), include_str!("clang/expressions.txt")];
    let programs: Vec<String> =
        corpus.iter().flat_map(|file| file.lines()).map(common::program).collect();
    let programs: Vec<Vec<&str>> = programs.iter().map(|text| pieces(text)).collect();
    let rounds = std::env::var("MUTATIONS").map_or(4000, |rounds| rounds.parse().unwrap());
    let targets = ["x86-64-v3", "gfx1100"].map(|name| Target::named(name).unwrap());
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(rounds), 0);
    for _ in 0..rounds {
        let mut program = random.choice(&programs).unwrap().clone();
        for _ in 0..random.usize(1..3) {
            let donor =
                if random.bool() { &program.clone() } else { random.choice(&programs).unwrap() };
            mutate(&mut random, &mut program, donor);
        }
        let text = [PROLOGUE, &program.concat()].concat();
        let options = Options {
            version: random.choice([Version::V1_2, Version::V2_0]),
            warnings: Warnings::default().with_all(),
            ..Options::default()
        };
        let source = Source { name: "mutant.cl", text: text.as_bytes() };
        let target = random.choice(&targets).unwrap();
        let cursor = random.usize(PROLOGUE.len()..=8 * text.len());
        let outcome = std::panic::catch_unwind(|| {
            // An editor asks about one mutant in every few.
            if cursor <= text.len() {
                oxcl_front::inspect(source, cursor, &options, target);
            }
            oxcl_front::compile(source, &options, target)
        });
        let outcome = outcome.unwrap_or_else(|_| panic!("{text}"));
        match &outcome.output {
            Some(module) => {
                oxcl_ir::verify::module(module).unwrap_or_else(|fault| panic!("{text}{fault}"))
            }
            None => assert!(outcome.log().contains("error: "), "{text}"),
        }
        accepted += u64::from(outcome.output.is_some());
    }
    assert!(accepted > rounds / 50, "only {accepted} mutants were valid");
}
