"""The one Lightning runner: devices, precision, slices, resume and logging. It knows no model."""
