"""`oxcl lsp`, driven by pygls's client."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.client import LanguageClient

from support import OXCL

T = TypeVar("T")


class Editor:
    """A `‸` in a text marks the cursor."""

    def __init__(self, runner: asyncio.Runner, arguments: tuple[str, ...], settings: object) -> None:
        self.runner = runner
        self.client = LanguageClient("test", "1")
        self.versions: dict[str, int] = {}
        self.published: dict[str, asyncio.Queue[Any]] = defaultdict(asyncio.Queue)
        self.messages: asyncio.Queue[Any] = asyncio.Queue()
        self.client.feature("textDocument/publishDiagnostics")(lambda it: self.published[it.uri].put_nowait(it))
        self.client.feature("window/showMessage")(lambda it: self.messages.put_nowait(it.message))
        # The server starts elsewhere, so relative folders must be found from the root.
        self.wait(lambda: self.client.start_io(str(OXCL), "lsp", *arguments, cwd="/"))
        self.request(
            "initialize",
            types.InitializeParams(
                types.ClientCapabilities(), root_uri=Path.cwd().as_uri(), initialization_options=settings
            ),
        )
        self.client.initialized(types.InitializedParams())

    def wait(self, start: Callable[[], Awaitable[T]]) -> T:
        async def within_limit() -> T:
            return await asyncio.wait_for(start(), 120)

        return self.runner.run(within_limit())

    def request(self, method: str, params: object) -> Any:  # noqa: ANN401
        return self.wait(lambda: self.client.protocol.send_request_async(method, params))

    def close(self) -> None:
        self.request("shutdown", None)
        self.client.exit(None)
        self.wait(self.client.stop)
        assert self.client._server is not None and self.client._server.returncode == 0

    def type(self, text: str, name: str = "k.cl") -> tuple[types.TextDocumentIdentifier, types.Position]:
        uri, lines = uri_of(name), text.partition("‸")[0].split("\n")
        version = self.versions[uri] = self.versions.get(uri, 0) + 1
        text = text.replace("‸", "")
        if version == 1:
            opened = types.TextDocumentItem(uri, "opencl", version, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(opened))
        else:
            changed = types.VersionedTextDocumentIdentifier(version=version, uri=uri)
            change = types.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(types.DidChangeTextDocumentParams(changed, [change]))
        return types.TextDocumentIdentifier(uri), types.Position(len(lines) - 1, len(lines[-1].encode("utf-16le")) // 2)

    def configure(self, **settings: object) -> None:
        self.client.workspace_did_change_configuration(types.DidChangeConfigurationParams({"oxcl": settings}))

    def next_diagnostics(self, name: str = "k.cl") -> list[Any]:
        while True:
            published = self.wait(self.published[uri_of(name)].get)
            if published.version in (None, self.versions[published.uri]):
                return list(published.diagnostics)

    def diagnostics(self, text: str, name: str = "k.cl") -> list[Any]:
        self.type(text, name)
        return self.next_diagnostics(name)

    def hover(self, text: str) -> str:
        hover = self.request("textDocument/hover", types.HoverParams(*self.type(text)))
        return hover.contents.value if hover else ""

    def completions(self, text: str, trigger: str | None = None) -> set[str]:
        context = types.CompletionContext(types.CompletionTriggerKind(2 if trigger else 1), trigger)
        document, position = self.type(text)
        params = types.CompletionParams(text_document=document, position=position, context=context)
        return {item.label for item in self.request("textDocument/completion", params)}

    def definitions(self, text: str) -> list[tuple[str, int, int]]:
        found = self.request("textDocument/definition", types.DefinitionParams(*self.type(text)))
        return [(it.uri, *start(it)) for it in found]

    def hints(self, text: str) -> dict[int, str]:
        everything = types.Range(types.Position(0, 0), types.Position(text.count("\n") + 1, 0))
        hints = self.request("textDocument/inlayHint", types.InlayHintParams(self.type(text)[0], everything))
        return {hint.position.line: hint.label for hint in hints}


Start = Callable[..., Editor]


@pytest.fixture
def start_editor() -> Iterator[Start]:
    editors: list[Editor] = []
    with asyncio.Runner() as runner:

        def start_one(*arguments: str, settings: object = None) -> Editor:
            editors.append(Editor(runner, arguments, settings))
            return editors[-1]

        yield start_one
        for editor in editors:
            editor.close()


@pytest.fixture
def editor(start_editor: Start) -> Editor:
    return start_editor()


def uri_of(name: str) -> str:
    return Path(name).absolute().as_uri()


def start(located: types.Location | types.Diagnostic) -> tuple[int, int]:
    return located.range.start.line, located.range.start.character


def kernel(body: str) -> str:
    return f"kernel void k(global float *out, int n) {{\n{body}\n}}\n"


def test_diagnostics_follow_the_typing(editor: Editor) -> None:
    (error,) = editor.diagnostics(kernel("/* é𝄞 */ *out = mising;").replace("\n", "\r\n"))
    assert (error.severity, error.message) == (1, "undeclared identifier 'mising'")
    assert (start(error), error.range.end.character) == ((1, 17), 23)
    (warning,) = editor.diagnostics(kernel("float sum;\n*out = sum;"))
    assert (warning.severity, warning.code, start(warning)) == (2, "-Wuninitialized", (2, 7))
    assert start(warning.related_information[0].location) == (1, 6)
    assert editor.diagnostics(kernel("*out = n;")) == []


def test_closing_a_document_clears_its_diagnostics(editor: Editor) -> None:
    assert editor.diagnostics("int")
    editor.client.text_document_did_close(
        types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(uri_of("k.cl")))
    )
    assert editor.next_diagnostics() == []


def test_a_half_written_function_leaves_the_others_their_warnings(editor: Editor) -> None:
    found = editor.diagnostics("int f(int a) { int b; return b +; }\nvoid g(void) { int c; }")
    assert [(it.severity, start(it)[0]) for it in found] == [(1, 0), (2, 1)]


def test_diagnostics_name_the_targets_that_give_them(start_editor: Start) -> None:
    editor = start_editor("--target", "sm_90", "--target", "cedar")
    messages = [it.message for it in editor.diagnostics(kernel("*out = (double)n;\n*out = m;"))]
    assert sorted(messages) == ["'double' needs cl_khr_fp64 (for cedar)", "undeclared identifier 'm'"]


def test_settings_choose_the_options(start_editor: Start) -> None:
    editor = start_editor("-DA=1", settings={"options": "-DB=2"})
    assert "OpenCL C 2.0" in editor.diagnostics(kernel("*out = ctz(A + B);"))[0].message
    editor.configure(options="-DB=2 -cl-std=CL3.0", targets=["gfx1100"])
    assert editor.next_diagnostics() == []
    editor.configure(options="-cl-quick")
    assert "unknown option '-cl-quick'" in editor.wait(editor.messages.get)
    assert editor.diagnostics(kernel("*out = ctz(B);")) == []


def test_headers_are_read_from_the_editor_before_the_disk(start_editor: Start) -> None:
    Path("my headers").mkdir()
    Path("my headers/scale.h").write_text("\nfloat scale(float x) { return x * factor; }")
    editor = start_editor("-I", "my headers")
    (error,) = editor.diagnostics("\n\n#include <scale.h>\n" + kernel("*out = scale(n);"))
    assert start(error)[0] == 2 and "scale.h:2: undeclared identifier 'factor'" in error.message
    assert error.related_information[0].location.uri == uri_of("my headers/scale.h")
    editor.type("float scale(float x) { return x * 2; }", "my headers/scale.h")
    assert editor.next_diagnostics() == []


def test_hover_gives_a_builtins_signatures_and_gate(editor: Editor) -> None:
    text = editor.hover(kernel("*out = s‸in(1.0f"))
    assert "float4 sin(float4)" in text and "With `cl_khr_fp64`:\n```c\ndouble sin(double)" in text
    assert "**Not available.** Needs `OpenCL C 2.0 or later`" in editor.hover(kernel("ctz‸"))


def test_hover_gives_declarations(editor: Editor) -> None:
    declarations = """#define AREA(w, h) ((w) * (h))
        typedef struct cell { char tag; float4 mass; } cell;
        enum { RED = 3 };
        float mean(global const float *values, int count) { return 0; }
        """
    for body, expected in [
        ("local int tile[4][8]; ‸tile[0][0] = 1;", "local int tile[4][8]"),
        ("for (short n = 0; ; ) out[‸n]++;", "short n"),
        ("{ short n; } out[‸n] = undeclared;", "int n"),
        ("AR‸EA(1, 2);\n#undef AREA", "#define AREA(w, h) ((w) * (h))"),
        ("*out = AREA(‸n, 2);", "int n"),
        ("cell c; c.ma‸ss.x = 0;", "float4 mass // at byte 16"),
        ("ce‸ll c;", "typedef struct cell cell // 32 bytes, aligned to 16"),
        ("n = R‸ED;", "RED = 3"),
        ("me‸an(", "float mean(global const float *values, int count)"),
        ("n = FLT_‸DIG;", "#define FLT_DIG 6"),
    ]:
        assert editor.hover(declarations + kernel(body)) == f"```c\n{expected}\n```\n"
    assert editor.hover(kernel("n = 1; ‸ ")) == editor.hover(kernel("unkno‸wn")) == ""


def test_completion_offers_what_is_in_scope(editor: Editor) -> None:
    before = '#include "missing.h"\n#define TILE 8\nint helper(int other);\n'
    names = editor.completions(before + kernel("{ int gone; }\nint near;\nif (n) { out[0] = ‸ }\nint later;"))
    assert {"near", "n", "out", "helper", "TILE", "get_global_id", "float4", "CLK_LOCAL_MEM_FENCE", "return"} <= names
    assert not {"gone", "later", "other", "ctz", "queue_t"} & names
    assert "near" in editor.completions("kernel void k(int n) { int near; for (int i = 0; i < ne‸")


def test_completion_offers_members(editor: Editor) -> None:
    record = "struct s { int id; union { float x; int bits; }; };\n"
    assert editor.completions(record + kernel("struct s a, *p = &a;\nif (p->‸"), ">") == {"id", "x", "bits"}
    assert editor.completions(record + kernel("struct ‸")) == {"s"}
    assert editor.completions(kernel("float2 v;\nv.‸\nn = 1;"), ".") == {
        "x",
        "y",
        "s0",
        "s1",
        "lo",
        "hi",
        "even",
        "odd",
    }
    assert editor.completions(kernel("*out = 1.‸"), ".") == editor.completions(kernel("n >‸"), ">") == set()


def test_go_to_definition(editor: Editor) -> None:
    Path("shapes é.h").write_bytes(b"\xef\xbb\xbf#define SIDES 4\r\ntypedef struct { int width; } box;\r\n")
    here, header = uri_of("k.cl"), uri_of("shapes é.h")
    before, after = '#include "shapes é.h"\nint twice(int);\n', "int twice(int a) { return 2 * a; }"
    for body, expected in [
        ("n = tw‸ice(1);", (here, 5, 4)),
        ("int a; ‸a = 1;", (here, 3, 4)),
        ("ou‸t[0] = 1;", (here, 2, 28)),
        ("n = SID‸ES;", (header, 0, 8)),
        ("b‸ox b;", (header, 1, 30)),
        ("box b; b.wi‸dth", (header, 1, 21)),
    ]:
        assert editor.definitions(before + kernel(body) + after) == [expected]
    assert editor.definitions('#include "sha‸pes é.h"') == [(header, 0, 0)]
    assert editor.definitions(kernel("si‸n(1.0f);")) == []


def test_hints_say_how_accesses_and_loops_were_vectorized(start_editor: Start) -> None:
    editor = start_editor("--target", "x86-64-v3")
    source = """kernel void k(global float *out, global const float *x, global const int *at, int n) {
        int i = get_global_id(0);
        float sum = x[at[i]];
        for (int j = 0; j < n; j++)
            sum = sum * sum + x[j];
        out[i] = sum;
    }"""
    hints = editor.hints(source)
    assert hints[0].startswith("groups of 64,1,1: ") and "work-items at once on x86-64-v3" in hints[0]
    assert "this load is gathered" in hints[2] and "this load is contiguous" in hints[2]
    assert "run this loop together" in hints[3]
    assert "this load is shared" in hints[4]
    assert "this store is contiguous" in hints[5]
    assert editor.hints(source + "int") == {}
    editor.configure(local="8,2")
    assert editor.hints(source)[0].startswith("groups of 8,2,1: ")


def test_wrong_requests_get_errors_and_the_server_goes_on(editor: Editor) -> None:
    elsewhere = types.TextDocumentIdentifier(uri_of("closed.cl"))
    with pytest.raises(JsonRpcException, match="is not open"):
        editor.request("textDocument/hover", types.HoverParams(elsewhere, types.Position(0, 0)))
    with pytest.raises(JsonRpcException, match="does not serve"):
        editor.request("textDocument/foldingRange", types.FoldingRangeParams(elsewhere))
    document, _ = editor.type("")
    assert editor.request("textDocument/hover", types.HoverParams(document, types.Position(99, 99))) is None
