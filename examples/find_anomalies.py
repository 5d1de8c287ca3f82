"""Learn what ordinary digits look like, save the map, and flag damaged ones later."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import tfsom

training, rest = train_test_split(load_digits().data, train_size=1000, random_state=0)
held_out, ordinary = np.array_split(rest, 2)

som = tfsom.SelfOrganizingMap(12, 12, topology="hexagonal", seed=0)
som.fit(training, verbose=0)
# From rows that the map has not seen, or the threshold would be too low.
som.set_anomaly_threshold(held_out, false_alarm_rate=0.02)
som.save("digits.keras")

som = tfsom.load("digits.keras")
on_their_side = ordinary.reshape(-1, 8, 8).swapaxes(1, 2).reshape(-1, 64)
figure = Figure(figsize=(10, 4), layout="constrained")
left, right = figure.subplots(1, 2)
tfsom.plots.codebook_tiles(som, (8, 8), ax=left)
for name, rows in {"ordinary": ordinary, "on their side": on_their_side}.items():
    print(f"{name}: {som.predict_anomalies(rows).mean():.0%} flagged")
    right.hist(som.anomaly_score(rows), np.arange(8, 72), alpha=0.7, label=name)
right.axvline(som.anomaly_threshold, color="black", linestyle="--", label="threshold")
right.set(title="New digits", xlabel="anomaly score", ylabel="rows")
right.legend(frameon=False, loc="upper center")
figure.savefig("anomalies.png", dpi=90)
print("Wrote anomalies.png")
