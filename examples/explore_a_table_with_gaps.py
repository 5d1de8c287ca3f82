"""Map a table of wines that lacks a tenth of its values, look at it, and fill the gaps."""

import numpy as np
from sklearn.datasets import load_wine

import tfsom

wine = load_wine(as_frame=True)
missing = np.random.default_rng(0).random(wine.data.shape) < 0.1
table = wine.data.mask(missing)

size = tfsom.suggest_size(table, standardize=True)
som = tfsom.SelfOrganizingMap(*size, topology="hexagonal", standardize=True, seed=0)
som.fit(table, verbose=0)

som.cluster_units(3)
som.label_units(table, "grower " + wine.target.astype(str))
print(som.medians(table, table[["alcohol", "hue", "proline"]], by="cluster"))

error = (som.impute(table) - wine.data) / wine.data.std()
print(
    f"Filled values are off by {np.abs(error.to_numpy()[missing]).mean():.2f} standard deviations."
)
tfsom.plots.overview(som, table).savefig("overview.png", dpi=80)
print("Wrote overview.png")
