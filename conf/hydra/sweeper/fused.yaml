_target_: hydra_plugins.deltasweep_plugin.sweeper.FusedSweeper
max_batch_size: null  # jobs handed to joblib or submitit at a time; null is all
params: null  # a sweep written in a preset, as key: values
