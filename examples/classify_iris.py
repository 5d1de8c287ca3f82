"""Classify irises by six prototypes a class, and see which measurements matter."""

from matplotlib.figure import Figure
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

import tfsom

iris = load_iris(as_frame=True)
species = iris.target_names[iris.target]
x, x_test, y, y_test = train_test_split(iris.data, species, stratify=species, random_state=0)

glvq = tfsom.GLVQ(6, relevance="matrix", seed=0)
history = glvq.fit(x, y, verbose=0)
print(f"Accuracy on new flowers: {glvq.score(x_test, y_test):.1%}")

figure = Figure(figsize=(13, 4), layout="constrained")
left, middle, right = figure.subplots(1, 3)
tfsom.plots.decision_regions(glvq, x, y, ax=left)
tfsom.plots.relevances(glvq, ax=middle)
tfsom.plots.learning_curves(history, "accuracy", "loss", ax=right)
figure.savefig("iris.png")
print("Wrote iris.png")
