"""LSTMs that equal Keras's own, with all that does not depend on the previous step taken out of the loop."""

from typing import Any, ClassVar, Literal

import kmm
from kmm.toolkit.layers import keras, ops
from kmm.toolkit.settings import Rate, Size


@kmm.register("lstm")
class LSTM(kmm.Encoder):
    """Reads the tokens from first to last.

    Each dropout mask holds for a sample's whole sequence, and is shared by the four gates.

    Args:
        units: The size of the state.
        dropout: The share of the tokens' features that is dropped in training.
        recurrent_dropout: The share of the previous state that is dropped in training.
        output: `last` gives the final state as one token; `steps` gives the state at each token.
    """

    directions: ClassVar[tuple[str, ...]] = ("forward",)

    def __init__(
        self,
        units: Size = 100,
        dropout: Rate = 0.0,
        recurrent_dropout: Rate = 0.0,
        output: Literal["last", "steps"] = "last",
    ) -> None:
        super().__init__()
        self.units, self.dropout, self.recurrent_dropout = units, dropout, recurrent_dropout
        self.pooled = output == "last"
        self.seeds = keras.random.SeedGenerator()
        # TensorFlow's XLA cannot differentiate `ops.scan`.
        self.supports_jit = keras.backend.backend() != "tensorflow"
        # The cells only hold the weights, which gives them Keras's layout and initial values.
        self.cells = [keras.layers.LSTMCell(units, name=direction) for direction in self.directions]

    def build(self, input_shape: Any) -> None:
        for cell in self.cells:
            cell.build(input_shape)

    def compute_output_spec(self, tokens: Any, mask: Any, training: bool = False) -> tuple[Any, Any]:
        shape = (tokens.shape[0], 1 if self.pooled else tokens.shape[1])
        width = self.units * len(self.cells)
        return keras.KerasTensor((*shape, width), self.compute_dtype), keras.KerasTensor(shape, "bool")

    def call(self, tokens: Any, mask: Any, training: bool = False) -> tuple[Any, Any]:
        real = ops.transpose(mask)[..., None]
        forward, *backward = self._states(ops.where(real, ops.transpose(tokens, (1, 0, 2)), 0), real, training)
        if not self.pooled:
            states = ops.concatenate([forward, *(ops.flip(states, 0) for states in backward)], axis=-1)
            return ops.transpose(ops.where(real, states, 0), (1, 0, 2)), mask
        last = ops.logical_xor(real, ops.concatenate([real[1:], ops.zeros_like(real[:1])]))
        finals = [ops.sum(ops.where(last, forward, 0), axis=0), *(states[-1] for states in backward)]
        return ops.concatenate(finals, axis=-1)[:, None], mask[:, :1]

    def _states(self, tokens: Any, real: Any, training: bool) -> list[Any]:
        """Return each direction's `(length, batch, units)` states, in the order in which it read the tokens.

        The loop needs no mask. Going forward, padding comes after all that is used. Going backward it comes first,
        but with neither input nor bias there, the state stays at zero.
        """
        length, batch, width = ops.shape(tokens)
        inputs = []
        for direction, cell in zip(self.directions, self.cells, strict=True):
            dropped = self._drop(tokens, self.dropout, (1, batch, width), training)
            gates = ops.matmul(ops.reshape(dropped, (-1, width)), ops.cast(cell.kernel, tokens.dtype))
            gates = ops.reshape(gates, (length, batch, 4 * self.units))
            gates = gates + ops.cast(real, tokens.dtype) * ops.cast(cell.bias, tokens.dtype)
            inputs.append(gates if direction == "forward" else ops.flip(gates, 0))
        recurrent = ops.stack([ops.cast(cell.recurrent_kernel, tokens.dtype) for cell in self.cells])
        start = ops.zeros((len(self.cells), batch, self.units), tokens.dtype)
        kept = self._drop(start + 1, self.recurrent_dropout, None, training)

        def step(carried: Any, gates: Any) -> tuple[Any, Any]:
            state, memory = carried
            admit, retain, new, emit = ops.split(gates + ops.matmul(state * kept, recurrent), 4, axis=-1)
            memory = ops.sigmoid(retain) * memory + ops.sigmoid(admit) * ops.tanh(new)
            state = ops.sigmoid(emit) * ops.tanh(memory)
            # On TensorFlow, `ops.scan` takes one sequence only, and its outputs must be shaped like what is carried.
            return (state, memory), (state, memory)

        _, (states, _) = ops.scan(step, (start, start), ops.stack(inputs, axis=1))
        return ops.unstack(states, len(self.cells), axis=1)

    def _drop(self, values: Any, rate: float, shape: Any, training: bool) -> Any:
        if not (training and rate):
            return values
        return values * keras.random.dropout(ops.ones(shape or ops.shape(values), values.dtype), rate, seed=self.seeds)


@kmm.register("bilstm")
class BiLSTM(LSTM):
    """Reads the tokens in both directions and joins the two states, which gives twice `units` values.

    Each dropout mask holds for a sample's whole sequence in one direction, and is shared by the four gates.

    Args:
        units: The size of each direction's state.
        dropout: The share of the tokens' features that is dropped in training.
        recurrent_dropout: The share of the previous state that is dropped in training.
        output: `last` gives the final states as one token; `steps` gives the states at each token.
    """

    directions = ("forward", "backward")
