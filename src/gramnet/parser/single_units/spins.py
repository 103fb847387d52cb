"""A machine in the paper's form: outputs of -1 and +1, weights and thresholds (equations 2, 3)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array, diags_array, triu

from gramnet.errors import InputError
from gramnet.grammar.trees import Tree
from gramnet.parser.single_units.machine import BoltzmannMachine
from gramnet.parser.single_units.network import ClampedNetwork
from gramnet.phrasing import counted

if TYPE_CHECKING:
    import dimod
    import networkx

MAX_WEIGHTS = 20_000_000


@dataclass(frozen=True, eq=False)
class SpinNetwork:
    """E(s) = offset - s @ weights @ s / 2 + thresholds @ s, with each s -1 or +1.

    It holds one sentence's free units: the clamped ones are folded into the thresholds.
    """

    names: tuple[str, ...]
    weights: csr_array  # symmetric, with a zero diagonal
    thresholds: np.ndarray
    offset: float
    _clamped: ClampedNetwork = field(repr=False)

    def to_networkx(self) -> "networkx.Graph":
        """Nodes have a `threshold`, and edges a `weight`."""
        import networkx

        graph = networkx.from_scipy_sparse_array(self.weights)
        networkx.set_node_attributes(graph, dict(enumerate(self.thresholds.tolist())), "threshold")
        return networkx.relabel_nodes(graph, dict(enumerate(self.names)))

    def to_dimod(self) -> "dimod.BinaryQuadraticModel":
        """With the same energies, and the units' names as its variables."""
        try:
            import dimod
        except ImportError as error:
            raise InputError("dimod is not installed: pip install 'gramnet[dimod]'") from error
        upper = triu(self.weights, format="coo")
        return dimod.BinaryQuadraticModel.from_numpy_vectors(
            self.thresholds,
            (upper.row, upper.col, -upper.data),
            self.offset,
            dimod.SPIN,
            variable_order=self.names,
        )

    def tree(self, outputs: Mapping[str, int] | Sequence[int] | np.ndarray) -> Tree | None:
        """The tree in another sampler's state, by name or in order; None if it breaks a rule.

        A row of a dimod SampleSet is read by name: its `sample`, or the row itself from `data()`.
        """
        on = self._in_order(outputs) > 0
        if on.shape != (len(self.names),):
            wanted = counted(len(self.names), "output")
            raise InputError(f"a state has {wanted}, not the shape {on.shape}")
        return None if self._clamped.machine.penalty(on) else self._clamped.tree(on)

    def _in_order(self, outputs: Any) -> np.ndarray:
        """The outputs in the order of `names`."""
        if isinstance(getattr(outputs, "sample", None), Mapping):
            outputs = outputs.sample
        if hasattr(outputs, "keys"):  # A pandas row is no Mapping, but it has names too.
            keys = set(outputs.keys())
            if missing := [name for name in self.names if name not in keys]:
                if isinstance(outputs, Mapping) or not keys.isdisjoint(self.names):
                    raise InputError(f"the state has no output for the unit {missing[0]}")
            else:
                outputs = [outputs[name] for name in self.names]
        elif _is_from_a_sample_set(outputs):
            raise InputError(
                "a SampleSet's record has its variables in an order of its own; "
                "give a sample with its names, such as samples.first.sample"
            )
        try:
            return np.asarray(outputs, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"a state is numbers, by name or in order: {error}") from error


def _is_from_a_sample_set(outputs: object) -> bool:
    """Whether an array is a view of a dimod SampleSet's record."""
    while (outputs := getattr(outputs, "base", None)) is not None:
        if "sample" in (getattr(getattr(outputs, "dtype", None), "names", None) or ()):
            return True
    return False


def spin_network(clamped: ClampedNetwork, cost_of_a_tree: float | None) -> SpinNetwork:
    """Made so stiff that its lowest state is the likeliest tree. Any tree's cost will serve."""
    machine, stiffness = clamped.machine, clamped.holding_price + clamped.tilt
    if clamped.is_weighted and cost_of_a_tree is not None:
        # One defect must cost more than it could ever save.
        least = machine.bias.clip(max=0).sum() + machine.couplings.clip(max=0).sum()
        stiffness += cost_of_a_tree - least
    form = spin_form(clamped.tilted(weighted=True), stiffness)
    return SpinNetwork(clamped.unit_names(), *form, clamped)


def constraint_matrix(machine: BoltzmannMachine) -> csr_array:
    """[constraints, units]: the signs."""
    units, slots = np.nonzero(machine.signs)
    entries = machine.signs[units, slots].astype(float), (machine.constraints[units, slots], units)
    return csr_array(entries, shape=(len(machine.offsets), machine.size))


def spin_form(machine: BoltzmannMachine, stiffness: float) -> tuple[csr_array, np.ndarray, float]:
    """Multiply the squares out, and put (1 + s) / 2 for each 0/1 unit."""
    matrix, offsets = constraint_matrix(machine), machine.offsets.astype(float)
    if np.square(np.diff(matrix.indptr).astype(float)).sum() / 2 > MAX_WEIGHTS:
        raise InputError(f"the export would pass the limit of {MAX_WEIGHTS:,} weights; prune it")
    squares = matrix.T @ matrix
    linear = machine.bias + stiffness * (2 * offsets @ matrix + squares.diagonal())
    units, others, couplings = machine.links
    quadratic = 2 * stiffness * (squares - diags_array(squares.diagonal()))
    quadratic += csr_array((couplings, (units, others)), shape=quadratic.shape)
    quadratic.eliminate_zeros()
    constant = machine.constant + stiffness * offsets @ offsets
    return (
        csr_array(-quadratic / 4),
        linear / 2 + quadratic.sum(axis=1) / 4,
        float(constant + linear.sum() / 2 + quadratic.sum() / 8),
    )
