"""The roles that are Keras layers."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Self

from kmm.base.errors import KmmError
from kmm.base.plugin import Plugin
from kmm.network.backend import import_keras
from kmm.recipe.component import plain
from kmm.roles.encoding import EncodingStep, Extractor

import_keras()
import keras  # noqa: E402


class _Layer(Plugin, keras.layers.Layer):
    """A plugin that is a layer. Masks are passed explicitly, so Keras's implicit ones are switched off."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    @classmethod
    def on_register(cls) -> None:
        keras.saving.register_keras_serializable("kmm", cls.plugin_name)(cls)

    @property
    def sizes(self) -> Mapping[str, Any]:
        """The `sizes` of the prepared input, such as its vocabulary's. They are known from `build` on."""
        return vars(self).get("_sizes", {})

    def bind(self, name: str, sizes: Mapping[str, Any]) -> Self:
        """Give the layer its place in a network."""
        self.name = name
        object.__setattr__(self, "_sizes", MappingProxyType(dict(sizes)))
        return self

    def build(self, input_shape: Any) -> None:
        """Override this to create weights that depend on the input's shape. Sublayers build themselves."""

    def compute_mask(self, inputs: Any, previous_mask: Any = None) -> None:
        return None

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "settings": plain(self.all_settings()), "sizes": plain(self.sizes)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config["settings"]).bind(config["name"], config["sizes"])


class Encoder(_Layer, EncodingStep):
    """Turns one input into tokens: `call(tokens, mask)` returns `(tokens, mask)`.

    Tokens are `(batch, length, width)`, oldest first, and the boolean mask `(batch, length)` marks the real ones, which
    come before any padding. Pooled output has length 1. An absent input is fully masked and stays so. The length
    varies between batches, and what lies under the mask must never reach a real token.

    Its settings are the typed arguments of its own constructor, which raises `KmmError` for those that do not fit.

    Use only `keras.ops`, and take `training: bool = False` in `call` for dropout. The constructor does no I/O, and
    `call` keeps nothing between calls. A weight is saved under the attributes that lead to it, so renaming one refuses
    earlier models. For heavy work on each token, `rows_of(mask)` skips the padding.

    Attributes:
        accepts: The form that `call` takes by position. Only the first of a chain can take another than `tokens`.
        needs: What it takes from the recipe's graph, by name.
        whole_graph: Whether it passes hidden states between samples, which means one batch an epoch on one device.
        backends: The backends that it runs on, if not all.
        portable: The encoder to use instead on the other backends.

    Example:
        >>> import kmm, numpy as np
        >>> from kmm.toolkit.layers import ops, pool
        >>> class Highest(kmm.Encoder):
        ...     def call(self, tokens, mask):
        ...         return pool(tokens, mask, "max")[:, None], mask[:, :1]
        >>> tokens, mask = Highest()(np.float32([[[1], [3], [9]]]), mask=np.array([[True, True, False]]))
        >>> ops.convert_to_numpy(tokens).tolist()
        [[[3.0]]]
    """


class Pretrained(Encoder, Extractor):
    """An `Extractor` that is also a layer, so that it can be fine-tuned. Its `trainable` setting says where it runs.

    Frozen, it runs outside the network through `extract`. Trainable, it is an ordinary encoder that loads its weights
    in `build`, and must load the same ones every time: a saved model holds only those that are trainable.

    Example:
        >>> import kmm, numpy as np
        >>> class Lengths(kmm.Pretrained):
        ...     reads, width = "text", 1
        ...     def __init__(self, trainable: bool = False):
        ...         super().__init__(trainable=trainable)
        ...     def checkpoint(self):
        ...         return {"name": "lengths", "sha256": "0", "corpus": "none"}
        ...     def extract(self, items):
        ...         return (np.float32([[len(text)]]) for text in items)
        >>> [vectors.tolist() for vectors in Lengths().extract(["no effusion"])]
        [[[11.0]]]
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"trainable": False, **kwargs})

    def for_export(self) -> Extractor:
        """Override this to return a `kmm.toolkit.exported.OnnxExtractor`."""
        raise KmmError("it runs on Keras, and has no for_export of its own.")


class Fusion(_Layer):
    """Joins the inputs: `call(tokens, masks)` takes two dictionaries by input name and returns `(batch, width)`.

    The inputs may differ in length and width, and any or all of them may be fully masked.

    Its settings are the typed arguments of its own constructor, which raises `KmmError` for those that do not fit.

    Example:
        >>> import kmm, numpy as np
        >>> from kmm.toolkit.layers import ops, pool
        >>> class Sum(kmm.Fusion):
        ...     def call(self, tokens, masks):
        ...         return sum(pool(tokens[name], masks[name]) for name in sorted(tokens))
        >>> tokens = {"labs": np.float32([[[1], [3]]]), "note": np.float32([[[7]]])}
        >>> masks = {"labs": np.array([[True, True]]), "note": np.array([[False]])}
        >>> ops.convert_to_numpy(Sum()(tokens, masks)).tolist()
        [[2.0]]
    """

    role = "fusion"
