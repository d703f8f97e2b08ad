"""Times tinygrad's training steps of a small convolutional net: DEV=CL ../on pocl python training.py [STEPS [BATCH]]"""

import sys
import time

from tinygrad import Tensor, TinyJit, nn
from tinygrad.helpers import Context

STEPS = int(sys.argv[1]) if sys.argv[1:] else 12
BATCH = int(sys.argv[2]) if sys.argv[2:] else 64


def main() -> None:
    start = time.perf_counter()
    Tensor.manual_seed(1)
    first, second, last = nn.Conv2d(1, 16, 5), nn.Conv2d(16, 32, 3), nn.Linear(800, 10)
    optimizer = nn.optim.SGD(nn.state.get_parameters([first, second, last]), lr=0.05)
    images, labels = Tensor.rand(BATCH, 1, 28, 28).realize(), Tensor.randint(BATCH, high=10).realize()

    def step() -> Tensor:
        optimizer.zero_grad()
        features = second(first(images).relu().max_pool2d()).relu().max_pool2d()
        loss = last(features.flatten(1)).sparse_categorical_crossentropy(labels).backward()
        return loss.realize(*optimizer.schedule_step())

    jitted = TinyJit(step)
    times: list[float] = []
    with Context(TRAINING=1):
        for _ in range(STEPS):
            loss = jitted().item()
            times.append((time.perf_counter() - start) * 1e3)
            start = time.perf_counter()
    print(f"first_ms {times[0]:.0f}  steady_ms {min(times):.4g}  loss {loss:.4f}")


if __name__ == "__main__":
    main()
