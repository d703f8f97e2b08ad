"""A SYCL client: dpnp's array kernels, which DPC++ compiled to SPIR-V, beside NumPy.

It loads `dpnp.tensor` without the rest of dpnp, which would need two gigabytes of oneMKL.
"""

import importlib
import importlib.util
import sys

import dpctl
import numpy as np

specification = importlib.util.find_spec("dpnp")
assert specification
sys.modules["dpnp"] = importlib.util.module_from_spec(specification)
tensor = importlib.import_module("dpnp.tensor")

device = dpctl.SyclDevice(f"opencl:{sys.argv[1]}")
assert device.sycl_platform.name == "oxcl"
rng = np.random.default_rng(1)
inputs = {"x": rng.random((70, 131)), "i": rng.integers(-99, 99, 5003), "k": rng.integers(0, 70, 40)}

for usm_type, expression in [
    ("device", "xp.sin(x) * x.T.T[::-1] + 2"),
    ("host", "xp.astype(i, xp.int8) // 3"),
    ("shared", "xp.sum(x)"),
    ("device", "xp.prod(x + 0.5, axis=1)"),
    ("device", "xp.argmax(x, axis=0)"),
    ("device", "xp.cumulative_sum(i)"),
    ("device", "xp.sort(i)"),
    ("device", "xp.argsort(x, stable=True)"),
    ("device", "i[i > 0]"),
    ("device", "xp.take(x, k, axis=0)"),
]:
    arrays = {name: tensor.asarray(array, device=device, usm_type=usm_type) for name, array in inputs.items()}
    found = tensor.asnumpy(eval(expression, {"xp": tensor, **arrays}))
    np.testing.assert_allclose(found, eval(expression, {"xp": np, **inputs}), rtol=1e-12, err_msg=expression)
    print(expression, flush=True)
