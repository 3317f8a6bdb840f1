"""The back end of `torch.compile`: from a captured graph to sessions, with PyTorch between them."""
