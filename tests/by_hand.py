"""The attention layers in plain NumPy, one unpadded sample at a time, with a built layer's weights."""

import numpy as np
from scipy.special import softmax

from kmm.toolkit.layers import keras


def numpy(tensor):
    return keras.ops.convert_to_numpy(tensor)


def padded(lengths, width, seed=0):
    """Return tokens with NaN under their mask."""
    mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
    tokens = np.random.default_rng(seed).normal(size=(*mask.shape, width))
    return np.where(mask[..., None], tokens, np.nan).astype(np.float32), mask


def randomise(layer):
    random = np.random.default_rng(0)
    layer.set_weights([random.normal(scale=0.4, size=weight.shape) for weight in layer.weights])


def dense(layer, rows):
    return rows @ layer.kernel.numpy() + (layer.bias.numpy() if layer.use_bias else 0)


def norm(layer, rows):
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / np.sqrt(rows.var(axis=1, keepdims=True) + 1e-5) * layer.gamma.numpy() + layer.beta.numpy()


def entry(layer, rows):
    angles = np.arange(len(rows))[::-1, None] * layer.FREQUENCIES
    rows = rows if layer.projection is None else dense(layer.projection, rows)
    return rows + dense(layer.positions, np.hstack([np.sin(angles), np.cos(angles)]))


def attention(block, rows, context):
    if len(context):
        asking, asked = norm(block.attention_norm, rows), norm(block.attention_norm, context)
        parts = dense(block.query, asking), dense(block.key, asked), dense(block.value, asked)
        heads = zip(*(np.split(part, block.heads, axis=1) for part in parts), strict=True)
        heard = [softmax(q @ k.T / np.sqrt(q.shape[1]), axis=1) @ v for q, k, v in heads]
        rows = rows + dense(block.merge, np.hstack(heard))
    return rows + dense(block.narrow, np.maximum(dense(block.widen, norm(block.feed_forward_norm, rows)), 0))


def head(stack, vector):
    for layer in stack.dense:
        vector = np.maximum(dense(layer, vector), 0)
    return vector
