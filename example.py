"""Train a self-organizing map on three clusters, and write its U-matrix and its explorer."""

import argparse
import pathlib
import time

import tensorflow as tf
from matplotlib.figure import Figure
from sklearn.datasets import make_blobs

import tfsom


def make_strategy(towers: int) -> tf.distribute.Strategy:
    """Towers on the GPUs if there are any, else on logical CPU devices."""
    kind = "GPU" if tf.config.list_physical_devices("GPU") else "CPU"
    if kind == "CPU":
        logical = [tf.config.LogicalDeviceConfiguration()] * towers
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices(kind)[0], logical
        )
    devices = [device.name for device in tf.config.list_logical_devices(kind)]
    return tf.distribute.MirroredStrategy(devices[:towers])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--towers", type=int, default=1, help="devices to train on")
parser.add_argument("--output", type=pathlib.Path, default="output", help="folder for the results")
arguments = parser.parse_args()
if arguments.towers < 1:
    parser.error("--towers must be 1 or more")
strategy = make_strategy(arguments.towers)

# Three clusters in three dimensions, as a pipeline. It needs no shuffling and no repeating.
rows, _ = make_blobs(n_samples=6000, centers=[[9, 0, 0], [0, 9, 0], [0, 0, 9]], random_state=0)
dataset = tf.data.Dataset.from_tensor_slices(rows.astype("float32")).batch(128)

# A map trains on the strategy that it was made under.
with strategy.scope():
    som = tfsom.SelfOrganizingMap(20, 20, seed=0)
logs = arguments.output / "logs"
som.fit(dataset, callbacks=[tfsom.TensorBoard(logs / time.strftime("%Y%m%d-%H%M%S"))])

# In the U-matrix, each cluster is a light basin between dark ridges.
figure = Figure(figsize=(5.4, 4.5), layout="constrained")
tfsom.plots.u_matrix(som, ax=figure.subplots())
figure.savefig(arguments.output / "u_matrix.png")
som.save(arguments.output / "som.keras")

# The explorer is one file, which any browser opens.
tfsom.explore(som, dataset).save(arguments.output / "map.html")

print(f"Towers:             {strategy.num_replicas_in_sync}")
print(f"Devices:            {', '.join(strategy.extended.worker_devices)}")
print(f"Quantization error: {som.quantization_error(dataset):.3f}")
print(f"Topographic error:  {som.topographic_error(dataset):.3f}")
print(f"U-matrix:           {arguments.output / 'u_matrix.png'}")
print(f"Saved map:          {arguments.output / 'som.keras'}")
print(f"Summaries:          tensorboard --logdir {logs}")
print(f"\nWatch the map unfold in TensorBoard's Map tab, or open {arguments.output / 'map.html'}")
