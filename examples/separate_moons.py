"""Separate two moons by nine prototypes each. With a screen, watch them move."""

from sklearn.datasets import make_moons

import tfsom

x, y = make_moons(1000, noise=0.2, random_state=0)
glvq = tfsom.GLVQ(9, validation_set_percentage=20, seed=0)
live = tfsom.LivePlot(interval=0)
glvq.fit(x, y, callbacks=[live], verbose=0)

print(f"Accuracy on new points: {glvq.score(*make_moons(1000, noise=0.2, random_state=1)):.1%}")
live.figure.savefig("moons.png")
print("Wrote moons.png")
