"""Settings for the processes that deltasweep owns. Using it as a library changes none of them."""

import gc
import logging
import os
import warnings


def configure_process() -> None:
    # Importing our libraries makes millions of long-lived objects; sweeping them for cycles takes a third of the time.
    gc.set_threshold(200_000, 50, 50)
    # NumPy's products are small here, and its idle threads spin on the cores that training and the store need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.disable(logging.ERROR)  # every failure that matters arrives as an exception
    warnings.simplefilter("ignore")
