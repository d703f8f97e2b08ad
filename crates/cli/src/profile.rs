//! The reports of `oxcl exec --profile`, from the spans that the driver recorded.

use std::collections::BTreeMap;

use oxcl_platform::profile::Record;
use serde_json::{Value, json};

fn nanoseconds(span: &Record) -> f64 {
    span.end.saturating_sub(span.start) as f64
}

/// A process that was killed may have left half a line, which is passed over.
pub fn read_spans(record: &[u8]) -> Vec<Record> {
    record
        .split(|&byte| byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect()
}

/// For each device, a row for each kernel, kind of transfer and build, the longest first.
pub fn table(spans: &[Record]) -> String {
    let mut devices: BTreeMap<_, BTreeMap<_, Vec<_>>> = BTreeMap::new();
    for span in spans {
        devices
            .entry(&span.device)
            .or_default()
            .entry((span.activity, &span.name))
            .or_default()
            .push(span);
    }
    let total = |spans: &[&Record]| spans.iter().map(|span| nanoseconds(span)).sum::<f64>();
    let mut text = String::new();
    for (device, groups) in devices {
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by(|(_, a), (_, b)| total(b).total_cmp(&total(a)));
        let whole = groups.iter().map(|(_, spans)| total(spans)).sum::<f64>().max(1.0);
        text += &format!(
            "{device}\n    total ms  share    count    mean ms     max ms    GB/s  what\n"
        );
        for ((activity, name), spans) in groups {
            let (time, count) = (total(&spans), spans.len());
            let longest = spans.iter().map(|span| nanoseconds(span)).fold(0.0, f64::max);
            let bytes: u64 = spans.iter().map(|span| span.bytes).sum();
            let rate = if bytes == 0 || time == 0.0 {
                String::new()
            } else {
                format!("{:.1}", bytes as f64 / time)
            };
            let [sum, mean, longest] =
                [time, time / count as f64, longest].map(|nanoseconds| nanoseconds / 1e6);
            let share = 100.0 * time / whole;
            text += &format!(
                "{sum:12.3} {share:5.1}% {count:8} {mean:10.3} {longest:10.3} {rate:>7}  {activity} {name}\n"
            );
        }
    }
    if text.is_empty() { "the program built and ran nothing on oxcl\n".into() } else { text }
}

/// A timeline in the Trace Event format, with a track for each queue and one for builds.
pub fn trace(spans: &[Record]) -> Value {
    let origin = spans.iter().map(|span| span.start).min().unwrap_or(0);
    let tracks: BTreeMap<_, _> =
        spans.iter().map(|span| ((span.process, span.queue), &span.device)).collect();
    let names = tracks.into_iter().map(|((process, queue), device)| {
        let name = if queue == 0 { "builds".into() } else { format!("queue {queue} on {device}") };
        json!({"ph": "M", "name": "thread_name", "pid": process, "tid": queue + 1, "args": {"name": name}})
    });
    let events = spans.iter().map(|span| {
        json!({
            "ph": "X", "cat": span.activity, "name": span.name, "pid": span.process, "tid": span.queue + 1,
            "ts": (span.start - origin) as f64 / 1e3, "dur": nanoseconds(span) / 1e3, "args": {"bytes": span.bytes},
        })
    });
    json!({"traceEvents": names.chain(events).collect::<Value>()})
}
