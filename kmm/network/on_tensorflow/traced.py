"""Ways to trace a step for TensorFlow, by the size of its arrays."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import tensorflow as tf

from kmm.network.batching import ahead

Step = Callable[[Any], Any]
# Takes a step on each batch, in order.
Steps = Callable[[Iterable[Any]], None]
_BYTES_AT_ONCE = 1 << 22


def one_by_one() -> AbstractContextManager[Any]:
    """Graphs that are traced and called in this context do their operations in turn, in the thread that calls them."""
    return tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR")


def traced(step: Step, specs: Any) -> Steps:
    """Return `step` as a graph that takes arrays like `specs`. Each batch is made while the one before it is in use."""
    graph = tf.function(step, autograph=False).get_concrete_function(specs)

    def steps(batches: Iterable[Any]) -> None:
        for batch in ahead(tf.nest.map_structure(tf.constant, batch) for batch in batches):
            graph(batch)

    return steps


def traced_small(step: Step, specs: Any) -> Steps:
    """As `traced`, for small arrays on a CPU.

    Such a step is hundreds of short operations, several of which can run at once, and sharing each among all cores
    costs more in waking threads than it saves. So an elementwise operation gets at most half of them.
    """
    flat = tf.nest.flatten(specs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # One of the pool is often only waiting for a matrix product.
    put, take = _on_threads(lambda arrays: step(tf.nest.pack_sequence_as(specs, arrays)), flat, cores // 2, cores + 1)

    def steps(batches: Iterable[Any]) -> None:
        for _ in ahead(put(tf.nest.flatten(batch)) for batch in batches):
            take()

    return steps


def traced_tiny(step: Step, specs: Any) -> Steps:
    """As `traced`, for arrays so small that calling the graph, or waking a thread, takes longer than the step.

    One call takes many steps on one thread. It gets the batches' values end to end, with the shape of each.
    """
    flat = tf.nest.flatten(specs)

    @tf.function(autograph=False)
    def loop(values: list[Any], shapes: list[Any]) -> None:
        ends = [tf.pad(tf.cumsum(tf.reduce_prod(own, axis=1)), [[1, 0]]) for own in shapes]

        def one(number: Any) -> list[Any]:
            arrays = [
                tf.ensure_shape(tf.reshape(own[end[number] : end[number + 1]], shape[number]), spec.shape)
                for own, shape, end, spec in zip(values, shapes, ends, flat, strict=True)
            ]
            step(tf.nest.pack_sequence_as(specs, arrays))
            return [number + 1]

        tf.while_loop(lambda number: number < tf.shape(shapes[0])[0], one, [0], parallel_iterations=1)

    def call(arrays: list[Any]) -> None:
        with one_by_one():
            loop(arrays[: len(flat)], arrays[len(flat) :])

    joined = [tf.TensorSpec([None], spec.dtype) for spec in flat]
    put, take = _on_threads(call, joined + [tf.TensorSpec([None, spec.shape.rank], tf.int32) for spec in flat], 1, 1)

    def steps(batches: Iterable[Any]) -> None:
        for group in _groups(map(tf.nest.flatten, batches)):
            by_array = list(zip(*group, strict=True))
            shapes = [np.array([array.shape for array in arrays], np.int32) for arrays in by_array]
            put([np.concatenate(arrays, axis=None) for arrays in by_array] + shapes)
            take()

    return steps


def _groups(batches: Iterable[list[np.ndarray]]) -> Iterator[list[list[np.ndarray]]]:
    group, size = [], 0
    for arrays in batches:
        group.append(arrays)
        size += sum(array.nbytes for array in arrays)
        if size >= _BYTES_AT_ONCE:
            yield group
            group, size = [], 0
    if group:
        yield group


def _on_threads(work: Step, specs: list[Any], each: int, pool: int) -> tuple[Callable[[Any], Any], Callable[[], Any]]:
    """Return `put`, which queues a list of arrays, and `take`, which does the `work` on the list that is next in line.

    `pool` threads do its operations, and `each` share one operation. Only `tf.data` can set those limits without
    setting them for the whole process, which is why the work is mapped over a queue.
    """
    queue = tf.queue.FIFOQueue(2, [spec.dtype for spec in specs])

    @tf.autograph.experimental.do_not_convert
    def take(nothing: Any) -> Any:
        work([tf.ensure_shape(array, spec.shape) for array, spec in zip(queue.dequeue(), specs, strict=True)])
        return nothing

    def put(arrays: list[np.ndarray]) -> bool:
        tf.raw_ops.QueueEnqueueV2(handle=queue.queue_ref, components=arrays)
        return True

    options = tf.data.Options()
    options.threading.max_intra_op_parallelism, options.threading.private_threadpool_size = max(each, 1), pool
    # These might take steps that nobody asked for, or several at once.
    options.autotune.enabled = options.experimental_optimization.apply_default_optimizations = False
    return put, iter(tf.data.Dataset.from_tensors(0).repeat().map(take).with_options(options)).get_next
