"""Shows how cold build time grows with a kernel's length: ./on PLATFORM python scaling.py"""

import time
import uuid
from collections.abc import Callable

import numpy as np
import pyopencl as cl

COUNTS = 10, 100, 1000

STEPS: dict[str, Callable[[int], str]] = {
    "arithmetic": lambda i: f"v = v * {2 * i + 3} + (v >> {i % 13 + 1}) + o[g + {i % 50}];",
    "branches": lambda i: f"if (v & {1 << i % 7}) o[g + {i % 50}] = v; else v += o[g ^ {i}];",
    "loops": lambda i: f"for (int k = 0; k < (v & 3); k++) v += o[g + k] >> {i % 9};",
    "barriers": lambda i: f"t[l] = v; SYNC; v += t[l ^ {i % 64}]; SYNC;",
    "conditional barriers": lambda i: f"if (n >> {i % 31} & 1) {{ t[l] = v; SYNC; v += t[l ^ 1]; }}",
}


def first_result_ms(queue: cl.CommandQueue, body: str) -> float:
    source = f"""#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
        #define NONCE_{uuid.uuid4().hex}
        kernel void k(global uint *o, int n) {{
            local uint t[64];
            int g = get_global_id(0), l = get_local_id(0);
            uint v = l;
            {body}
            o[g] = v;
        }}"""
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(4096, np.uint32))
    start = time.perf_counter()
    program = cl.Program(queue.context, source).build(cache_dir=False)  # type: ignore[arg-type]  # False turns it off.
    program.k(queue, (64,), (64,), buffer, np.int32(0)).wait()
    return (time.perf_counter() - start) * 1e3


def main() -> None:
    queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
    first_result_ms(queue, "")
    print(f"{'steps':22}" + "".join(f"{count:10}" for count in COUNTS))
    for name, step in STEPS.items():
        times = [first_result_ms(queue, "\n".join(map(step, range(count)))) for count in COUNTS]
        print(f"{name:22}" + "".join(f"{ms:7.0f} ms" for ms in times), flush=True)


if __name__ == "__main__":
    main()
