"""Ways to trace a step for TensorFlow."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

Step = Callable[[Any], Any]
# Takes a batch in, and returns the call that steps on it. One batch can be taken in while another's step runs.
Staged = Callable[[Any], Callable[[], Any]]


def traced(step: Step, specs: Any) -> Staged:
    """Return `step` as a graph that takes arrays like `specs`."""
    graph = tf.function(step, autograph=False).get_concrete_function(specs)
    return lambda batch: partial(graph, tf.nest.map_structure(tf.constant, batch))


def traced_small(step: Step, specs: Any) -> Staged:
    """As `traced`, for a step on small arrays on a CPU. It returns nothing, and takes the batches in the order given.

    Such a step is hundreds of short operations, several of which can run at once, and sharing each among all cores
    costs more in waking threads than it saves. So an elementwise operation gets at most half of them. Only `tf.data`
    can set that limit without setting it for the whole process, which is why the step is mapped over a queue.
    """
    flat = tf.nest.flatten(specs)
    queue = tf.queue.FIFOQueue(2, [spec.dtype for spec in flat])

    @tf.autograph.experimental.do_not_convert
    def take(nothing: Any) -> Any:
        arrays = [tf.ensure_shape(array, spec.shape) for array, spec in zip(queue.dequeue(), flat, strict=True)]
        step(tf.nest.pack_sequence_as(specs, arrays))
        return nothing

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    options = tf.data.Options()
    options.threading.max_intra_op_parallelism = max(1, cores // 2)
    options.threading.private_threadpool_size = cores + 1  # one is often only waiting for a matrix product
    # These might take steps that nobody asked for, or several at once.
    options.autotune.enabled = options.experimental_optimization.apply_default_optimizations = False
    steps = iter(tf.data.Dataset.from_tensors(0).repeat().map(take).with_options(options))

    def stage(batch: Any) -> Callable[[], Any]:
        tf.raw_ops.QueueEnqueueV2(handle=queue.queue_ref, components=tf.nest.flatten(batch))
        return steps.get_next

    return stage
