"""Settings, presets and their checks. Needs neither torch nor TensorFlow."""
