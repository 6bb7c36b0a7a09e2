# For ui and relocate, and the base of the other configs here.
defaults:
  - _self_
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

tracking:
  uri: null  # null is MLFLOW_TRACKING_URI, or else mlruns/mlflow.db under the current folder
  experiment: null  # null is MLflow's active one, such as MLFLOW_EXPERIMENT_NAME, or else deltasweep
  port: 5000  # of the local UI

hydra:
  run:
    dir: .  # these commands need no folder from Hydra
  output_subdir: null  # nor a .hydra folder
