"""The inner loops of te. They know tensors and stages by their attributes alone."""
