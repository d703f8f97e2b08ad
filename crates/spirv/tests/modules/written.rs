//! What the writer declares, keeps and refuses.

use oxcl_ir::Module;
use oxcl_spirv::{ReadOptions, Version, WriteOptions, read, write};
use oxcl_target::Target;

use crate::tools::{filter, validate};

fn written(text: &str, version: &str) -> Result<Vec<u8>, String> {
    let module: Module = text.parse().unwrap();
    oxcl_ir::verify::module(&module).unwrap();
    let options = WriteOptions { version: version.parse().unwrap(), lines: true };
    let bytes = write(&module, &options).map_err(|error| error.to_string())?;
    validate(&bytes).unwrap();
    Ok(bytes)
}

fn read_back(bytes: &[u8], target: &str) -> Module {
    read(bytes, &Target::named(target).unwrap(), &ReadOptions::default()).unwrap()
}

const KERNEL: &str = r#"file "a.cl"
var @table constant internal size 6 align 2 = "\01\00\02"
var @links global size 24 align 8 = "\07" pointer(8, generic, @counter, 2) pointer(16, constant, @table, 0)
var @counter global size 4000000 align 4 = "\09"
var @shared local internal size 64 align 16 = ""
fn @elsewhere(result: private* size 12 align 4 [result], copy: private* size 32 align 16)
kernel @k(out: global* name "out" type "int*" [restrict volatile], n: i32 name "n" type "int") required_size(8, 1, 1) size_hint(1, 2, 3) vector_hint "float4" {
  slot $a size 12 align 4
  slot $b size 32 align 16
  memset(16) $b, i8 0, 32
  memset(1) $a, i8 7, n
  call(@elsewhere) $a, $b
  memcopy(4) @shared, $a, 12
  barrier(work_group, work_group, local)
  switch n, 1: loop(1), 2: loop(2), 3: done, default: done
loop(i: i32) unroll(4):
  swapped: i32 = byteswap i at 0:7:3
  mixed: i32 = funnelleft swapped, n, i
  old: i32 = atomic(compareexchange, acq_rel, device) @counter, i, mixed
  more: bool = slt old, n
  next: i32 = add i, 1 [nsw]
  branch more, loop(next), done
done:
  return
}
kernel @outer(out: global*) {
  call(@k) out, i32 1
  return
}
kernel @indirect() {
  store(8) @links, i64 0
  return
}"#;

#[test]
fn every_version_is_valid_and_keeps_what_hosts_can_ask() {
    let original: Module = KERNEL.parse().unwrap();
    let kernel = |module: &Module| {
        module.functions[module.kernels().find(|&id| module.functions[id].name == "k").unwrap()]
            .declaration()
    };
    for version in Version::ALL {
        let bytes = written(KERNEL, &version.to_string()).unwrap();
        assert_eq!(bytes[4..8], [0, version.minor() as u8, 1, 0]);
        let module = read_back(&bytes, "spirv64");
        assert_eq!(
            (kernel(&module).params, kernel(&module).kernel),
            (kernel(&original).params, kernel(&original).kernel)
        );
        let text = module.to_string();
        for line in KERNEL.lines().filter(|line| line.starts_with("var")).chain([
            "file \"a.cl\"",
            "at 0:7:3",
            "memset(16)",
        ]) {
            assert!(text.contains(line), "{line} is not in\n{text}");
        }
        assert_eq!(text.contains("unroll(4)") && text.contains("[nsw]"), version.minor() >= 4);
    }
}

#[test]
fn loops_that_share_an_exit_both_keep_their_hints() {
    let text = "kernel @k(p: global*, n: i32) {
  small: bool = slt n, 9
  branch small, one, two
one unroll(2):
  a: i32 = atomic(add, relaxed, device) p, n
  again: bool = slt a, n
  branch again, one, done
two unroll(4):
  b: i32 = atomic(sub, relaxed, device) p, n
  more: bool = slt b, n
  branch more, two, done
done:
  return
}";
    let text = read_back(&written(text, "1.4").unwrap(), "spirv64").to_string();
    assert!(text.contains("unroll(2)") && text.contains("unroll(4)"), "{text}");
}

#[test]
fn narrow_pointers_make_a_32_bit_module() {
    let text = "pointer_bytes 4 4 4 4 4\nkernel @k(p: global*) {\ni: i32 = global_id(1)\nq: global* = ptradd p, i\nstore(4) q, i\nreturn\n}";
    assert_eq!(read_back(&written(text, "1.0").unwrap(), "spirv32").layout.pointer_bytes, [4; 5]);
}

#[test]
fn only_the_capabilities_in_use_are_declared() {
    let declared = |params: &str| {
        let bytes = written(&format!("kernel @k({params}) {{\nreturn\n}}"), "1.2").unwrap();
        let text = String::from_utf8(filter("spirv-dis", &["-"], &bytes).unwrap()).unwrap();
        text.lines()
            .filter_map(|line| line.trim().strip_prefix("OpCapability "))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(declared("x: f32"), "Addresses Kernel");
    assert_eq!(
        declared("x: f64x8, y: image2d_t.read_write"),
        "Addresses Kernel Vector16 Float64 ImageBasic ImageReadWrite"
    );
}

#[test]
fn what_spirv_lacks_is_refused_by_name() {
    for (items, body, version, cause) in [
        ("", "assembly(\"nop\", \"\")", "1.6", "SPIR-V has no `asm` statements"),
        ("", "store(8) p, @k", "1.6", "SPIR-V has no function pointers"),
        ("fn @f() variadic", "call(@f) p", "1.6", "in `f`: SPIR-V has no variadic functions"),
        ("", "store(16) p, i128 1", "1.6", "SPIR-V has no 128-bit integers"),
        (
            "var @v global size 8 align 8 = \"\" pointer(0, global, @v, 0)",
            "",
            "1.6",
            "leads back to it",
        ),
        ("", "x: i32 = builtin(\"sub_group_elect() -> int\")", "1.2", "needs SPIR-V 1.3 or later"),
    ] {
        let message =
            written(&format!("{items}\nkernel @k(p: global*) {{\n{body}\nreturn\n}}"), version)
                .unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}
