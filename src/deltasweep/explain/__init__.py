"""What a model does with its columns: permutation importance, partial dependence and Shapley values."""
