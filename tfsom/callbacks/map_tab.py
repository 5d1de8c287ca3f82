"""The summaries of TensorBoard's Map tab."""

import gzip
import json
import math
import time
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from tfsom.core.data import sampling
from tfsom.core.data.arrays import ArrayRows
from tfsom.explorer import summary
from tfsom.som.model import SelfOrganizingMap
from tfsom_tensorboard import PLUGIN_NAME

MOST_EPOCHS = 30
# An epoch's summary takes a sample of so many values, within these bounds on its rows.
SAMPLE_VALUES, LEAST_ROWS, MOST_ROWS = 2**19, 200, 4000


class MapTab:
    """Writes up to 30 evenly spread epochs in brief, and the finished map in full.

    A `preview` gives a sample of the training rows. It is not kept, since a callback may outlive
    the fit.
    """

    def __init__(self, epochs: int, rows: bool) -> None:
        self.every, self.rows = math.ceil(max(epochs, 1) / MOST_EPOCHS), rows

    def write_epoch(
        self, som: SelfOrganizingMap, preview: Callable[[], ArrayRows], epoch: int
    ) -> None:
        if epoch % self.every == 0:
            count = int(np.clip(SAMPLE_VALUES // som.features.width, LEAST_ROWS, MOST_ROWS))
            contents = summary.Contents(rows=False, values=summary.VALUES // 4)
            _write(
                summary.of(
                    som.snapshot(), _counted(sampling.fixed_sample(preview(), count)), contents
                ),
                epoch,
            )

    def write_end(
        self, som: SelfOrganizingMap, preview: Callable[[], ArrayRows], epoch: int
    ) -> None:
        own = summary.with_default_annotations(som.snapshot(), sample := _counted(preview()))
        _write(summary.of(own, sample, summary.Contents(self.rows)), epoch)


def _counted(rows: ArrayRows) -> ArrayRows:
    """With weights that add up to the number of rows."""
    weight = rows.data.weight
    return (
        rows if weight is None else rows.replace(rows.data._replace(weight=weight / weight.mean()))
    )


def _write(data: dict[str, object], epoch: int) -> None:
    metadata = tf.compat.v1.SummaryMetadata(
        plugin_data={"plugin_name": PLUGIN_NAME}, data_class="DATA_CLASS_BLOB_SEQUENCE"
    )
    content = json.dumps(data | {"sampled": True}, separators=(",", ":")).encode()
    blob = tf.constant([gzip.compress(content, compresslevel=1)])
    # An epoch may be written again, and TensorBoard tells the two apart only by their steps.
    tf.summary.write(f"map/{epoch}", blob, time.time_ns() // 1000, metadata)
