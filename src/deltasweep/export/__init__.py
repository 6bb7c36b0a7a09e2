"""A model in forms that need no deltasweep: an ONNX graph, a calculator page, or its stored folder."""
