//! Any bytes can be rendered as a `printf` buffer, and as a format with arguments of every kind.

#![no_main]

use oxcl_abi::printf::{Item, Kind, WORD, render, string_arguments};

fn push_item(record: &mut Vec<u8>, item: Item, payload: &[u8]) {
    record.extend(item.word(payload.len() as u32).to_le_bytes());
    record.extend(payload);
    record.resize(record.len().next_multiple_of(WORD as usize), 0);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    render(bytes).for_each(drop);

    let Some(([choice, payload @ ..], format)) = bytes.split_first_chunk::<17>() else { return };
    let kind = Kind::from_repr(choice % 3).unwrap();
    let argument = Item { kind, element_size: 1 << (choice / 3 % 4) };
    let mut items = Vec::new();
    push_item(&mut items, Item::STRING, &[b"<", format].concat());
    for _ in string_arguments(format) {
        push_item(&mut items, argument, payload);
    }
    let record = [&(items.len() as u64 + WORD).to_le_bytes()[..], &items].concat();
    assert!(render(&record).next().unwrap().starts_with(b"<"));
});
