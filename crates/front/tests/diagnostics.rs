//! The form of the build log, and the stated limits.

use oxcl_front::{Header, Options, Source, Warnings};
use oxcl_target::Target;

fn log_with(text: &str, options: &Options) -> String {
    oxcl_front::compile(Source { name: "main.cl", text: text.as_bytes() }, options, &Target::host())
        .log()
}

fn log(text: &str) -> String {
    log_with(text, &Options::default())
}

fn kernel(body: &str) -> String {
    format!("kernel void k(global int *o) {{ {body} }}")
}

fn with_header(name: &str, text: &str) -> Options {
    Options {
        headers: vec![Header { name: name.into(), text: text.as_bytes().into() }],
        ..Options::default()
    }
}

#[test]
fn an_error_is_traced_through_macros_and_includes() {
    let header = "#define INNER(x) x + missing\n#define OUTER INNER(1)\nconstant int a = OUTER;\n";
    let expected = "\
a.h:3:18: error: undeclared identifier 'missing'
    3 | constant int a = OUTER;
      |                  ^
a.h:2:15: note: expanded from macro 'OUTER'
    2 | #define OUTER INNER(1)
      |               ^
a.h:1:22: note: expanded from macro 'INNER'
    1 | #define INNER(x) x + missing
      |                      ^
main.cl:1:2: note: included from here
    1 | #include \"a.h\"
      |  ^
";
    assert_eq!(log_with("#include \"a.h\"", &with_header("a.h", header)), expected);
}

#[test]
fn a_failed_overload_lists_the_nearest_candidates_first() {
    let log = log(&kernel("cross((float3)1, (int3)2);"));
    assert!(log.contains("error: no overload fits the call 'cross(float3, int3)'"), "{log}");
    assert_eq!(log.lines().nth(3), Some("note: candidate: cross(float3, float3) -> float3"));
}

#[test]
fn the_log_holds_no_control_characters_and_no_endless_lines() {
    let log = log(&format!("/* {} \x1b[2J \0 */ \x07", "x".repeat(100_000)));
    assert!(log.contains("error") && log.len() < 1000, "{log}");
    assert!(!log.contains(|c: char| c.is_control() && c != '\n'), "{log:?}");
}

fn warned(text: &str, options: &str) -> Vec<String> {
    let mut warnings = Warnings::default();
    assert!(options.split_whitespace().all(|option| warnings.apply(option)));
    let headers =
        vec![Header { name: "spare.h".into(), text: b"void h(void) { int b; }"[..].into() }];
    let options = Options { warnings, headers, ..Options::default() };
    let source = Source { name: "main.cl", text: text.as_bytes() };
    let outcome = oxcl_front::compile(source, &options, &Target::host());
    let described =
        outcome.diagnostics.iter().map(|it| format!("{} {}", it.severity, it.warning.unwrap()));
    let described: Vec<_> = described.collect();
    assert_eq!(outcome.output.is_none(), described.iter().any(|it| it.starts_with("error")));
    described
}

#[test]
fn options_choose_the_warnings() {
    let (directive, unused) = ("warning #warnings", "warning unused-variable");
    for (options, expected) in [
        ("", &[directive][..]),
        ("-Wpedantic -Wno-of-another-compiler", &[directive]),
        ("-Wall", &[directive, unused]),
        ("-Wunused -Wno-#warnings", &[unused]),
        ("-Wno-unused-variable -Wall", &[directive]),
        ("-Werror", &["error #warnings"]),
        ("-Werror=unused-variable", &[directive, "error unused-variable"]),
        ("-Wall -Werror -Wno-error=#warnings", &[directive, "error unused-variable"]),
        ("-w -Wall -Werror", &[]),
    ] {
        assert_eq!(
            warned("#warning mind\nvoid f(void) { int a; }", options),
            expected,
            "{options}"
        );
    }
}

#[test]
fn pragmas_choose_the_warnings_from_their_line_on() {
    let ignore = "#pragma clang diagnostic ignored \"-Wunused-variable\"\n";
    let (header, own) = ("#include \"spare.h\"\n", "void f(void) { int a; }\n");
    let (push, pop) = ("#pragma GCC diagnostic push\n", "#pragma GCC diagnostic pop\n");
    for (lines, count) in [
        (&[ignore, header, own][..], 0),
        (&[header, ignore, own], 1),
        (&[push, ignore, header, pop, own], 1),
        (&[own, header, ignore], 2),
    ] {
        assert_eq!(warned(&lines.concat(), "-Wall").len(), count, "{lines:?}");
    }
    let raised = format!("#pragma clang diagnostic error \"-Wunused\"\n{own}");
    assert_eq!(warned(&raised, ""), ["error unused-variable"]);
}

#[test]
fn errors_stop_at_fifty() {
    let log = log(&kernel(&"1 = 2;".repeat(500)));
    assert_eq!(log.matches("error:").count(), 51);
    assert!(log.ends_with("too many errors; stopping\n"));
}

#[test]
fn a_bracket_that_is_never_closed_is_named_once() {
    for (text, place) in [
        ("void f(void) {\n if (1) {\n", "2:9: error: this '{'"),
        ("struct s {\n int a;", "1:10: error: this '{'"),
        ("void f(int a) {\n if (a; if (a; }", "2:5: error: this '('"),
    ] {
        let log = log(text);
        assert!(log.contains(place) && log.matches("is never closed").count() == 1, "{log}");
    }
}

/// Each makes a program that nests one construct as deep as it is told.
const NESTINGS: [fn(usize) -> String; 11] = [
    |n| kernel(&format!("*o = {}1{};", "(".repeat(n), ")".repeat(n))),
    |n| kernel(&format!("*o = {}*o;", "~".repeat(n))),
    |n| kernel(&format!("*o = {}*o;", "(int)".repeat(n))),
    |n| kernel(&format!("*o = {}0{};", "o[".repeat(n), "]".repeat(n))),
    |n| kernel(&format!("{}{}", "{".repeat(n), "}".repeat(n))),
    |n| kernel(&format!("{};", "if (*o) ".repeat(n))),
    |n| kernel(&format!("int a = {}1{};", "{".repeat(n), "}".repeat(n))),
    |n| kernel(&format!("int {}p;", "*".repeat(n))),
    |n| {
        (0..n)
            .fold("typedef int t0;".into(), |all, i| all + &format!("typedef t{i} t{}[1];", i + 1))
    },
    |n| format!("{}int a;{}", "struct {".repeat(n), "};".repeat(n)),
    |n| format!("#if {}1{}\n#endif", "(".repeat(n), ")".repeat(n)),
];

#[test]
fn nesting_works_up_to_the_limit_and_is_refused_past_it() {
    let on_small_stack = std::thread::Builder::new().stack_size(256 << 10).spawn(|| {
        for program in NESTINGS {
            assert_eq!(log(&program(1000)), "");
            assert!(log(&program(20_000)).contains("limit of 1024 levels of nesting"));
        }
    });
    on_small_stack.unwrap().join().unwrap();
}

#[test]
fn long_chains_are_not_nesting() {
    let chain = |link: &str, last: &str| kernel(&format!("{}{last};", link.repeat(5000)));
    for link in ["*o + ", "*o && ", "*o, ", "*o = ", "*o ? 1 : ", "if (*o) o++; else "] {
        assert_eq!(log(&chain(link, "*o")), "");
        let all = Options { warnings: Warnings::default().with_all(), ..Options::default() };
        assert!(!log_with(&chain(link, "(barrier(0), *o)"), &all).contains("error"));
    }
}

#[test]
fn runaway_preprocessing_is_refused() {
    let doubling: String = (0..40)
        .map(|i| format!("#define M{} M{i} M{i} M{i} M{i} M{i} M{i} M{i} M{i}\n", i + 1))
        .collect();
    assert!(
        log(&format!("#define M0 {}\n{doubling}M40", ";".repeat(100)))
            .contains("tokens in one macro call")
    );
    let pasting =
        format!("#define J(x) x##x\n#define D(x) J(x)\n{}a{}", "D(".repeat(40), ")".repeat(40));
    assert!(log(&pasting).contains("bytes made by '#' and '##'"));
    let endless = "#include \"loop.h\"\n#include \"loop.h\"";
    assert!(
        log_with(endless, &with_header("loop.h", endless))
            .contains("limit of 200 nested #includes")
    );
}

#[test]
fn huge_objects_are_refused_without_being_made() {
    assert!(log("typedef int t[1 << 20][1 << 20];").contains("larger than the limit"));
    assert!(log("constant char a[] = { [1 << 30] = 1 };").contains("bytes of initialized data"));
    assert_eq!(log("constant char a[1 << 30] = { 1 };"), "");
}
