defaults:
  - _self_
  - store

where: null  # a filter in MLflow's syntax, such as where="metrics.cv_roc_auc > 0.8 and tags.team = 'risk'"
sort: null  # such as sort="metrics.cv_roc_auc DESC"; null is the newest first
limit: 50  # runs to list
delete: null  # ID or ID,ID: the runs to remove, with their children, models and files
confirm: false  # true deletes them; until then they are only listed
