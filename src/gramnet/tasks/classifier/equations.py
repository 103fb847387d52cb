"""Roa and Nino's learning rule: its error, how far back that travels, and a compiled CPU kernel.

The kernel makes the updates that autograd would, one sentence at a time: the forward pass, then
the paper's equations 4 and 5.
"""

import numpy as np
import torch
from torch import Tensor

from gramnet.kernels import kernel
from gramnet.nn.cells import ElmanCell
from gramnet.tasks.classifier.data import LabelledSequences

HIGH_TARGET, LOW_TARGET = 0.9, 0.1


def output_units(labels: np.ndarray, count: int) -> np.ndarray:
    """The unit that should be the most active for each label, of `count`: see `Network`."""
    return count - 1 - np.asarray(labels, np.int64)


def squared_error(potentials: Tensor, outputs: Tensor) -> Tensor:
    """Equations 1-3 for each sentence. Only its last step has a target: its own of `outputs`."""
    units = torch.arange(potentials.shape[1], device=outputs.device)
    wanted = (outputs[:, None] == units).to(potentials.dtype)
    targets = LOW_TARGET + (HIGH_TARGET - LOW_TARGET) * wanted
    return 0.5 * (targets - potentials.sigmoid()).square().sum(dim=1)


def first_trained_step(lengths: Tensor, h: int, h_prime: int) -> Tensor:
    """The earliest step, from 0, that BPTT(h, h') reaches (Williams and Peng 1990).

    It runs after every h' steps and at the end, and looks h - h' steps behind the newest chunk.
    The only error is at the last step, so only the last run changes anything.
    """
    last_chunk = (lengths - 1) // h_prime * h_prime
    return (last_chunk - (h - h_prime)).clamp(min=0)


def kernel_epochs(
    cell: ElmanCell,
    readout: torch.nn.Linear,
    sentences: LabelledSequences,
    first_steps: np.ndarray,  # [sentences] where backpropagation stops
    orders: np.ndarray,  # [epochs, sentences]
    rates: list[float],  # [epochs]
) -> np.ndarray:
    """Update the parameters in place. Return each epoch's E_avg and accuracy, [epochs, 2]."""
    with torch.no_grad():
        # One row for each source of a hidden unit, so that the inner loops run along memory.
        sources = (cell.input.weight.T, cell.recurrent.weight.T, cell.input.bias[None])
        weights = torch.cat(sources).contiguous()
        figures = _epochs(
            weights.numpy(),
            readout.weight.detach().numpy(),
            readout.bias.detach().numpy(),
            sentences.sequences.values.astype(weights.numpy().dtype, copy=False),
            sentences.sequences.offsets,
            output_units(sentences.labels, readout.out_features),
            first_steps,
            orders,
            torch.tensor(rates, dtype=weights.dtype).numpy(),
        )
        for source, rows in zip(sources, weights.split([len(s) for s in sources]), strict=True):
            source.copy_(rows)
    return figures


@kernel
def _epochs(
    weights: np.ndarray,  # [features + units + 1, units]
    readout: np.ndarray,  # [outputs, units]
    readout_bias: np.ndarray,
    inputs: np.ndarray,  # [steps, features]
    offsets: np.ndarray,
    wanted: np.ndarray,  # [sentences] output units
    first_steps: np.ndarray,
    orders: np.ndarray,
    rates: np.ndarray,
) -> np.ndarray:
    real = weights.dtype.type
    one = real(1)
    features, units = np.uint64(inputs.shape[1]), np.uint64(weights.shape[1])
    bias = features + units
    longest = np.max(offsets[1:] - offsets[:-1])
    states = np.zeros((longest + 1, weights.shape[1]), weights.dtype)  # Row 0 is the start state.
    deltas = np.zeros_like(states)
    outputs, output_deltas = np.zeros_like(readout_bias), np.zeros_like(readout_bias)
    figures = np.zeros((len(orders), 2))
    for epoch in range(len(orders)):
        rate = rates[epoch]
        for sentence in orders[epoch]:
            begin, length = offsets[sentence], offsets[sentence + 1] - offsets[sentence]
            for n in range(1, length + 1):
                for j in range(units):
                    states[n, j] = weights[bias, j]
                for i in range(features):
                    value = inputs[begin + n - 1, i]
                    if value != 0:
                        for j in range(units):
                            states[n, j] += value * weights[i, j]
                if n > 1:
                    for i in range(units):
                        value = states[n - 1, i]
                        for j in range(units):
                            states[n, j] += value * weights[features + i, j]
                for j in range(units):
                    states[n, j] = one / (one + np.exp(-states[n, j]))

            for k in range(len(outputs)):  # equations 1-3, and the first case of 4
                potential = readout_bias[k]
                for j in range(units):
                    potential += readout[k, j] * states[length, j]
                outputs[k] = one / (one + np.exp(-potential))
                target = real(HIGH_TARGET if k == wanted[sentence] else LOW_TARGET)
                error = target - outputs[k]
                figures[epoch, 0] += 0.5 * error * error
                output_deltas[k] = rate * error * outputs[k] * (one - outputs[k])  # times η
            figures[epoch, 1] += outputs.argmax() == wanted[sentence]

            first = first_steps[sentence] + 1
            for j in range(units):  # equation 4, second case
                pull = readout[0, j] * output_deltas[0] + readout[1, j] * output_deltas[1]
                for k in range(2, len(outputs)):
                    pull += readout[k, j] * output_deltas[k]
                deltas[length, j] = pull * states[length, j] * (one - states[length, j])
            for n in range(length - 1, first - 1, -1):  # equation 4, third case
                for i in range(units):
                    pull = real(0)
                    for j in range(units):
                        pull += weights[features + i, j] * deltas[n + 1, j]
                    deltas[n, i] = pull * states[n, i] * (one - states[n, i])

            for k in range(len(outputs)):  # equation 5
                readout_bias[k] += output_deltas[k]
                for j in range(units):
                    readout[k, j] += output_deltas[k] * states[length, j]
            for n in range(first, length + 1):
                for j in range(units):
                    weights[bias, j] += deltas[n, j]
                for i in range(features):
                    value = inputs[begin + n - 1, i]
                    if value != 0:
                        for j in range(units):
                            weights[i, j] += value * deltas[n, j]
                if n > 1:
                    for i in range(units):
                        value = states[n - 1, i]
                        for j in range(units):
                            weights[features + i, j] += value * deltas[n, j]
    return figures / orders.shape[1]
