defaults:
  - _self_
  - model: mlp  # mlp, neuron, deep, ensemble, or a network of the tuned preset such as tuned/deep
  - experiment: auto  # a preset: plain, single_neuron, sgd, deep or tuned; auto is tuned for your own table, unless you set the network or sweep
  - override hydra/sweeper: fused
  - override hydra/launcher: fused  # or basic, joblib, submitit_local, submitit_slurm
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

data:
  path: null  # a CSV, Excel, Parquet, Stata or other file; null is the bundled heart table
  target: target  # the column to predict; a list where the time to an event is in several
  event: null  # a column that is 1 where the target's time is the event's, and 0 where follow-up ended without it
  censored: null  # in place of event, for a column that is 1 where follow-up ended without the event
  since: null  # the start date, for a target that is an end date
  entry: null  # the time at which a row enters, such as the start of a spell; none says that no column does
  task: auto  # classification or regression; auto predicts a number where the target has many different ones
  transform: null  # log, to learn the logarithm of a skewed number such as a cost
  weight: null  # a column that weighs the rows in the cost, the gradient and the metrics
  positive: []  # the labels that count as positive; all others count as negative
  derive: null  # columns to add, which the model then makes itself, such as {bmi:'weight / height ** 2'}
  where: null  # the rows to keep, such as 'age >= 18'
  drop: []  # columns to leave out
  keep: []  # columns to use even though they look like identifiers, people, constants, giveaways or follow-up; postal codes stay numbers
  categorical: []  # columns to read as categories, exactly as written, even if they hold numbers
  dates: auto  # columns to learn from as dates or times; auto finds them, and [] leaves them out
  date_order: null  # dmy, mdy or ymd, for dates such as 01/02/2024; null finds it where a column shows it
  text: auto  # the same for columns to learn from by their words: free text, names or codes
  missing: null  # more markers of a missing value: [-9,unknown] for all columns, or {chol:0} for one
  not_missing: null  # values such as NA or 999 that are real: [NA] for all columns, or {price:999} for one
  columns: []  # the names, for a file with no header
  separator: null  # one character, tab or space; null finds it
  decimal: "."  # the decimal mark: . or , (decimal commas are found, unless commas also split the file)
  thousands: null  # settles whether 1,234 has a thousands mark: the mark, or none
  encoding: utf-8  # such as cp1252 or utf-16
  skip_rows: 0  # a number of lines at the top, or a list of line numbers
  sheet: null  # a workbook's sheet, by name; null is the first

split:
  test_size: 0.2  # the share held back for the test; 0 for none
  folds: 5  # for cross-validation; 0 for none
  repeats: 1  # times to cross-validate, with new folds each time
  group: auto  # a column, such as patient or hospital, whose rows stay together; or near_copies, or none
  leave_out: null  # a column, such as hospital: leave each of its groups out in turn, and draw no test set
  test_groups: []  # values of split.group to test on, such as [Hungary]
  test_path: null  # a second file to test on
  time: auto  # a column of dates or numbers: test on the latest rows, and validate forward in time; or none
  seed: null  # null follows seed; fix it to compare several seeds on one split

encode:
  scaling: standard  # standard (mean, standard deviation) or robust (median, quartiles)
  clip: null  # bend scaled numbers smoothly, so that none passes this size
  bins: 0  # also code each number as this many linear pieces between its quantiles
  flag_gaps: true  # add an input that marks the missing values, in columns with at least min_count of them
  min_count: 5  # categories and words with fewer training rows count as unseen, and are not stored
  periods: 12  # for data.event: time is cut into this many periods, each with its own hazard

# conf/model has the other keys of the model.
model:
  start: null  # a model's URI or folder, for a warm start from its weights and encoding

train:
  lr: 0.3  # the learning rate
  l2_lambda: 1  # the weight penalty, lambda / 2m times the sum of squared weights
  epochs: 300  # passes over the training rows, at most
  batch_size: null  # rows in a step; null is all, 1 is stochastic descent
  max_steps: null  # on a large table, train only as many whole epochs as fit into this many steps
  steps_per_epoch: null  # end an epoch after this many steps, on a table of any size; null is one pass
  optimizer: gd  # gd, momentum, adam, or your own as FILE.py:NAME
  momentum: 0.9  # for optimizer=momentum
  beta2: 0.999  # for optimizer=adam: how slowly it forgets the squared gradients
  schedule: constant  # constant, or down to 0 at the end: cosine (by epoch) or cosine_by_step
  warmup_steps: 0  # steps over which the rate rises from 0
  dropout: 0  # the share of hidden units that each step leaves out
  weight_decay: 0  # decoupled decay: each step shrinks the weights by this times the rate
  scale_l1: 0  # for model.scales: the penalty, this over m times the sum of their absolute values
  scale_lr_factor: 10  # for model.scales: their rate, as a multiple of lr
  target_accuracy: null  # stop a network once its training accuracy reaches this share
  patience: null  # early stopping: keep the epoch of lowest validation cost; stop after this many epochs without a lower one
  class_weight: null  # balanced, or weights by label such as {0:1,1:3} or [['>50K',3]]
  bag: false  # deliver the mean of the folds' networks, each from its best epoch, in place of a final fit
  time_limit: null  # seconds of training, after which the best model so far is delivered
  refit: auto  # all: once it is scored, train the delivered model on every row; auto does so in a split by time; or none
  diagnostics: false  # record each layer's deltas, gradients, weights and dead or saturated units, by epoch

evaluate:
  metric: null  # picks the winner: cv_ or train_, then a metric such as roc_auc, or your own as FILE.py:NAME; null is cv_log_loss, or cv_rmse for a number
  threshold: 0.5  # a number, f1, or a required recall such as recall:0.9
  test: winner  # who is scored on the test set in a sweep: winner or all
  calibrate: false  # correct the probabilities, by the out-of-fold predictions
  coverage: 0.9  # for a number: the share of true values that the prediction intervals should hold
  horizons: []  # for data.event: the times at which risks are given and scored; [] picks a few round ones
  blend: false  # add a blend of the sweep's configurations, which can win
  blend_baselines: false  # the linear model, and the trees of baselines, may join the blend
  blend_prior: 0  # equal weights count as much in the blend as this many rows; it steadies a small table
  baselines: []  # [boosting] adds boosted trees to the linear model and the plain guess
  by: []  # columns, such as [sex,hospital], for each of whose levels the scores are given too
  learning_curve: false  # train the winner on parts of the rows too, to see whether more would help
  require: null  # scores to reach, such as {test_roc_auc:'>=0.8'}; otherwise the exit code is 3, and nothing is registered

report:
  title: null  # of the report and the calculator; it is stored with the model, like the next three
  labels: null  # what to call columns and the target, such as {chol:'Serum cholesterol'}
  units: null  # such as {chol:mg/dl}
  classes: null  # what the classes mean, such as {0:healthy,1:sick}
  vector: false  # also store every figure as SVG

search:
  trials: 32  # the budget of a sweep with an interval(...)
  round_size: 8  # trials that train together
  prune: false  # stop the configurations that fall behind, by successive halving

tracking:
  uri: null  # null is MLFLOW_TRACKING_URI, or else mlruns/mlflow.db under the current folder
  experiment: null  # null is MLflow's active one, such as MLFLOW_EXPERIMENT_NAME, or else deltasweep
  run_name: null  # null names the run after its table and settings
  tags: null  # your own, such as {team:risk}
  resume: null  # last, or a sweep's run id; no configuration that the experiment has finished trains again
  register: null  # NAME or NAME@alias, to put the model into the registry
  only_if: not_worse  # or better: the alias moves only to a model that is that, against the one that has it; or always
  curve_points: 100  # points of each cost curve logged as metrics; curves.csv has them all
  port: 5000  # of the local UI, for the printed links

cluster:
  address: null  # a Dask scheduler, such as tcp://127.0.0.1:8786

fail_on: []  # codes of findings, such as [giveaway,no_signal], that have the same effect as missing evaluate.require
auto_size: false  # choose a null batch_size, steps_per_epoch and a bag's patience, and on a wide table lower encode.bins and embed no numbers
seed: 0  # for the split, the start weights and the order of rows
device: auto  # auto, cpu, cuda or cuda:N
threads: null  # cores to train on; null is all
memory_mb: 512  # for the blocks in training on the CPU
overwrite: false  # true replaces a file in hydra.run.dir or hydra.sweep.dir that is not our own earlier output

hydra:
  job:
    name: train  # what Hydra calls the job
    config:
      override_dirname:
        exclude_keys: [tracking.uri, cluster.address]  # a password must not name a folder
  # Microseconds keep apart the folders of commands that start together.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}  # for the report and the .hydra files of a run
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}  # the same for a sweep
