#!/usr/bin/env python3
"""Times `oxcl lsp` from a change of a file of 2,000 lines to its diagnostics. It needs pygls.

    ./editor.py path/to/oxcl [--target NAME ...]

The file is the kernels of both suites, repeated under new names. Each change plants an unused variable, and the
diagnostics must name it.
"""

import asyncio
import itertools
import re
import statistics
import sys
import time
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient

LINES = 2000
CHANGES = 50
URI = "file:///bench.cl"


def source() -> str:
    files = itertools.cycle(sorted(Path(__file__).parent.glob("suite*/*.cl")))
    text = ""
    for copy, path in enumerate(files):
        if text.count("\n") >= LINES:
            break
        part = path.read_text()
        # What a file declares begins a line, or closes a typedef.
        declared = r"^(?:#define (\w+)|[^\s/#].*?(\w+)(?:\(|\[.*=| =|;$))"
        names = {"".join(groups) for groups in re.findall(declared, part, re.MULTILINE)} - {"__attribute__"}
        text += re.sub(rf"\b({'|'.join(names)})\b", rf"\1_{copy}", part)
    return text


async def measure(oxcl: str, arguments: list[str], text: str) -> list[float]:
    client = LanguageClient("bench", "1")
    published: asyncio.Queue[types.PublishDiagnosticsParams] = asyncio.Queue()
    client.feature("textDocument/publishDiagnostics")(lambda params: published.put_nowait(params))
    await client.start_io(oxcl, "lsp", *arguments)
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    client.initialized(types.InitializedParams())
    client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(URI, "opencl", 0, "")))
    await published.get()
    times = []
    for version in range(1, CHANGES + 1):
        change = types.TextDocumentContentChangeWholeDocument(f"{text}kernel void last() {{ int spare{version}; }}")
        document = types.VersionedTextDocumentIdentifier(version=version, uri=URI)
        start = time.perf_counter()
        client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        diagnostics = (await published.get()).diagnostics
        times.append(1000 * (time.perf_counter() - start))
        errors = [it.message for it in diagnostics if it.severity == types.DiagnosticSeverity.Error]
        assert not errors, errors
        assert any(f"'spare{version}'" in it.message for it in diagnostics)
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return times


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    text = source()
    times = asyncio.run(measure(sys.argv[1], sys.argv[2:], text))
    print(f"{len(text.splitlines())} lines: median {statistics.median(times):.1f} ms, slowest {max(times):.1f} ms")
