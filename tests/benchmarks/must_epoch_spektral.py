"""The rival in must_epoch.py: MuST in plain Keras, with Spektral's GraphSageConv on the whole graph.

python must_epoch_spektral.py FOLDER WIDTH EPOCHS {whole,trimmed}

`whole` puts every admission through the model in a training step, and takes the loss on the training ones. `trimmed`
does so only in the graph layers, which is quicker.
"""

import json
import os
import sys
import time
from pathlib import Path

os.environ |= {"KERAS_BACKEND": "tensorflow", "TF_CPP_MIN_LOG_LEVEL": "3"}

import keras
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import tensorflow as tf
from keras import layers
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import minmax_scale
from spektral.layers import GraphSageConv


def read_padded(path, admissions):
    """Return the vectors padded in front, so that the last steps line up, and their mask."""
    table = pq.read_table(path)
    vectors = table["vector"].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
    lengths = np.bincount(table["id"], minlength=admissions)
    mask = np.arange(lengths.max())[::-1] < lengths[:, None]
    padded = np.zeros((*mask.shape, vectors.shape[1]), np.float32)
    padded[mask] = vectors
    return tf.constant(padded), tf.constant(mask)


def adjacency_of(samples):
    distances = pdist(minmax_scale(pd.get_dummies(samples[["age", "gender", "ethnicity"]])))
    edges = np.argwhere(squareform(distances <= np.quantile(distances, 0.01) + 1e-9))
    return tf.SparseTensor(edges, np.ones(len(edges), np.float32), (len(samples),) * 2)


class Block(layers.Layer):
    def __init__(self, width):
        super().__init__()
        self.norm, self.dropout = layers.LayerNormalization(), layers.Dropout(0.1)
        self.attention = layers.MultiHeadAttention(4, width // 4)
        self.feed_forward = keras.Sequential(
            [layers.LayerNormalization(), layers.Dense(4 * width, "relu"), layers.Dense(width), layers.Dropout(0.1)]
        )

    def build(self, input_shape):
        self.positions = self.add_weight(input_shape[1:], "random_normal")

    def call(self, tokens, real):
        tokens = tokens + self.positions
        normed = self.norm(tokens)
        tokens = tokens + self.dropout(self.attention(normed, normed, attention_mask=real[:, None]))
        return tokens + self.feed_forward(tokens)


class Must(keras.Model):
    def __init__(self, width):
        super().__init__()
        self.projections = [layers.Dense(width) for _ in range(3)]
        self.convolutions = [GraphSageConv(width, activation="relu") for _ in range(2)]
        self.blocks = [Block(width) for _ in range(3)]
        self.head = keras.Sequential([layers.Dense(128, "relu"), layers.Dropout(0.1), layers.Dense(1)])

    def build(self, input_shape):
        pass

    def call(self, inputs, adjacency, rows):
        """The graph layers see every admission; the transformers see only `rows`."""
        tokens, masks = [], []
        for number, (vectors, real) in enumerate(inputs):
            masks.append(tf.gather(real, rows))
            if number < 2:
                steps = tf.unstack(self.projections[number](vectors), axis=1)
                convolved = tf.stack([self.convolutions[number]([step, adjacency]) for step in steps], axis=1)
                tokens.append(self.blocks[number](tf.gather(convolved, rows), masks[-1]))
            else:
                tokens.append(self.projections[number](tf.gather(vectors, rows)))
        real = tf.concat(masks, axis=1)
        fused = self.blocks[2](tf.concat(tokens, axis=1), real)
        return self.head(tf.reduce_max(tf.where(real[..., None], fused, -1e9), axis=1))[:, 0]


def main(folder, width, epochs, whole):
    keras.utils.set_random_seed(0)
    samples = pd.read_csv(folder / "admissions.csv")
    inputs = [read_padded(folder / f"{name}.parquet", len(samples)) for name in ("ehr", "films", "notes")]
    adjacency, labels = adjacency_of(samples), samples["readmitted"].to_numpy(np.float32)
    train, validation, test = (np.flatnonzero(samples["split"] == part) for part in ("train", "validation", "test"))
    model, optimizer = Must(width), keras.optimizers.Adam(0.001)

    @tf.function
    def step(inputs, adjacency, rows):
        with tf.GradientTape() as tape:
            scores = model(inputs, adjacency, tf.range(len(labels)) if whole else rows, training=True)
            scores = tf.gather(scores, rows) if whole else scores
            loss = keras.losses.binary_crossentropy(tf.gather(labels, rows), scores, from_logits=True)
        optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)

    predict, seconds = tf.function(model), []
    for _ in range(epochs):
        start = time.perf_counter()
        step(inputs, adjacency, train)
        predict(inputs, adjacency, validation).numpy()
        seconds.append(time.perf_counter() - start)
    auroc = roc_auc_score(labels[test], predict(inputs, adjacency, test))
    print(json.dumps({"epoch_seconds": seconds, "auroc": auroc}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4] == "whole")
