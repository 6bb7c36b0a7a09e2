"""A result's training rows for the user's own PyTorch loop, and the way back from their `Network` to a model.

The way back is a warm start of no epochs. So it scores no row that the network has learnt from, and has no folds.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from deltasweep.candidates.encoding import Encoded, encode, input_order
from deltasweep.candidates.start import Start
from deltasweep.data.columns import without_rare_values
from deltasweep.errors import UserError
from deltasweep.network.module import Network
from deltasweep.portable.parts import Part
from deltasweep.settings import CONFIG_DEFAULTS
from deltasweep.settings.jobs import OWN_NETWORK
from deltasweep.study.winner import Winner

# The keys that say what is predicted from which rows, and where the run goes. The others were about our training.
_KEPT = ("data.", "split.", "encode.", "report.", "seed", "tracking.uri", "tracking.experiment", "evaluate.by")


def training_tensors(winner: Winner) -> tuple[Tensor, Tensor]:
    encoded = _encoded(winner)
    arrays, in_the_files_order = encoded.arrays, input_order(winner.data, encoded.encoders[0]).argsort()
    x = torch.tensor(arrays.dense(0, arrays.training[0])[:, in_the_files_order]).contiguous()
    labels = torch.tensor(arrays.targets[0, arrays.training[0]])
    return x, labels.long() if arrays.last_layer.classes else labels.float()


def as_a_start(winner: Winner, network: Network) -> tuple[Start, dict[str, Any]]:
    """With the settings of the run that scores it."""
    if not isinstance(network, Network):
        raise UserError(f"with_network takes a deltasweep.Network, not a {type(network).__name__}.")
    if not all(each.isfinite().all() for each in network.parameters()):
        raise UserError("That network has weights that are not finite. Train it again at a lower rate.")
    data, settings, encoded = winner.data, winner.candidate.settings, _encoded(winner)
    last, networks = encoded.arrays.last_layer, network.as_stored()
    given = _shape(networks.layers[0][0].shape[2], network.classes, networks.output)
    needed = _shape(encoded.encoders[0].width, len(last.classes), last.output(settings.model))
    if given != needed:
        raise UserError(f"The rows of training_tensors() need a Network({needed}), and that is a Network({given}).")

    part = Part(1.0, encoded.encoders[0], networks, encoded.target_codings[0])
    model = without_rare_values(replace(winner.model, schema=data.schema, parts=(part,)))
    seen = None
    if data.training_rows is not None and network.start_rows is not None:
        seen = np.union1d(data.training_rows, network.start_rows)
    start = Start(OWN_NETWORK, model, seen, test_rows=data.dataset.fingerprints()[data.split.test])

    changed = {key: value for key, value in settings.flat().items() if value != CONFIG_DEFAULTS[key]}
    keys = {key: value for key, value in changed.items() if key.startswith(_KEPT)}
    keys |= {"model.activation": network.settings.activation, "model.cost": network.settings.cost}
    return start, keys | {"model.start": OWN_NETWORK, "train.epochs": 0, "train.l2_lambda": 0}


def _encoded(winner: Winner) -> Encoded:
    if winner.model.target.width > max(len(winner.model.target.classes), 1):
        raise UserError("A Network predicts a class or a number, and this target is the time to an event.")
    return encode(winner.data, winner.candidate.settings, [0])


def _shape(inputs: int, classes: int, output: str) -> str:
    return f"inputs={inputs}, classes={classes}" if classes else f"inputs={inputs}, output={output!r}"
