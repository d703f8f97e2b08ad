"""Times OpenMM's simulation of a box of water with PME: ../on pocl python water.py"""

import time

import openmm
from openmm import app, unit

STEPS = 20


def main() -> None:
    field = app.ForceField("tip3p.xml")
    box = app.Modeller(app.Topology(), [])
    box.addSolvent(field, boxSize=openmm.Vec3(3, 3, 3))
    system = field.createSystem(box.topology, nonbondedMethod=app.PME, nonbondedCutoff=0.9)

    start = time.perf_counter()
    integrator = openmm.VerletIntegrator(0.001)
    context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName("OpenCL"))
    context.setPositions(box.positions)
    times: list[float] = []
    for steps in 1, STEPS, STEPS:
        integrator.step(steps)
        energy = context.getState(getEnergy=True).getPotentialEnergy()
        times.append((time.perf_counter() - start) * 1e3 / steps)
        start = time.perf_counter()
    kilojoules = energy.value_in_unit(unit.kilojoule_per_mole)
    print(f"first_ms {times[0]:.0f}  steady_ms {min(times):.1f}  energy {kilojoules:.0f}")


if __name__ == "__main__":
    main()
