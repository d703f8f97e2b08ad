"""Runs bugs that span commands, or with the argument `fixed` their corrected twins. Kernels are named after cases."""

import contextlib
import ctypes
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl

SOURCE = """kernel void NAME(global int *to, global const int *from) {
    int i = get_global_id(0);
    to[i] = from[i] + 1;
}"""
COARSE = cl.svm_mem_flags.READ_WRITE
Memory = cl.Buffer | cl.SVMPointer
Case = Callable[["Lab", bool], object]
CASES: dict[str, tuple[str, Case]] = {}


class Lab:
    """Buffers of 64 ints: `a` and `b` are written, and `blank` is not."""

    def __init__(self, name: str) -> None:
        self.context = cl.Context(cl.get_platforms()[0].get_devices())
        self.queue, self.host, self.name = cl.CommandQueue(self.context), np.zeros(64, "i4"), name
        self.a, self.b = (cl.Buffer(self.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=self.host) for _ in "ab")
        self.blank = cl.Buffer(self.context, 0, 256)
        self.kernel = self.build(SOURCE)

    def build(self, source: str) -> cl.Kernel:
        return cl.Kernel(cl.Program(self.context, source).build(f"-cl-std=CL3.0 -DNAME={self.name}"), self.name)

    def add(
        self,
        to: Memory,
        source: Memory,
        queue: cl.CommandQueue | None = None,
        size: int = 64,
        start: int = 0,
        wait_for: list[cl.Event] | None = None,
    ) -> cl.Event:
        self.kernel.set_args(to, source)
        return cl.enqueue_nd_range_kernel(queue or self.queue, self.kernel, (size,), None, (start,), wait_for)

    def queues(self) -> tuple[cl.CommandQueue, cl.CommandQueue]:
        return self.queue, cl.CommandQueue(self.context)

    def svm(self) -> cl.SVMAllocation:
        allocation = cl.SVMAllocation(self.context, 256, 0, COARSE)
        cl.enqueue_copy(self.queue, allocation, self.host)
        return allocation


def finds(kind: str) -> Callable[[Case], None]:
    return lambda case: CASES.update({case.__name__: (kind, case)})


@finds("uninitialized-read")
def written_by_half(lab: Lab, fixed: bool) -> None:
    lab.add(lab.blank, lab.a, size=64 if fixed else 63)
    lab.add(lab.b, lab.blank)


@finds("uninitialized-read")
def accumulated(lab: Lab, fixed: bool) -> None:
    if fixed:
        cl.enqueue_fill_buffer(lab.queue, lab.blank, np.zeros(1, "i4"), 0, 256)
    lab.add(lab.blank, lab.blank)


@finds("uninitialized-read")
def copied_from_nothing(lab: Lab, fixed: bool) -> None:
    cl.enqueue_copy(lab.queue, lab.blank, lab.host[:32])
    cl.enqueue_copy(lab.queue, lab.a, lab.blank)
    lab.add(lab.b, lab.a, size=32 if fixed else 33)


@finds("uninitialized-read")
def mapped_only_to_read(lab: Lab, fixed: bool) -> None:
    flags = cl.map_flags.WRITE if fixed else cl.map_flags.READ
    view: Any = cl.enqueue_map_buffer(lab.queue, lab.blank, flags, 0, (64,), lab.host.dtype)[0]
    view.base.release(lab.queue)
    lab.add(lab.b, lab.blank)


@finds("uninitialized-read")
def counter_never_cleared(lab: Lab, fixed: bool) -> None:
    update = "atomic_xchg(x, 1)" if fixed else "atomic_inc(x)"
    lab.build(f"kernel void NAME(global int *x) {{ {update}; }}")(lab.queue, (4,), None, lab.blank)


@finds("use-after-release")
def pointer_in_memory(lab: Lab, fixed: bool) -> None:
    allocation = lab.svm()
    link = cl.Buffer(lab.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.array([allocation.svm_ptr], "u8"))
    if not fixed:
        allocation.release()
    # This would take its place, were it not kept.
    other = lab.svm()
    lab.build("kernel void NAME(global long *p) { *(global int *)*p = 1; }")(lab.queue, (1,), None, link).wait()
    other.release()


@finds("use-after-release")
def dangling_argument(lab: Lab, fixed: bool) -> None:
    allocation = lab.svm()
    alias = np.ctypeslib.as_array((ctypes.c_int * 64).from_address(allocation.svm_ptr))
    if not fixed:
        allocation.release()
    lab.add(lab.a, cl.SVM(alias)).wait()


@finds("use-after-release")
def released_after_it_was_set(lab: Lab, fixed: bool) -> None:
    lab.kernel.set_args(lab.a, lab.b)
    if not fixed:
        lab.b.release()
    with contextlib.suppress(cl.LogicError):
        cl.enqueue_nd_range_kernel(lab.queue, lab.kernel, (64,), None)


@finds("use-after-release")
def freed_before_the_launch_ran(lab: Lab, fixed: bool) -> None:
    allocation, gate = lab.svm(), cl.UserEvent(lab.context)
    lab.add(lab.a, allocation, wait_for=[gate])
    allocation.enqueue_release(lab.queue) if fixed else allocation.release()
    gate.set_status(0)


@finds("command-race")
def two_queues(lab: Lab, fixed: bool) -> None:
    first, second = lab.queues()
    done = lab.add(lab.a, lab.b, first)
    lab.add(lab.blank, lab.a, second, wait_for=[done] if fixed else None).wait()


@finds("command-race")
def overwritten_while_read(lab: Lab, fixed: bool) -> None:
    first, second = lab.queues()
    done = lab.add(lab.blank, lab.a, first, size=32)
    first.flush()
    done.wait() if fixed else time.sleep(0.5)
    lab.add(lab.a, lab.b, second).wait()


@finds("command-race")
def halves_that_overlap(lab: Lab, fixed: bool) -> None:
    first, second = lab.queues()
    lab.add(lab.a, lab.a, first, size=32 if fixed else 33)
    lab.add(lab.a, lab.a, second, size=32, start=32).wait()


@finds("command-race")
def out_of_order(lab: Lab, fixed: bool) -> None:
    queue = cl.CommandQueue(lab.context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
    lab.add(lab.a, lab.b, queue)
    cl.enqueue_barrier(queue) if fixed else cl.enqueue_marker(queue)
    lab.add(lab.b, lab.a, queue)
    queue.finish()


@finds("command-race")
def read_on_another_queue(lab: Lab, fixed: bool) -> None:
    first, second = lab.queues()
    lab.add(lab.a, lab.b, first)
    first.finish() if fixed else first.flush()
    cl.enqueue_copy(second, lab.host, lab.a)


@finds("command-race")
def user_event_set_too_soon(lab: Lab, fixed: bool) -> None:
    (first, second), gate = lab.queues(), cl.UserEvent(lab.context)
    last = lab.add(lab.b, lab.a, second, wait_for=[gate])
    done = lab.add(lab.a, lab.b, first)
    if fixed:
        done.wait()
    gate.set_status(0)
    last.wait()


@finds("host-race")
def still_mapped(lab: Lab, fixed: bool) -> None:
    flags = cl.map_flags.READ if fixed else cl.map_flags.WRITE
    view: Any = cl.enqueue_map_buffer(lab.queue, lab.b, flags, 0, (64,), lab.host.dtype)[0]
    lab.add(lab.a, lab.b).wait()
    view.base.release(lab.queue)


@finds("host-race")
def shared_array_changed_early(lab: Lab, fixed: bool) -> None:
    shared = cl.fsvm_empty(lab.context, 64, np.dtype("i4"))
    shared[:] = 0
    # Even on a busy machine the write comes first, since the launch waits behind a build.
    lab.build("kernel void NAME(global float *x) { *x = tgamma(*x); }")(lab.queue, (1,), None, lab.b)
    cl.enqueue_copy(lab.queue, cl.SVM(shared[:4]), np.ones(4, "i4"), is_blocking=False)
    lab.add(lab.a, cl.SVM(shared), size=32)
    shared[32 if fixed else 31] = 5
    lab.queue.finish()


if __name__ == "__main__":
    for name, (_, case) in CASES.items():
        lab = Lab(name)
        case(lab, sys.argv[1:] == ["fixed"])
        lab.queue.finish()
