use std::ffi::{CStr, CString};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn record(format: &str, arguments: &[(Item, &[u8])]) -> Vec<u8> {
    let mut items = Vec::new();
    for (item, payload) in [(Item::STRING, format.as_bytes())].iter().chain(arguments) {
        items.extend(item.word(payload.len() as u32).to_le_bytes());
        items.extend(*payload);
        items.resize(items.len().next_multiple_of(WORD as usize), 0xaa);
    }
    [&(items.len() as u64 + WORD).to_le_bytes()[..], &items].concat()
}

fn printed(format: &str, arguments: &[(Item, &[u8])]) -> String {
    String::from_utf8(render(&record(format, arguments)).flatten().collect()).unwrap()
}

fn integer(element_size: u8) -> Item {
    Item { kind: Kind::Integer, element_size }
}

macro_rules! c_printed {
    ($format:expr, $value:expr) => {{
        let format = CString::new($format.as_str()).unwrap();
        let mut text = [0_u8; 1024];
        // SAFETY: the format has one conversion, of the value's type, and the size is the buffer's.
        unsafe { libc::snprintf(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), $value) };
        CStr::from_bytes_until_nul(&text).unwrap().to_str().unwrap().to_owned()
    }};
}

#[test]
fn vectors_are_separated_by_commas() {
    let text = printed("%v3hhd|%#4v2hhx", &[(integer(1), &[255, 2, 3]), (integer(1), &[1, 171])]);
    assert_eq!(text, "-1,2,3| 0x1,0xab");
}

#[test]
fn strings_characters_and_percent_signs() {
    let arguments = [(Item::STRING, &b"hello"[..]), (integer(4), &[65, 0, 0, 0])];
    assert_eq!(printed("[%-5.3s] %2c 100%% %y", &arguments), "[hel  ]  A 100% %y");
    assert_eq!(string_arguments(b"%d %% %5s %p"), [false, true, false]);
}

#[test]
fn a_missing_argument_leaves_its_conversion() {
    assert_eq!(printed("%d and %5.2f", &[(integer(4), &[7, 0, 0, 0])]), "7 and %5.2f");
}

#[test]
fn a_size_of_zero_ends_the_output() {
    let records = [record("one ", &[]), record("two", &[]), vec![0; 8], record("stale", &[])];
    assert_eq!(render(&records.concat()).collect::<Vec<_>>(), [b"one two"]);
}

#[test]
fn wide_fields_come_in_batches_of_whole_records() {
    let records = record("%29999d\n", &[(integer(4), &[7, 0, 0, 0])]).repeat(100);
    let sizes: Vec<_> = render(&records).map(|batch| batch.len()).collect();
    assert_eq!(sizes, [35, 35, 30].map(|lines| lines * 30_000));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn integers_print_as_in_c(
        format in r"%[-+ #0]{0,3}([1-3][0-9]?)?(\.[0-9]?)?(hh|h|l)?[diouxX]",
        value in prop_oneof![any::<i64>(), -2_i64..3],
    ) {
        let text = printed(&format, &[(integer(8), &value.to_le_bytes())]);
        prop_assert_eq!(text, c_printed!(format, value));
    }

    #[test]
    fn floats_print_as_in_c(
        format in r"%[-+ #0]{0,3}([1-3][0-9]?)?(\.1?[0-9]?)?[fFeEgGaA]",
        value in prop_oneof![proptest::num::f64::ANY, (-4000..4000).prop_map(|n| f64::from(n) / 64.0)],
    ) {
        let double = Item { kind: Kind::Float, element_size: 8 };
        let text = printed(&format, &[(double, &value.to_le_bytes())]);
        prop_assert_eq!(text, c_printed!(format, value));
    }

    #[test]
    fn a_cut_record_prints_nothing(format in "[%a-z0-9.#]{1,12}", cut in 1_usize..16) {
        let record = record(&format, &[(integer(4), &[1, 2, 3, 4])]);
        prop_assert_eq!(render(&record[..record.len() - cut]).next(), None);
    }

    #[test]
    fn any_format_takes_any_arguments(
        format in r"(%[-+ #0]?[0-9]{0,2}\.?[0-9]{0,2}(v[0-9])?[hl]{0,2}[%a-gEGXiopsux]?){1,4}",
        arguments in prop::collection::vec((0_u8..3, 0_u8..4, prop::collection::vec(0_u8..128, 0..20)), 0..4),
    ) {
        let item = |kind, shift| Item { kind: Kind::from_repr(kind).unwrap(), element_size: 1_u8 << shift };
        let arguments: Vec<_> =
            arguments.iter().map(|(kind, shift, bytes)| (item(*kind, *shift), &bytes[..])).collect();
        let text = printed(&format!("<{format}>"), &arguments);
        prop_assert!(text.starts_with('<') && text.ends_with('>'), "{text}");
    }
}
