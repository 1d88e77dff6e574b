"""The rival in bilstm.py: the same network in plain Keras, on reports padded to the longest."""

import json
import sys

import keras
import numpy as np
from sklearn.metrics import roc_auc_score

data = np.load(sys.argv[1])
tokens, labels, train, test = data["tokens"], data["labels"], data["side"] == "train", data["side"] == "test"

keras.utils.set_random_seed(int(sys.argv[3]))
model = keras.Sequential(
    [
        keras.Input(tokens.shape[1:], dtype="int32"),
        keras.layers.Embedding(int(tokens.max()) + 1, 500, mask_zero=True),
        keras.layers.Bidirectional(keras.layers.LSTM(100, dropout=0.2, recurrent_dropout=0.2)),
        keras.layers.Dense(64, "relu"),
        keras.layers.Dropout(0.2),
        keras.layers.Dense(64, "relu"),
        keras.layers.Dropout(0.2),
        keras.layers.Dense(1, "sigmoid"),
    ]
)
model.compile("adam", "binary_crossentropy")
model.fit(tokens[train], labels[train], batch_size=64, epochs=int(sys.argv[2]), verbose=0)
risks = model.predict(tokens[test], batch_size=64, verbose=0)
print(json.dumps({"auroc": roc_auc_score(labels[test], risks[:, 0])}))
