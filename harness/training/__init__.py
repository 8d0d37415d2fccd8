"""Training. A `run` or a `sweep` takes `options`, and makes a `plan` of `jobs` for the `scheduler`."""
