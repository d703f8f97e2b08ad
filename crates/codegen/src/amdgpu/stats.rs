//! What a kernel uses of the chip, from the comments and directives in LLVM's assembly.

/// Each figure's label, and the start of the line that gives it.
const FIGURES: &[(&str, &str)] = &[
    ("vector registers", "; NumVgprs:"),
    ("accumulation registers", "; NumAgprs:"),
    ("scalar registers", "; TotalNumSgprs:"),
    ("local memory bytes", "; LDSByteSize:"),
    ("scratch bytes per work-item", "; ScratchSize:"),
    ("spilled vector registers", ".vgpr_spill_count:"),
    ("spilled scalar registers", ".sgpr_spill_count:"),
    ("waves per SIMD", "; Occupancy:"),
];

/// The R600 registers that hold a kernel's resources, each followed in the assembly by its value.
const SQ_PGM_RESOURCES_LS: u64 = 0x288d4;
const SQ_LDS_ALLOC: u64 = 0x288e8;

/// The figures in the assembly of a module that has one kernel.
pub fn figures(assembly: &str) -> Vec<(&'static str, u64)> {
    let number = |text: &str| text.split_whitespace().next()?.parse::<u64>().ok();
    // Functions that the kernel calls have such comments too, after which its own are told by a heading.
    let own = assembly.split_once("; Kernel info:").map_or(assembly, |(_, own)| own);
    let find = |start| own.lines().find_map(|line| number(line.trim_start().strip_prefix(start)?));
    let mut figures: Vec<_> =
        FIGURES.iter().filter_map(|&(label, start)| Some((label, find(start)?))).collect();

    let config = assembly.split_once(".AMDGPU.config").map_or("", |(_, config)| config);
    let words: Vec<_> = config
        .lines()
        .skip(1)
        .map_while(|line| number(line.trim_start().strip_prefix(".long")?))
        .collect();
    for pair in words.chunks(2) {
        match *pair {
            [SQ_PGM_RESOURCES_LS, value] => {
                figures.extend([("registers", value & 0xff), ("stack entries", value >> 18 & 0xff)])
            }
            [SQ_LDS_ALLOC, words] => figures.push(("local memory bytes", words * 4)),
            _ => {}
        }
    }
    figures
}
