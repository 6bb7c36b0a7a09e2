"""All that imports MLflow: the store, the runs and the model flavour. It runs only in processes of our own."""

import os

# Set before MLflow is imported. It is to call no address that the user did not give, and to print nothing.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
os.environ["MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"] = "false"
os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
os.environ["MLFLOW_ENABLE_ASYNC_LOGGING"] = "false"  # a run is FINISHED only once its metrics are written
