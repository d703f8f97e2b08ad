//! Hints at the ends of lines, on how each kernel, access and loop was vectorized.
//!
//! They take a whole compilation, so a thread of their own makes them while the server goes on.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak, mpsc};
use std::thread;

use anyhow::Result;
use lsp_server::{Connection, ErrorCode, RequestId, Response};
use lsp_types::{InlayHint, InlayHintParams, Range};
use oxcl_compiler::{Input, Options};
use oxcl_target::{Family, Target};

use super::document::Document;
use super::workspace::Workspace;
use crate::explain;

struct Job {
    id: RequestId,
    revision: u64,
    document: Document,
    range: Range,
    options: Options,
    /// The first of the chosen targets that is a CPU.
    target: Option<Target>,
    local_size: Option<[u32; 3]>,
}

pub struct Hints {
    jobs: mpsc::Sender<Job>,
    /// Counts the changes to any document or setting.
    revision: Arc<AtomicU64>,
}

impl Hints {
    pub fn start(connection: &Connection) -> Self {
        let (jobs, waiting) = mpsc::channel::<Job>();
        let revision = Arc::new(AtomicU64::new(0));
        let (sender, latest) = (connection.sender.clone(), Arc::downgrade(&revision));
        thread::spawn(move || {
            // An editor asks again for each part of a file that comes into view.
            let mut last: Option<(u64, String, Vec<InlayHint>)> = None;
            for job in waiting {
                last = last
                    .filter(|(revision, name, _)| {
                        (*revision, name) == (job.revision, &job.document.name)
                    })
                    .or_else(|| {
                        Some((job.revision, job.document.name.clone(), job.hints(&latest)?))
                    });
                let is_wanted = |hint: &&InlayHint| {
                    (job.range.start.line..=job.range.end.line).contains(&hint.position.line)
                };
                let response = match &last {
                    Some((.., hints)) => {
                        Response::new_ok(job.id, Vec::from_iter(hints.iter().filter(is_wanted)))
                    }
                    None => Response::new_err(
                        job.id,
                        ErrorCode::ContentModified as i32,
                        "the source has changed".into(),
                    ),
                };
                if sender.send(response.into()).is_err() {
                    break;
                }
            }
        });
        Self { jobs, revision }
    }

    pub fn invalidate(&self) {
        self.revision.fetch_add(1, Ordering::Relaxed);
    }

    /// The thread sends the response.
    pub fn ask(&self, id: RequestId, workspace: &Workspace, params: InlayHintParams) -> Result<()> {
        Ok(self.jobs.send(Job {
            id,
            revision: self.revision.load(Ordering::Relaxed),
            document: workspace.get(&params.text_document.uri)?.clone(),
            range: params.range,
            options: workspace.options(),
            local_size: workspace.settings().local_size,
            target: workspace
                .targets()
                .iter()
                .find(|target| target.family() == Family::Cpu)
                .cloned(),
        })?)
    }
}

impl Job {
    /// Nothing if a change, or the server's end, has overtaken the job. A source with errors has no hints.
    fn hints(&self, latest: &Weak<AtomicU64>) -> Option<Vec<InlayHint>> {
        let while_current =
            || latest.upgrade().filter(|latest| latest.load(Ordering::Relaxed) == self.revision);
        while_current()?;
        let Self { document, options, .. } = self;
        let input = Input::Source {
            name: &document.name,
            text: document.text.as_bytes(),
            headers: &options.front.headers,
        };
        let built = self
            .target
            .as_ref()
            .and_then(|target| oxcl_compiler::build(input, options, target).result.ok());
        let Some(program) = built else { return Some(Vec::new()) };

        let mut lines = BTreeMap::<u32, Vec<String>>::new();
        let mut add = |file: &str, line, text: String| {
            if file == document.name && line != 0 {
                let texts = lines.entry(line).or_default();
                texts.extend((!texts.contains(&text)).then_some(text));
            }
        };
        for (index, kernel) in program.kernels().iter().enumerate() {
            while_current()?;
            // A launch gets code for its own local size, so the code for any size would mislead.
            let usual = if kernel.sees_later_axes { [16, 16, 1] } else { [64, 1, 1] };
            let size @ [x, y, z] = kernel.required_size.or(self.local_size).unwrap_or(usual);
            let Ok(explanation) = explain::kernel(&program, index, Some(size)) else { continue };
            if let Some((file, line)) = program.kernel_line(index) {
                add(file, line, format!("groups of {x},{y},{z}: {}", explanation.summary));
            }
            explanation.notes.into_iter().for_each(|note| add(&note.file, note.line, note.text));
        }
        let hint = |(line, texts): (u32, Vec<String>)| InlayHint {
            position: document.end_of(line),
            label: texts.join("; ").into(),
            padding_left: Some(true),
            kind: None,
            text_edits: None,
            tooltip: None,
            padding_right: None,
            data: None,
        };
        Some(lines.into_iter().map(hint).collect())
    }
}
