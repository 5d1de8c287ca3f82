"""Draw one row's activity on a map, for several values of `output_sensitivity`."""

from matplotlib.figure import Figure
from sklearn.datasets import load_digits

import tfsom

x = load_digits().data
som = tfsom.SelfOrganizingMap(20, 20, final_radius=2, seed=0)
som.fit(x, verbose=0)

figure = Figure(figsize=(10, 2.7), layout="constrained")
for ax, factor in zip(figure.subplots(1, 4), [0.1, 0.3, 1, 3], strict=True):
    sensitivity = factor * som.output_sensitivity
    tuned = tfsom.SelfOrganizingMap(20, 20, init=som.output_weights, output_sensitivity=sensitivity)
    tuned.fit(x, epochs=0)
    image = ax.imshow(tuned.activity(x[:1]).reshape(20, 20), vmin=0, vmax=1, cmap="magma")
    title = f"{sensitivity:.2g}" + (" (default)" if factor == 1 else "")
    ax.set(title=title.replace("-", "−"), xticks=[], yticks=[])
figure.colorbar(image, ax=figure.axes, label="activity", shrink=0.85)
figure.savefig("activity.png")
print("Wrote activity.png")
