//! `oxcl lsp`

mod diagnostics;
mod document;
mod hints;
mod names;
mod workspace;

use std::collections::VecDeque;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;

use anyhow::{Result, bail};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::notification::{self as notice, Notification as _};
use lsp_types::request::{self, Request as _};
use lsp_types::*;
use oxcl_target::Target;
use serde_json::{Value, from_value, to_value};

use self::hints::Hints;
use self::workspace::{Settings, Workspace};
use crate::compiler_options::CompilerOptions;
use crate::explain;

/// Serve an editor, by the Language Server Protocol on the standard input and output
#[derive(clap::Args)]
pub struct Lsp {
    /// A target that `oxcl targets` lists; may be repeated
    #[arg(long = "target", value_name = "NAME", default_value = "cpu", value_parser = Target::named)]
    targets: Vec<Target>,
    /// The work-group size that hints assume [default: 64, or 16,16]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = explain::local_size)]
    local: Option<[u32; 3]>,
    /// Some clients add this. There is no other transport
    #[arg(long, hide = true)]
    stdio: bool,
    #[command(flatten)]
    options: CompilerOptions,
}

impl Lsp {
    pub fn run(self) -> Result<ExitCode> {
        let (connection, threads) = Connection::stdio();
        let (id, params) = connection.initialize_start()?;
        let server_info =
            ServerInfo { name: "oxcl".into(), version: Some(env!("CARGO_PKG_VERSION").into()) };
        let result =
            InitializeResult { capabilities: capabilities(), server_info: Some(server_info) };
        connection.initialize_finish(id, to_value(result)?)?;

        let root = params["rootUri"].as_str().and_then(|uri| uri.parse().ok());
        let defaults =
            Settings { targets: self.targets, options: self.options.0, local_size: self.local };
        let mut server = Server {
            workspace: Workspace::new(defaults, root.as_ref().map(document::path_of)),
            hints: Hints::start(&connection),
            unchecked: VecDeque::new(),
            connection,
        };
        server.configure(&params["initializationOptions"])?;
        if !server.serve()? {
            bail!("the client left without asking for a shutdown");
        }
        drop(server);
        threads.join()?;
        Ok(ExitCode::SUCCESS)
    }
}

fn capabilities() -> ServerCapabilities {
    ServerCapabilities {
        text_document_sync: Some(TextDocumentSyncKind::FULL.into()),
        hover_provider: Some(true.into()),
        completion_provider: Some(CompletionOptions {
            trigger_characters: Some(vec![".".into(), ">".into()]),
            ..Default::default()
        }),
        definition_provider: Some(OneOf::Left(true)),
        inlay_hint_provider: Some(OneOf::Left(true)),
        ..Default::default()
    }
}

struct Server {
    connection: Connection,
    workspace: Workspace,
    hints: Hints,
    /// The documents whose diagnostics may be out of date, most urgent first.
    unchecked: VecDeque<Uri>,
}

impl Server {
    /// Returns whether the client asked for a shutdown.
    fn serve(&mut self) -> Result<bool> {
        loop {
            // Checking waits for a pause, so that a burst of keystrokes costs one check.
            while self.connection.receiver.is_empty()
                && let Some(uri) = self.unchecked.pop_front()
            {
                self.publish(uri)?;
            }
            match self.connection.receiver.recv() {
                Err(_) => return Ok(false),
                Ok(Message::Request(request)) if self.connection.handle_shutdown(&request)? => {
                    return Ok(true);
                }
                Ok(Message::Request(request)) => self.answer(request)?,
                Ok(Message::Notification(notification)) => {
                    if let Err(error) = self.take_note(notification) {
                        self.complain(error)?;
                    }
                }
                Ok(Message::Response(_)) => {}
            }
        }
    }

    fn answer(&self, Request { id, method, params }: Request) -> Result<()> {
        let workspace = &self.workspace;
        let result = match method.as_str() {
            request::HoverRequest::METHOD => call(params, |params| names::hover(workspace, params)),
            request::Completion::METHOD => {
                call(params, |params| names::completion(workspace, params))
            }
            request::GotoDefinition::METHOD => {
                call(params, |params| names::definition(workspace, params))
            }
            request::InlayHintRequest::METHOD => {
                match call(params, |params| self.hints.ask(id.clone(), workspace, params)) {
                    Ok(_) => return Ok(()),
                    refusal => refusal,
                }
            }
            _ => Err((ErrorCode::MethodNotFound, format!("oxcl does not serve {method}"))),
        };
        let response = match result {
            Ok(value) => Response::new_ok(id, value),
            Err((code, message)) => Response::new_err(id, code as i32, message),
        };
        Ok(self.connection.sender.send(response.into())?)
    }

    fn take_note(&mut self, Notification { method, params }: Notification) -> Result<()> {
        let uri = match method.as_str() {
            notice::DidOpenTextDocument::METHOD => {
                let opened = from_value::<DidOpenTextDocumentParams>(params)?.text_document;
                self.workspace.set(opened.uri.clone(), opened.version, opened.text);
                opened.uri
            }
            notice::DidChangeTextDocument::METHOD => {
                let DidChangeTextDocumentParams { text_document: changed, mut content_changes } =
                    from_value(params)?;
                let Some(last) = content_changes.pop() else { return Ok(()) };
                self.workspace.set(changed.uri.clone(), changed.version, last.text);
                changed.uri
            }
            notice::DidCloseTextDocument::METHOD => {
                let closed = from_value::<DidCloseTextDocumentParams>(params)?.text_document;
                self.workspace.close(&closed.uri);
                closed.uri
            }
            notice::DidChangeConfiguration::METHOD => {
                return self.configure(&params["settings"]["oxcl"]);
            }
            _ => return Ok(()),
        };
        let includers =
            self.workspace.documents().filter(|other| other.uri != uri && other.may_include());
        let includers: Vec<_> = includers.map(|other| other.uri.clone()).collect();
        self.recheck(includers);
        self.recheck([uri]);
        Ok(())
    }

    fn configure(&mut self, settings: &Value) -> Result<()> {
        if settings.is_null() {
            return Ok(());
        }
        if let Err(error) = self.workspace.configure(settings) {
            return self.complain(error.context("the settings were not taken"));
        }
        let all: Vec<_> = self.workspace.documents().map(|document| document.uri.clone()).collect();
        self.recheck(all);
        Ok(())
    }

    fn recheck(&mut self, uris: impl IntoIterator<Item = Uri>) {
        self.hints.invalidate();
        for uri in uris {
            self.unchecked.retain(|waiting| *waiting != uri);
            self.unchecked.push_front(uri);
        }
    }

    /// A closed document gets an empty list, which clears the editor's.
    fn publish(&self, uri: Uri) -> Result<()> {
        let document = self.workspace.get(&uri).ok();
        let diagnostics =
            document.map(|it| diagnostics::of(&self.workspace, it)).unwrap_or_default();
        let params =
            PublishDiagnosticsParams { uri, diagnostics, version: document.map(|it| it.version) };
        self.notify::<notice::PublishDiagnostics>(params)
    }

    fn complain(&self, error: anyhow::Error) -> Result<()> {
        let message = format!("oxcl: {error:#}");
        self.notify::<notice::ShowMessage>(ShowMessageParams { typ: MessageType::ERROR, message })
    }

    fn notify<N: notice::Notification>(&self, params: N::Params) -> Result<()> {
        Ok(self.connection.sender.send(Notification::new(N::METHOD.into(), params).into())?)
    }
}

fn call<P: serde::de::DeserializeOwned, R: serde::Serialize>(
    params: Value,
    handler: impl FnOnce(P) -> Result<R>,
) -> Result<Value, (ErrorCode, String)> {
    let params =
        from_value(params).map_err(|error| (ErrorCode::InvalidParams, error.to_string()))?;
    let handled = panic::catch_unwind(AssertUnwindSafe(|| handler(params)));
    let handled = handled.map_err(|_| (ErrorCode::InternalError, "a fault in oxcl".into()))?;
    let result = handled.and_then(|result| Ok(to_value(result)?));
    result.map_err(|error| (ErrorCode::RequestFailed, format!("{error:#}")))
}
