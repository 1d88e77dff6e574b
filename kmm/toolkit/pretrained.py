"""Parts for encoders with published weights: finding the files, running on the run's devices, keeping the newest."""

from kmm.data.features import keep_newest
from kmm.model.checkpoints import Checkpoint, Tensors
from kmm.training.devices import forward

__all__ = ["Checkpoint", "Tensors", "forward", "keep_newest"]
