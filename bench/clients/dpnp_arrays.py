"""Times twelve array operations of dpnp, a SYCL library, and checks each against NumPy.

pip install dpctl dpnp
LD_LIBRARY_PATH=$VIRTUAL_ENV/lib ./on intel python clients/dpnp_arrays.py
"""

import statistics
import time

import dpnp
import numpy as np

OPERATIONS = [
    "x + y",
    "x * y.T",
    "xp.sin(x)",
    "xp.exp(x)",
    "xp.where(x > y, x, y)",
    "xp.sum(x)",
    "xp.sum(x, axis=0)",
    "xp.argmax(x, axis=1)",
    "xp.cumsum(i)",
    "xp.sort(i[: 1 << 19])",
    "i[i > 500]",
    "xp.take(i, i)",
]

rng = np.random.default_rng(1)
inputs = {name: rng.random((2048, 2048), np.float32) for name in "xy"}
inputs["i"] = rng.integers(0, 1000, 1 << 22, np.int32)
names = {"xp": dpnp} | {name: dpnp.asarray(array) for name, array in inputs.items()}

bests = []
for operation in OPERATIONS:
    expected = eval(operation, {"xp": np} | inputs)
    np.testing.assert_allclose(eval(operation, names).asnumpy(), expected, rtol=1e-3, err_msg=operation)
    times = []
    for _ in range(7):
        start = time.perf_counter()
        eval(operation, names).sycl_queue.wait()
        times.append(1e3 * (time.perf_counter() - start))
    bests.append(min(times))
    print(f"{operation:24} {bests[-1]:8.2f} ms")
print(f"{'geometric mean':24} {statistics.geometric_mean(bests):8.2f} ms")
