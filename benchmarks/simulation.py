"""The parts of tests/helpers/simulation.py that the replays import from here."""

from tests.helpers.simulation import Simulation, covered, error, width

__all__ = ["Simulation", "covered", "error", "width"]
