"""LSTMs that equal Keras's own, with all that does not depend on the previous step taken out of the loop."""

from typing import Any, ClassVar, Literal

import kmm
from kmm.toolkit.layers import keras, masked, ops, pool, product, scan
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

    Example:
        >>> import kmm
        >>> from kmm_text import LSTM
        >>> kmm.Text(column="note", encode=[LSTM(units=64)]).to_plain()
        {'kind': 'text', 'encode': [{'lstm': {'units': 64}}], 'column': ['note']}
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
        real = ops.transpose(mask)
        tokens = masked(ops.transpose(tokens, (1, 0, 2)), real)
        forward, *backward = (self._states(cell, tokens, real, training) for cell in self.cells)
        if not self.pooled:
            return masked(ops.transpose(ops.concatenate([forward, *backward], axis=-1), (1, 0, 2)), mask), mask
        finals = [pool(ops.transpose(forward, (1, 0, 2)), mask, "last"), *(states[0] for states in backward)]
        return ops.concatenate(finals, axis=-1)[:, None], mask[:, :1]

    def _states(self, cell: Any, tokens: Any, real: Any, training: bool) -> Any:
        """Return one direction's `(length, batch, units)` states.

        The loop needs no mask. Going forward, padding comes after all that is used. Going backward it comes first,
        but with neither input nor bias there, the state stays at zero.
        """
        kernel, recurrent, bias = (ops.cast(w, tokens.dtype) for w in (cell.kernel, cell.recurrent_kernel, cell.bias))
        _, batch, width = ops.shape(tokens)
        start = ops.zeros((batch, self.units), tokens.dtype)
        kept = 1
        if training and self.dropout:
            tokens = tokens * keras.random.dropout(
                ops.ones((batch, width), tokens.dtype), self.dropout, seed=self.seeds
            )
        if training and self.recurrent_dropout:
            kept = keras.random.dropout(ops.ones_like(start), self.recurrent_dropout, seed=self.seeds)
        inputs = product(tokens, kernel) + ops.cast(real, tokens.dtype)[..., None] * bias

        def step(carried: Any, gates: Any) -> tuple[Any, Any]:
            state, memory = carried
            admit, retain, new, emit = ops.split(gates + ops.matmul(state * kept, recurrent), 4, axis=-1)
            memory = ops.sigmoid(retain) * memory + ops.sigmoid(admit) * ops.tanh(new)
            return ops.sigmoid(emit) * ops.tanh(memory), memory

        states, _ = scan(step, (start, start), inputs, reverse=cell.name == "backward")
        return states


@kmm.register("bilstm")
class BiLSTM(LSTM):
    """Reads the tokens in both directions and joins the two states, which gives twice `units` values.

    Each dropout mask holds for a sample's whole sequence in one direction, and is shared by the four gates.

    Args:
        units: The size of each direction's state.
        dropout: The share of the tokens' features that is dropped in training.
        recurrent_dropout: The share of the previous state that is dropped in training.
        output: `last` gives the final states as one token; `steps` gives the states at each token.

    Example:
        >>> import kmm
        >>> from kmm_text import BiLSTM
        >>> kmm.Text(column="note", encode=[BiLSTM(units=64)]).to_plain()
        {'kind': 'text', 'encode': [{'bilstm': {'units': 64}}], 'column': ['note']}
    """

    directions = ("forward", "backward")
