"""TensorBoard's Map tab. It stands apart, so that TensorBoard starts without importing tfsom."""

PLUGIN_NAME = "tfsom_map"
