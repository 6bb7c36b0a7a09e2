defaults:
  - _self_
  - store

output: null  # a file that ends in .onnx or .html, or a folder
overwrite: false  # true replaces a file that is not our own earlier output
model: null  # runs:/ID/model, models:/NAME@alias or a folder; null is the latest run or sweep winner

# For a calculator. What is given here replaces what the model was trained with.
report:
  title: null  # of the page
  labels: null  # what to call columns, such as {chol:'Serum cholesterol'}
  units: null  # such as {chol:mg/dl}
  classes: null  # what the classes mean, such as {0:healthy,1:sick}
