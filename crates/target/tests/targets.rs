use std::process::{Command, Stdio};

use oxcl_target::{Capability, Sm, Target, TargetError};

fn clang(arguments: &str) -> String {
    let output =
        Command::new("clang-22").args(arguments.split(' ')).stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{arguments}");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn every_target_is_found_by_its_name() {
    for target in Target::all() {
        assert_eq!(Target::named(&target.name).as_ref(), Ok(&target));
    }
    assert_eq!(Target::named("cpu"), Ok(Target::host()));
    assert_eq!(Target::named("gfx90a:xnack-:sramecc+").unwrap().name, "gfx90a:sramecc+:xnack-");
    assert!(matches!(Target::named("gfx1100:xnack+"), Err(TargetError::Feature { .. })));
    for name in ["", "sm_", "sm_52", "sm_80a", "sm_090", "cayman:xnack+"] {
        assert_eq!(Target::named(name), Err(TargetError::Unknown(name.into())));
    }
}

#[test]
fn amd_targets_define_what_clang_does() {
    const PROCESSOR_MACROS: [&str; 7] =
        ["__AMD", "__amdgcn", "__GFX", "__gfx", "__HAS_", "__R600", "FP_FAST"];
    for triple in ["amdgcn-amd-amdhsa", "r600"] {
        let listing = clang(&format!("--target={triple} --print-supported-cpus"));
        let chips: Vec<_> = listing
            .lines()
            .filter_map(|line| line.strip_prefix('\t'))
            .filter(|chip| !chip.starts_with("generic"))
            .collect();
        assert!(chips.len() > 15);
        for chip in chips {
            let target = Target::named(chip).unwrap();
            let macros = target.macros();
            let defined = clang(&format!(
                "--target={triple} -mcpu={chip} -nogpulib -x cl -cl-std=CL3.0 -cl-no-stdinc -dM -E -"
            ));
            for (name, body) in
                defined.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' '))
            {
                // clang lists images and mipmaps even for the chips that lack them.
                if let Ok(capability) = name.parse::<Capability>() {
                    assert!(
                        target.has(capability)
                            || name.contains("image") && !target.has(Capability::MipmapImage),
                        "{chip}: {name}"
                    );
                } else if PROCESSOR_MACROS.iter().any(|start| name.starts_with(start)) {
                    assert!(macros.contains(&(name.into(), body.into())), "{chip}: {name} {body}");
                }
            }
        }
    }
}

#[test]
fn a_card_gets_the_newest_target_that_its_driver_reads() {
    let choice =
        |card, cuda| Sm::for_card(card, Sm::newest_ptx(cuda)).map(|sm| (sm.number, sm.ptx));
    assert_eq!(choice(90, 13000), Some((90, 90)));
    assert_eq!(choice(120, 12080), Some((120, 87)));
    assert_eq!(choice(89, 11040), Some((87, 74)));
    assert_eq!(choice(130, 14000), Some((121, 90)));
    assert_eq!((choice(52, 12000), choice(60, 9020)), (None, None));
}
