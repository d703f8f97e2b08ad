//! Macro expansion and `#include`, seen through the preprocessed text.

use std::fs;

use oxcl_front::{Header, MacroOption, Options, Source};
use oxcl_target::Target;

fn expand_with(name: &str, text: &str, options: &Options) -> String {
    let outcome =
        oxcl_front::preprocess(Source { name, text: text.as_bytes() }, options, &Target::host());
    assert_eq!(outcome.log(), "");
    let text = String::from_utf8(outcome.output.unwrap()).unwrap();
    let lines = text.lines().filter(|line| !line.starts_with("# "));
    lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_expands(text: &str, expected: &str) {
    assert_eq!(expand_with("main.cl", text, &Options::default()), expected);
}

#[test]
fn a_macro_does_not_expand_inside_itself() {
    assert_expands("#define a a b\n#define b a\na b", "a a a b");
    assert_expands("#define id(x) x\n#define loop id(loop)\nid(loop) id(id)(1)", "loop id(1)");
}

#[test]
fn rescanning_takes_arguments_from_after_the_expansion() {
    assert_expands("#define f(x) x + g\n#define g(x) f(x)\nf(1)(2)", "1 + 2 + g");
    assert_expands("#define f(x) [x]\n#define open f(\nopen 1) f\n\n(2) f;", "[1] [ 2] f;");
}

#[test]
fn arguments_expand_first_except_beside_the_operators() {
    let macros =
        "#define N 4\n#define text(x) #x\n#define value(x) text(x)\n#define join(a, b) a##b\n";
    assert_expands(
        &format!("{macros}text(N) value(N) join(N, 1) join(,N) join(,)"),
        r#""N" "4" N1 4"#,
    );
}

#[test]
fn stringifying_keeps_single_spaces_and_escapes_literals() {
    assert_expands("#define text(x) #x\ntext(  a  +/**/\"\\n\"\n'\"' )", r#""a + \"\\n\" '\"'""#);
}

#[test]
fn pasting_passes_over_empty_operands() {
    assert_expands(
        "#define j(a, b, c) a ## b ## c\nj(1,,3) j(,,3) j(x y,,z w) j(<,<,=)",
        "13 3 x yz w <<=",
    );
}

#[test]
fn variadic_macros_take_the_standard_and_the_gnu_forms() {
    assert_expands("#define f(a, ...) a(__VA_ARGS__)\nf(g, 1, (2, 3)) f(h)", "g(1, (2, 3)) h()");
    assert_expands("#define f(a, rest...) g(a, ##rest)\nf(1) f(1, 2)", "g(1) g(1,2)");
}

#[test]
fn va_opt_keeps_its_operand_only_if_arguments_remain_after_expansion() {
    assert_expands(
        "#define NONE\n#define f(a, ...) g(a __VA_OPT__(, (a),) __VA_ARGS__)\nf(1) f(1, NONE) f(1, 2)",
        "g(1) g(1) g(1, (1), 2)",
    );
    assert_expands("#define f(a, ...) a ## __VA_OPT__(_n) b\nf(x) f(x, 1)", "x b x_n b");
}

#[test]
fn conditions_use_64_bits_and_skip_what_they_need_not_evaluate() {
    let test = |condition: &str| {
        format!("#define ON defined(ON)\n#if {condition}\nyes\n#else\nno\n#endif")
    };
    for condition in
        ["1 << 40 > 0", "-1 > 0u", "1 || 1 / 0", "ON && !defined OFF", "(1 ? -1 : 0u) > 0"]
    {
        assert_expands(&test(condition), "yes");
    }
}

#[test]
fn a_directive_in_a_skipped_comment_or_string_is_none() {
    assert_expands("#if 0\n/*\n#endif\n*/ \"/*\" don't\n /* */ # else\nkept\n#endif", "kept");
}

#[test]
fn splices_join_tokens_and_still_count_as_lines() {
    assert_expands("#def\\\nine A 1\\  \r\n2\nA // note \\\nhidden\n__LINE__", "12 6");
}

#[test]
fn line_directives_rename_and_renumber() {
    assert_expands("#line 70 \"a\\\\b.cl\"\n__FILE__ __LINE__\n__LINE__", r#""a\\b.cl" 70 71"#);
}

#[test]
fn pushed_macros_come_back() {
    assert_expands(
        "#define A 1\n#pragma push_macro(\"A\")\n#undef A\nA\n#pragma pop_macro(\"A\")\nA",
        "A 1",
    );
}

#[test]
fn options_define_and_undefine_in_order() {
    let [a, f, b] = ["A", "F(x)=x;x", "B=2"].map(|text| MacroOption::Define(text.into()));
    let options =
        Options { macros: vec![a, f, b, MacroOption::Undefine("B".into())], ..Options::default() };
    assert_eq!(expand_with("main.cl", "F(A) B", &options), "1;1 B");
}

#[test]
fn headers_are_found_embedded_then_beside_their_includer_then_on_the_path() {
    let folder = tempfile::tempdir().unwrap();
    let (own, searched) = (folder.path().join("my kernels"), folder.path().join("include"));
    for (folder, name, text) in [
        (&own, "a.h", "beside"),
        (&own, "b.h", "hidden"),
        (&searched, "a.h", "searched"),
        (&searched, "once.h", "#pragma once\nonce"),
    ] {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join(name), text).unwrap();
    }
    let headers =
        [("b.h", "#include \"lib/c.h\""), ("lib/c.h", "#include \"d.h\""), ("lib/d.h", "embedded")];
    let options = Options {
        include_dirs: vec![searched],
        headers: headers
            .map(|(name, text)| Header { name: name.into(), text: text.as_bytes().into() })
            .into(),
        ..Options::default()
    };
    let text = "#define TEXT(x) #x\n#include \"a.h\"\n#include <a.h>\n#include TEXT(b.h)\n\
                #include <once.h>\n#include \"../include/once.h\"";
    let main = own.join("main.cl");
    assert_eq!(
        expand_with(main.to_str().unwrap(), text, &options),
        "beside searched embedded once"
    );
}
