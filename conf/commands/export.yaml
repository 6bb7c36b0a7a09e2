defaults:
  - _self_
  - store

output: null  # a file that ends in .onnx or .html, or a folder
model: null  # runs:/ID/model, models:/NAME@alias or a folder; null is the latest run or sweep winner
