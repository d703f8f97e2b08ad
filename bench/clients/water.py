"""Times OpenMM's simulation of a box of water with PME: ../on pocl python water.py [STEPS [NANOMETRES]]"""

import sys
import time

import openmm
from openmm import app, unit

STEPS = int(sys.argv[1]) if sys.argv[1:] else 20
SIDE = float(sys.argv[2]) if sys.argv[2:] else 3


def main() -> None:
    field = app.ForceField("tip3p.xml")
    box = app.Modeller(app.Topology(), [])
    box.addSolvent(field, boxSize=openmm.Vec3(SIDE, SIDE, SIDE))
    system = field.createSystem(box.topology, nonbondedMethod=app.PME, nonbondedCutoff=0.9)

    start = time.perf_counter()
    integrator = openmm.VerletIntegrator(0.001)
    context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName("OpenCL"))
    context.setPositions(box.positions)
    times: list[float] = []
    for steps in 1, STEPS, STEPS, STEPS:
        integrator.step(steps)
        energy = context.getState(getEnergy=True).getPotentialEnergy()
        times.append((time.perf_counter() - start) * 1e3 / steps)
        start = time.perf_counter()
    kilojoules = energy.value_in_unit(unit.kilojoule_per_mole)
    print(f"first_ms {times[0]:.0f}  steady_ms {min(times):.4g}  energy {kilojoules:.0f}")


if __name__ == "__main__":
    main()
