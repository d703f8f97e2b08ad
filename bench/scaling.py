"""Shows how a cold build grows with a program's length: ./on PLATFORM python scaling.py [SHAPE...]

Each cell is a new process, which builds and runs one kernel. It gives the time to the first result, and the peak memory
above that of the process before the build.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
import uuid
from collections.abc import Callable

import numpy as np
import pyopencl as cl

# The functions in front of the kernel, and its body.
Program = tuple[str, str]


def in_a_row(step: Callable[[int], str]) -> Callable[[int], Program]:
    return lambda count: ("", "\n".join(map(step, range(count))))


def nested(count: int) -> Program:
    """Nests of up to 50 branches."""
    nests = (range(first, min(first + 50, count)) for first in range(0, count, 50))
    opening = "if ((v ^ o[g ^ {0}]) % 7) {{ v = v * 3 + {0};".format
    return "", "\n".join("\n".join(map(opening, nest)) + "} else v++;" * len(nest) for nest in nests)


def switch(count: int) -> Program:
    cases = (f"case {i}: v = v * {2 * i + 3} + o[g + {i % 50}]; break;" for i in range(count))
    return "", "switch (o[g] + n) {\n" + "\n".join(cases) + "\n}"


def call_tree(count: int) -> Program:
    """Each function calls two earlier ones, so that inlined the tree would be exponential."""
    function = "uint f{0}(uint v) {{ v = v * {3} + 1; return v & 4 ? f{1}(v >> 1) : f{2}(v) ^ {0}; }}".format
    later = (function(i, max(0, i - 20), max(0, i - 21), 2 * i + 3) for i in range(1, count))
    first = "uint f0(uint v) { return v + 1; }\n"
    return first + "\n".join(later), "".join(f"v += f{i}(v);" for i in range(max(0, count - 20), count))


SHAPES: dict[str, Callable[[int], Program]] = {
    "straight": in_a_row(lambda i: f"v = v * {2 * i + 3} + (v >> {i % 13 + 1}) + o[g + {i % 50}];"),
    "branches": in_a_row(lambda i: f"if (v & {1 << i % 7}) o[g + {i % 50}] = v; else v += o[g ^ {i}];"),
    "loops": in_a_row(lambda i: f"for (int k = 0; k < (v & 3); k++) v += o[g + k] >> {i % 9};"),
    "nested-branches": nested,
    "switch": switch,
    "call-tree": call_tree,
    "barriers": in_a_row(lambda i: f"t[l] = v; SYNC; v += t[l ^ {i % 64}]; SYNC;"),
    "conditional-barriers": in_a_row(lambda i: f"if (n >> {i % 31} & 1) {{ t[l] = v; SYNC; v += t[l ^ 1]; SYNC; }}"),
}


def source(functions: str, body: str) -> str:
    return f"""#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define NONCE_{uuid.uuid4().hex}
{functions}
kernel void k(global uint *o, int n) {{
    local uint t[64];
    int g = get_global_id(0), l = get_local_id(0);
    uint v = l;
    {body}
    o[g] = v;
}}"""


def first_result(queue: cl.CommandQueue, text: str) -> float:
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(1 << 16, np.uint32))
    start = time.perf_counter()
    program = cl.Program(queue.context, text).build(cache_dir=False)  # type: ignore[arg-type]  # False turns it off.
    program.k(queue, (64,), (64,), buffer, np.int32(0)).wait()
    return time.perf_counter() - start


def measure(shape: str, count: int) -> tuple[float, float]:
    """Seconds and MiB."""
    queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
    text = source(*SHAPES[shape](count))
    first_result(queue, source("", ""))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds = first_result(queue, text)
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=f"of {', '.join(SHAPES)}; default: all")
    parser.add_argument("--steps", type=int, nargs="+", default=[100, 1000, 10_000], metavar="N")
    parser.add_argument("--cell", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.shapes) - set(SHAPES):
        parser.error(f"no shape named {', '.join(unknown)}")
    if args.cell:
        print(json.dumps(measure(args.shapes[0], args.steps[0])))
        return
    print(f"{'steps':22}" + "".join(f"{count:20}" for count in args.steps))
    for shape in args.shapes or SHAPES:
        print(f"{shape:22}", end="")
        for count in args.steps:
            command = [sys.executable, __file__, shape, "--cell", "--steps", str(count)]
            seconds, mib = json.loads(subprocess.check_output(command, env=os.environ | {"OXCL_CACHE": "0"}))
            print(f"{seconds:9.2f} s {mib:4.0f} MiB", end="", flush=True)
        print()


if __name__ == "__main__":
    main()
