"""Files on disk: writing them safely, telling them apart, and the model file."""
