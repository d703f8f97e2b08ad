"""Heat flow on a grid whose rows are shared among MPI ranks, each with its own OpenCL device.

    mpirun -n 2 oxcl exec -- python halo_exchange.py RESULT.npy

Every step, each rank sends its first and last rows to its neighbours, and runs one kernel.
"""

import sys

import numpy as np
import pyopencl as cl
from mpi4py import MPI

ROWS, COLUMNS, STEPS = 301, 256, 100

SOURCE = """
kernel void diffuse(global const float *old, global float *new) {
    int x = get_global_id(0), width = get_global_size(0);
    int i = (get_global_id(1) + 1) * width + x;
    float sides = (x > 0 ? old[i - 1] : 0) + (x < width - 1 ? old[i + 1] : 0);
    new[i] = 0.2f * (old[i] + sides + old[i - width] + old[i + width]);
}
"""


def device_of_rank(world: MPI.Intracomm) -> cl.Device:
    """The ranks of one machine take its GPUs in turn, or its CPU if it has none."""
    devices = cl.get_platforms()[0].get_devices()
    choices = [device for device in devices if device.type & cl.device_type.GPU] or devices
    return choices[world.Split_type(MPI.COMM_TYPE_SHARED).rank % len(choices)]


def exchange(world: MPI.Intracomm, queue: cl.CommandQueue, grid: cl.Buffer, rows: int) -> None:
    """Fills the halo: row 0 and row `rows + 1`. At the ends of the whole grid it stays cold."""
    above = world.rank - 1 if world.rank > 0 else MPI.PROC_NULL
    below = world.rank + 1 if world.rank + 1 < world.size else MPI.PROC_NULL
    for edge, receiver, halo, sender in (1, above, rows + 1, below), (rows, below, 0, above):
        sent, received = np.zeros((2, COLUMNS), np.float32)
        cl.enqueue_copy(queue, sent, grid, src_offset=edge * sent.nbytes)
        world.Sendrecv(sent, receiver, recvbuf=received, source=sender)
        cl.enqueue_copy(queue, grid, received, dst_offset=halo * received.nbytes)


def main() -> None:
    world = MPI.COMM_WORLD
    device = device_of_rank(world)
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    kernel = cl.Kernel(cl.Program(context, SOURCE).build(), "diffuse")

    whole = np.random.default_rng(0).random((ROWS, COLUMNS), np.float32)
    band = np.pad(np.array_split(whole, world.size)[world.rank], ((1, 1), (0, 0)))
    rows = len(band) - 2
    print(f"rank {world.rank}: {rows} rows on {device.name}, {device.max_compute_units} compute units")

    old, new = (cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=band) for _ in range(2))
    for _ in range(STEPS):
        exchange(world, queue, old, rows)
        kernel(queue, (COLUMNS, rows), None, old, new)
        old, new = new, old
    cl.enqueue_copy(queue, band, old)

    if bands := world.gather(band[1:-1]):
        np.save(sys.argv[1], np.vstack(bands))


if __name__ == "__main__":
    main()
