"""Sizes beyond which a command refuses at once. All lie well above real use."""

FILE_BYTES = 2 * 1024**3  # packed or unpacked
FILE_COLUMNS = 20_000  # with those that no model reads
ENCODED_COLUMNS = 5_000
CLASSES = 100
LAYERS = 20
WEIGHTS = 5_000_000  # in one network
ENSEMBLE = 100
EPOCHS = 100_000
FOLDS = 1_000  # times repeats
JOBS = 10_000
CONFIGURATION_BYTES = 8 * 1024**3  # the folds and ensemble members of one configuration, in training
