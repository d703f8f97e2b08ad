"""Puts a workload's case on a device, runs it and reads it back."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyopencl as cl

from workload import Argument, Case, In, InOut, Local, Memory, Out, WrongResult

# A NaN as a float and, twice over, as a double; an unlikely value as anything else.
POISON = 0x7FF5A5A5


def poisoned(memory: Out) -> np.ndarray:
    array = np.empty(memory.shape, memory.dtype)
    array.reshape(-1).view(np.uint32)[:] = POISON
    return array


def count_poison(array: np.ndarray) -> int:
    if array.itemsize == 8:
        return int(np.count_nonzero(array.reshape(-1).view(np.uint64) == np.uint64(POISON << 32 | POISON)))
    return int(np.count_nonzero(array.reshape(-1).view(np.uint32) == POISON))


class Staged:
    """A case whose memory is allocated, written and resident, so that a run is only launches."""

    def __init__(self, queue: cl.CommandQueue, case: Case) -> None:
        self.queue = queue
        self.case = case
        self.objects: dict[Memory, cl.Buffer | cl.Image] = {}
        self.arguments = [[self._argument(arg) for arg in launch.args] for launch in case.launches]

    def run(self, kernels: Mapping[str, cl.Kernel]) -> float:
        """Milliseconds of wall clock to set arguments, enqueue every launch and finish."""
        start = time.perf_counter()
        for launch, arguments in zip(self.case.launches, self.arguments, strict=True):
            kernel = kernels[launch.kernel]
            for index, value in enumerate(arguments):
                kernel.set_arg(index, value)  # type: ignore[arg-type]  # The stubs leave out LocalMemory.
            cl.enqueue_nd_range_kernel(self.queue, kernel, launch.global_size, launch.local_size)
        self.queue.finish()
        return (time.perf_counter() - start) * 1e3

    def reset(self) -> None:
        """Poisons the outputs again and restores what is updated in place."""
        for memory in self.objects:
            if not isinstance(memory, In):
                self._write(memory, self._initial(memory))

    def check(self) -> None:
        self.case.check(self._read)

    def release(self) -> None:
        for device_object in self.objects.values():
            device_object.release()

    def _argument(self, arg: Argument) -> cl.Buffer | cl.Image | cl.LocalMemory | np.generic:
        if isinstance(arg, Memory):
            if arg not in self.objects:
                data = self._initial(arg)
                self.objects[arg] = self._allocate(arg, data)
                self._write(arg, data)
            return self.objects[arg]
        if isinstance(arg, Local):
            return cl.LocalMemory(arg.nbytes)
        if isinstance(arg, np.generic):
            return arg
        return np.int32(arg) if isinstance(arg, int) else np.float32(arg)

    @staticmethod
    def _initial(memory: Memory) -> np.ndarray:
        return poisoned(memory) if isinstance(memory, Out) else np.ascontiguousarray(memory.data)

    def _allocate(self, memory: Memory, data: np.ndarray) -> cl.Buffer | cl.Image:
        flags = cl.mem_flags.READ_ONLY if isinstance(memory, In) else cl.mem_flags.READ_WRITE
        if isinstance(memory, InOut) or not memory.image:
            return cl.Buffer(self.queue.context, flags, data.nbytes)
        rgba8 = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNORM_INT8)
        return cl.create_image(self.queue.context, flags, rgba8, shape=(data.shape[1], data.shape[0]))

    def _whole(self, memory: Memory) -> dict[str, Any]:
        """The keywords with which enqueue_copy moves a whole object."""
        target = self.objects[memory]
        if isinstance(target, cl.Image):
            return {"origin": (0, 0), "region": (target.width, target.height)}
        return {}

    def _write(self, memory: Memory, data: np.ndarray) -> None:
        cl.enqueue_copy(self.queue, self.objects[memory], data, **self._whole(memory))
        self.queue.finish()

    def _read(self, memory: InOut | Out) -> np.ndarray:
        data = poisoned(memory) if isinstance(memory, Out) else np.zeros_like(memory.data)
        cl.enqueue_copy(self.queue, data, self.objects[memory], **self._whole(memory))
        if isinstance(memory, Out) and (left := count_poison(data)):
            raise WrongResult(f"{left} output words were never written")
        return data
