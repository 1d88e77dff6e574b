"""Converting a Keras model to ONNX, with tf2onnx."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx

from kmm.base.errors import KmmError
from kmm.network.scanning import Step, scanned_by
from kmm.network.stateless import call_with

_OPSET = 18
_MOST_BYTES = 2**31 - 2**24  # the limit of one ONNX file, less room for the graph


def to_onnx(model: Any, bags: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """Return the bytes of an ONNX file for each bag's weights. It takes any batch size and length.

    The graph is traced from shapes alone, so no sample reaches it. It is converted once, with the weights as inputs.
    """
    if sum(values.nbytes for values in bags[0]) > _MOST_BYTES:
        raise KmmError("its weights exceed the 2 GB that an ONNX file holds.")
    graph = _converted(model)
    files = []
    for weights in bags:
        filled = onnx.ModelProto()
        filled.CopyFrom(graph)
        places = {given.name: given for given in filled.graph.input}
        for number, values in enumerate(weights):
            if place := places.get(_weight_name(number)):
                filled.graph.input.remove(place)
                filled.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), place.name))
        files.append(np.frombuffer(filled.SerializeToString(), np.uint8))
    return files


def _converted(model: Any) -> Any:
    inputs = [tf.TensorSpec(given.shape, given.dtype, given.name) for given in tf.nest.flatten(model.input)]
    weights = [tf.TensorSpec(own.shape, own.dtype, _weight_name(number)) for number, own in enumerate(model.weights)]

    @tf.function(autograph=False)
    def call(*arrays: Any) -> Any:
        return call_with(model, arrays[len(inputs) :], tf.nest.pack_sequence_as(model.input, arrays[: len(inputs)]))

    try:
        with _silenced("tf2onnx"), _silenced("tensorflow"), scanned_by(_forward_scan):
            graph, _ = tf2onnx.convert.from_function(
                call, [*inputs, *weights], opset=_OPSET, custom_rewriter=[_selecting, _without_log1p]
            )
    except Exception as error:  # an encoder's own code runs here
        raise KmmError(f"converting it to ONNX failed with {type(error).__name__}: {error}") from error
    if unknown := [node for node in _nodes(graph.graph) if not onnx.defs.has(node.op_type, _OPSET)]:
        operations = ", ".join(sorted({node.op_type for node in unknown}))
        layers = [layer for layer in model.layers if any(f"/{layer.name}" in node.name for node in unknown)]
        names = " and ".join(dict.fromkeys(getattr(layer, "plugin_name", layer.name) for layer in layers))
        raise KmmError(f"{names or 'it'} uses TensorFlow's {operations}, which cannot be converted to ONNX.")
    return graph


def _selecting(graph: Any, nodes: list[Any]) -> list[Any]:
    """Keep tf2onnx from turning `where` into a product with the mask, which makes NaN of a masked infinity."""
    for node in nodes:
        if node.type in ("Select", "SelectV2") and graph.get_dtype(node.output[0]) == onnx.TensorProto.FLOAT:
            node.set_attr("handles_nan", True)
    return nodes


def _without_log1p(graph: Any, nodes: list[Any]) -> list[Any]:
    """Write `log(1 + x)` for an operation that tf2onnx lacks."""
    for node in [node for node in nodes if node.type == "Log1p"]:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(graph.get_dtype(node.input[0]))
        one = graph.make_const(f"{node.name}/one", np.ones((), dtype))
        graph.insert_new_node_on_input(node, "Add", [node.input[0], one.output[0]])
        node.type = "Log"
    return graph.get_nodes()


def _forward_scan(step: Step, start: Any, sequence: Any, reverse: bool) -> Any:
    """An ONNX loop gives its outputs in the order of its steps, wherever TensorFlow's would have put them."""
    if not reverse:
        return tf.scan(step, sequence, start)
    states = tf.scan(step, tf.reverse(sequence, [0]), start)
    return tf.nest.map_structure(lambda state: tf.reverse(state, [0]), states)


def _weight_name(number: int) -> str:
    return f"weight{number}"


def _nodes(graph: Any) -> Iterator[Any]:
    """Those inside loops too."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from _nodes(attribute.g)


@contextmanager
def _silenced(library: str) -> Iterator[None]:
    logger = logging.getLogger(library)
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
