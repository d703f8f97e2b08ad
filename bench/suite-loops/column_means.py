from workload import Case, In, Launch, Out, Read, Rng, expect, uniform

SIZES = {"small": (64, 200), "cpu": (6000, 4000), "gpu": (8000, 60_000)}


def make(rng: Rng, rows: int, columns: int) -> Case:
    table, weights, means = uniform(rng, (rows, columns), 0, 1), uniform(rng, rows, 0, 1), Out(columns)

    def check(read: Read) -> None:
        expect(read(means), weights @ table / rows, rtol=1e-3)

    return Case([Launch("column_means", (columns,), (64,), [rows, columns, In(table), In(weights), means])], check)
